/** Firewalls that cut local machines off: `doctor` and `up` find out with real packets, and each remedy works when typed. */
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { hostTraces } from "../support/host-traces.ts";
import { Lan } from "../support/hosts.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const keelson = join(repository, "bin/keelson");
const site = new Site();
afterAll(() => site.close());

const commandIn = (text) => /run `(.*?)`/.exec(text)[1];

async function verdictOf(...args) {
  const { stdout } = await site.try("doctor", ...args, "--format=json");
  return JSON.parse(stdout).checks.find(({ check }) => check === "firewall");
}

describe("rules in the tests' own namespace", () => {
  const sh = (script) => succeed(["sh", "-ec", script]);
  const strict = `nft 'table inet strict {
    chain arriving { type filter hook input priority 10; iif lo accept; ct state established accept; reject with icmpx admin-prohibited; }
    chain passing { type filter hook forward priority 10; policy drop; }
  }'`;
  afterEach(() => sh("for table in 'inet strict' 'ip filter'; do nft \"table $table; delete table $table\"; done"));

  test("with none, packets get through and nothing is left", async () => {
    const before = await hostTraces(site);
    expect(await verdictOf()).toMatchObject({ result: "ok", message: expect.stringContaining("test packets") });
    expect(await hostTraces(site)).toEqual(before);
  });

  test("a doctor that is killed while it waits for its packets leaves nothing either", async () => {
    await sh(strict);
    const before = await hostTraces(site);
    const { child, ended } = site.start(["doctor"]);
    await eventually(async () => expect((await hostTraces(site)).links).toMatch(/^keelson-/m));
    child.kill("SIGKILL");
    await ended;
    await eventually(async () => expect(await hostTraces(site)).toEqual(before));
  });

  test.each([
    ["nftables", strict, "from machines to the controller, between machines and from machines to the outside"],
    [
      "iptables",
      "iptables -A INPUT ! -i lo -j REJECT; iptables -A OUTPUT -o lo -j ACCEPT; iptables -P OUTPUT DROP",
      "from machines to the controller and from here to machines",
    ],
  ])("%s", async (firewall, rules, paths) => {
    await sh(rules);
    const { result, message, hint } = await verdictOf();
    expect([result, message]).toEqual(["error", `this machine's firewall (${firewall}) stops traffic ${paths}`]);
    await sh(commandIn(hint));
    expect((await verdictOf()).result).toBe("ok");
  });

  test("a cluster with no egress does not need the way out", async () => {
    await sh("iptables -P FORWARD DROP; iptables -A FORWARD -i ksn+ -o ksn+ -j ACCEPT");
    expect((await verdictOf()).message).toMatch(/stops traffic from machines to the outside$/);
    const file = site.write("closed.yaml", specOf("closed", { provider: { type: "local", egress: false } }));
    expect((await verdictOf(file)).result).toBe("ok");
  });

  test("up is refused at once, works after the remedy, and is refused again when the rules come back", async () => {
    const swarm = new Swarm(site, specOf("walled", { engine: "swarm", workers: 1 }));
    await sh(strict);
    const refusal = await site.try("up", swarm.file, "--timeout", "1m");
    expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining("firewall (nftables) stops traffic") });
    expect(await site.json("list")).toEqual([]);
    await sh(commandIn(refusal.stderr));
    await swarm.up();
    expect(await swarm.readyNodes()).toEqual(["control-0", "workers-0"]);
    await sh(`nft delete table inet strict; ${strict}`);
    expect(await site.try("up", swarm.file, "--timeout", "1m")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(commandIn(refusal.stderr)),
    });
    await swarm.keelson("down", "--yes");
  });
});

describe("the real firewalls, each on a test host", () => {
  const lan = new Lan();
  let peer;
  beforeAll(async () => {
    await lan.open();
    peer = await lan.add("peer");
  });
  afterAll(() => lan.close());

  async function hostWith(name, offer, packages) {
    lan.offer = offer;
    const host = await lan.add(name);
    await host.sh(
      `sysctl net.ipv4.ip_forward=0; apt-get update; apt-get install --yes --no-install-recommends ${packages}`,
    );
    return host;
  }

  /** This runs `doctor` in the host's network namespace, as if that were the machine for local clusters. */
  async function verdictOn(host) {
    const { pid } = await lan.runc.state(host.id);
    site.program = ["nsenter", `--target=${pid}`, "--net", keelson];
    return verdictOf().finally(() => {
      site.program = [keelson];
    });
  }

  async function expectRemedyWorks(host, firewall) {
    const { result, message, hint } = await verdictOn(host);
    expect([result, message]).toEqual(["error", expect.stringContaining(`firewall (${firewall}) stops`)]);
    await host.sh(commandIn(hint));
    expect((await verdictOn(host)).result).toBe("ok");
  }

  async function expectPeerIsLetIn(host) {
    const nodeGroups = {
      control: { role: "control-plane", hosts: [host.name] },
      workers: { role: "worker", hosts: ["peer"] },
    };
    const file = site.write("hosts.yaml", {
      name: "lab",
      provider: { type: "ssh", configFile: lan.configFile },
      nodeGroups,
    });
    const { result, hint } = await verdictOf(file);
    expect(result).toBe("warning");
    await host.sh("systemd-run systemd-socket-activate --listen=10250 --accept true");
    await eventually(() => host.sh("ss -Hltn | grep 10250"));
    const dial = () => peer.sh(`timeout 3 bash -c ': >/dev/tcp/${host.address}/10250'`);
    await expect(dial()).rejects.toThrow();
    await host.sh(commandIn(hint));
    await eventually(dial);
  }

  test("firewalld", async () => {
    const host = await hostWith("zoned", "firewalls", "firewalld");
    await host.sh("systemctl start firewalld");
    await eventually(() => host.sh("firewall-cmd --state"), 60_000);
    await expectRemedyWorks(host, "firewalld");
    await host.sh("firewall-cmd --reload");
    expect((await verdictOn(host)).result).toBe("ok");
    await expectPeerIsLetIn(host);
  });

  test("ufw", async () => {
    const host = await hostWith("simple", "firewalls", "ufw");
    await host.sh("ufw allow 22/tcp; ufw --force enable");
    await expectRemedyWorks(host, "ufw");
    await host.sh("ufw reload");
    expect((await verdictOn(host)).result).toBe("ok");
    await expectPeerIsLetIn(host);
  });

  test("Docker", async () => {
    const host = await hostWith("docked", "swarm", "docker.io docker-cli");
    await eventually(() => host.sh("docker info"));
    await expectRemedyWorks(host, "Docker");
  });
});
