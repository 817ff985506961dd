/** Hosts that Keelson has not prepared: one behind a jump host, none with a default route or a way to the controller. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Cluster } from "../support/cluster.ts";
import { packageDirectory } from "../support/host-image.ts";
import { processesOf } from "../support/host-traces.ts";
import { gateway, Lan, newKey, proxyUrl } from "../support/hosts.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const lan = new Lan(1450);
const site = new Site();
const provider = { type: "ssh", configFile: lan.configFile };
let [a, b, c] = [];
let untouched;

const traces = () =>
  Promise.all([a, b, c].map(async (host) => `${await host.state()}\n${await host.rules()}`.split("\n").sort()));
const specOf = (control, workers, more = {}) => ({
  name: "lab",
  provider,
  nodeGroups: { control: { role: "control-plane", hosts: control }, workers: { role: "worker", hosts: workers } },
  ...more,
});

beforeAll(async () => {
  await lan.open();
  await lan.add("jump");
  [a, b, c] = [await lan.add("Alpha"), await lan.add("beta"), await lan.add("gamma", { behind: "jump" })];
  // The user's own, which must outlast everything.
  await b.sh("mkdir -p /var/lib/containerd/theirs /opt/cni/bin; echo mine > /opt/cni/bin/theirs");
  await b.firewall("table ip theirs { chain in { type filter hook input priority 0; tcp dport 23 drop; }; }");
  untouched = await traces();
});

afterAll(async () => {
  await site.close();
  await lan.close();
});

describe("preflight", () => {
  async function refusal(spec) {
    const { code, stderr } = await site.try("up", site.write("bad.yaml", spec), "--timeout", "20s");
    expect(code).toBe(1);
    expect(await site.json("list")).toEqual([]);
    return stderr.trim().split("\n");
  }

  test("the test hosts are as they claim", async () => {
    const direct = await start(["ssh", "-F", lan.configFile, "-oProxyJump=none", "-oBatchMode=yes", "gamma", "true"])
      .ended;
    expect(direct.stderr).toContain("Connection refused");
    expect(await a.sh("command -v containerd dockerd haproxy nft || ip route show default")).toBe("");
    const offered = readFileSync(join(packageDirectory(lan.offer), "Packages"), "utf8");
    expect(offered).toMatch(/^Package: nftables$/m);
    expect(offered).not.toMatch(/^Package: (containerd|runc|containernetworking-plugins|catatonit)$/m);
  });

  test("init writes a file that doctor passes", async () => {
    const file = parse(await site.run("init", "-", "--hosts", "Alpha,beta,gamma"));
    expect(file.nodeGroups).toMatchObject({ control: { hosts: ["Alpha"] }, workers: { hosts: ["beta", "gamma"] } });
    expect(await site.run("doctor", site.write("init.yaml", { ...file, provider }))).toContain(
      `✔ gamma: Debian GNU/Linux 13 (trixie) on ${process.arch === "x64" ? "amd64" : process.arch}, gamma at ${c.address}`,
    );
  });

  test("a wrong key", async () => {
    await newKey(`${site.directory}/wrong`);
    const config = site.write("ssh_config", readFileSync(lan.configFile, "utf8").replace(/^IdentityFile.*\n/m, ""));
    expect(
      await refusal(
        specOf(["Alpha"], ["beta"], { provider: { type: "ssh", configFile: config, identityFile: "wrong" } }),
      ),
    ).toEqual([
      expect.stringMatching(
        /^Alpha: the login was refused \(ops@10.77.0.11: Permission denied .*Check the user and the key/,
      ),
      expect.stringMatching(/^beta: the login was refused/),
    ]);
  });

  test("a key in ssh-agent is used, though the controller was started before that agent", async () => {
    await site.run("controller", "start");
    const configFile = site.write(
      "agent_config",
      readFileSync(lan.configFile, "utf8").replace(/^IdentityFile.*\n/m, ""),
    );
    const file = site.write("agent.yaml", specOf(["gamma"], ["Alpha:1"], { provider: { type: "ssh", configFile } }));
    const script = 'ssh-add -q "$0"; exec "$@"';
    const command = ["ssh-agent", "sh", "-c", script, lan.identityFile, ...site.program, "up", file];
    const { stderr } = await start(command, { env: { ...process.env, KEELSON_HOME: site.home } }).ended;
    await site.run("controller", "stop");
    expect(stderr).toMatch(
      /^keelson: Alpha:1: cannot be reached \(connect to host \S+ port 1: Connection refused\).*\n$/,
    );
  });

  test("a changed host key, even where ssh is told to let that pass, and one that is not known", async () => {
    const known = readFileSync(lan.knownHosts, "utf8");
    const other = await newKey(`${site.directory}/other`);
    writeFileSync(
      lan.knownHosts,
      known.replace(/^(10.77.0.1[13]) .*\n/gm, `$1 ${other}`).replace(/^10.77.0.12 .*\n/m, ""),
    );
    const configFile = site.write(
      "lax_config",
      `${readFileSync(lan.configFile, "utf8")}Host gamma\n  StrictHostKeyChecking no\n`,
    );
    const lines = await refusal(
      specOf(["Alpha"], ["beta", "gamma"], { provider: { type: "ssh", configFile } }),
    ).finally(() => writeFileSync(lan.knownHosts, known));
    expect(lines).toEqual([
      expect.stringMatching(/^Alpha: the host key of 10.77.0.11 has changed.*ssh-keygen -f .* -R "10.77.0.11"/),
      expect.stringMatching(/^beta: its host key is not known. Run `ssh -F \S+ beta` once/),
      expect.stringMatching(/^gamma: the host key.* has changed/),
    ]);
  });

  test("every problem on every host comes in one report, each with its remedy", async () => {
    const id = await b.sh("cat /etc/machine-id");
    await a.sh("echo 'ops ALL=(ALL) ALL' > /etc/sudoers.d/ops");
    await b.sh(`printf '#!/bin/sh\\nexec /bin/date --date=-1hour "$@"\\n' > /usr/local/bin/date; chmod +x /usr/local/bin/date
      systemd-run --unit=squatter systemd-socket-activate --listen=10250 true; mkdir -p /var/lib/kubelet/pods`);
    await c.sh(`hostname BETA; cp /etc/machine-id /dev/shm/id; echo ${id} > /etc/machine-id
      echo AllowTcpForwarding no > /etc/ssh/sshd_config.d/strict.conf; systemctl restart ssh`);
    await eventually(() => b.sh("ss -Hltn | grep 10250"));
    const lines = await refusal(specOf(["Alpha"], ["beta", "gamma", "10.77.0.99"]));
    await a.sh("echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops");
    await b.sh("rm -r /usr/local/bin/date /var/lib/kubelet; systemctl stop squatter");
    await c.sh(
      "hostname gamma; cat /dev/shm/id > /etc/machine-id; rm /etc/ssh/sshd_config.d/strict.conf; systemctl restart ssh",
    );
    expect(lines).toEqual([
      "Alpha: sudo wants a password. Give the user `ALL=(ALL) NOPASSWD: ALL` in /etc/sudoers.d, or log in as root.",
      expect.stringMatching(/^beta: its clock is 60 min behind this machine's. Keep both on time/),
      "beta: port 10250/tcp is taken by systemd-socket-. Stop what has it.",
      expect.stringMatching(/^beta: \/var\/lib\/kubelet is not empty. Move/),
      expect.stringMatching(/^gamma: sshd refuses the reverse tunnel.*AllowTcpForwarding/),
      expect.stringMatching(/^10.77.0.99: cannot be reached \(.*(No route to host|timed out)\). Check that it is up/),
      expect.stringMatching(/^gamma: it has the same host name as beta \(beta\). Give each its own/),
      expect.stringMatching(/^gamma: it has the same machine id as beta/),
    ]);
  });

  test("swap is only warned of, and a kernel whose index lacks a module is refused by the real modprobe", async () => {
    const file = site.write("kernel.yaml", specOf(["Alpha"], [], { engine: "swarm" }));
    // The host gets an empty index, and is not shown what the shared kernel has loaded.
    await a.sh("mkdir -p /lib/modules/$(uname -r); depmod 2>/dev/null; mount -t tmpfs empty /sys/module");
    const lacking = await site.try("doctor", file).finally(() => a.sh("umount /sys/module; rm -r /lib/modules/*"));
    expect(lacking).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Alpha: the kernel lacks .*vxlan.*apt-get install --reinstall linux-image-/),
    });
    a.setSwap(true);
    const swapping = await site
      .try("doctor", site.write("swap.yaml", specOf(["Alpha"], [])))
      .finally(() => a.setSwap(false));
    expect(swapping).toMatchObject({ code: 0, stdout: expect.stringContaining("! Alpha: swap is on (/dev/sda3)") });
  });

  test("none of that changed a host", async () => {
    expect(await traces()).toEqual(untouched);
  });
});

describe("Kubernetes", () => {
  const cluster = new Cluster(site, specOf(["Alpha"], ["beta", "gamma"]));
  const states = async () => (await cluster.status()).machines.map(({ state }) => state);

  test("comes up though the controller is killed while it installs, with a working overlay of the right MTU", async () => {
    // As a claim that was cut off leaves it.
    await c.sh("mkdir /etc/keelson; touch /etc/keelson/owner");
    await site.run("up", cluster.file, "--no-wait");
    await eventually(() => a.sh("test -e /etc/keelson/owner"));
    await site.killController();
    await cluster.up();
    expect(await cluster.readyNodes()).toEqual(["alpha", "beta", "gamma"]);
    await cluster.loadImage();
    expect(await cluster.expectNetworkWorks("ssh", ["beta", "gamma"])).toBe(1400);
    await expect(a.sh(`bash -c 'echo > /dev/tcp/${gateway}/${new URL(site.login.url).port}'`)).rejects.toThrow(
      "refused",
    );
    expect(await b.sh("systemctl is-active haproxy || true")).toBe("inactive");
  });

  test("an operator reaches the controller through its node's agent, and the controller the API through SSH", async () => {
    await cluster.keelson("deploy", join(repository, "examples/charms/cache"), "--timeout", "3m");
    const { data } = await cluster.get("--namespace=lab", "secret", "cache-operator");
    expect(atob(data.addresses)).toBe(`${a.address}:17069`);
    expect(await cluster.keelson("logs", "cache")).toContain("active: 1 pod ready");
    await cluster.keelson("remove-application", "cache", "--yes");
  });

  test("reordering hosts plans nothing, and what needs a provider's machines is refused", async () => {
    expect((await site.json("plan", site.write("other.yaml", specOf(["Alpha"], ["gamma", "beta"])))).changes).toEqual(
      [],
    );
    expect(await site.run("doctor", cluster.file)).toContain("already workers-1");
    expect((await site.try("scale", "lab", "workers", "3")).stderr).toContain("Edit its `hosts`");
    expect((await site.try("local", "stop", "lab", "workers-0")).stderr).toContain("only local machines");
    const rival = await site.try("up", site.write("rival.yaml", specOf(["beta"], [], { name: "rival" })));
    expect(rival.stderr).toContain("beta: it is already workers-0 of the cluster lab");
  });

  test("a tunnel that drops is made again, though the host has not noticed", async () => {
    const tunnel = () => b.sh("cat /run/keelson/controller-url");
    const old = await tunnel();
    await lan.firewall(
      `table ip cut { chain out { type filter hook output priority 0; ip daddr ${b.address} tcp dport 22 drop; }; }`,
    );
    const { pid } = processesOf(site, []).find(
      ({ command }) => command.includes("ControlMaster=yes") && command.includes("-- beta"),
    );
    process.kill(pid, "SIGKILL");
    await eventually(async () =>
      expect(await cluster.keelson("why")).toMatch(/workers-0: unreachable: beta: cannot be reached/),
    );
    await succeed(["nft", "delete table ip cut"]);
    await eventually(async () => expect(await states()).toEqual(["running", "running", "running"]));
    expect(await tunnel()).not.toBe(old);
  });

  test("rebooted hosts rejoin with the controller stopped", async () => {
    await site.run("controller", "stop");
    await eventually(() => expect(processesOf(site, [])).toEqual([]));
    await Promise.all([a.reboot(), c.reboot()]);
    await eventually(async () =>
      expect(await cluster.inPod("ssh-client", "wget", "-qO-", "http://ssh-server")).toBe("ssh-server"),
    );
    expect(await cluster.readyNodes()).toEqual(["alpha", "beta", "gamma"]);
    await cluster.up();
  });

  test("a healthy worker is set up afresh on its own host", async () => {
    await cluster.keelson("remove-machine", "workers-0", "--replace", "--yes", "--timeout", "5m");
    expect((await cluster.status()).machines.map(({ name, host }) => `${name} ${host}`)).toContain("workers-2 beta");
    expect(await cluster.readyNodes()).toEqual(["alpha", "beta", "gamma"]);
  });

  test("a host that is taken out of the file is drained and left as it was found", async () => {
    cluster.spec = specOf(["Alpha"], ["gamma"]);
    expect((await site.try("up", cluster.file)).stderr).toContain("takes the cluster's services and data off the host");
    await cluster.up("--yes");
    expect(await cluster.readyNodes()).toEqual(["alpha", "gamma"]);
    await eventually(async () => expect((await traces())[1]).toEqual(untouched[1]), 20_000);
  });

  test("down says which host it cannot reach; forced, it leaves that one a script that finishes the job", async () => {
    await c.sh("systemctl stop ssh; pkill sshd");
    const { code, stderr } = await site.try("down", "lab", "--yes");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/gamma: cannot be reached.*keelson down lab --force/s)]);
    await cluster.keelson("down", "--yes", "--force");
    await c.sh("/opt/keelson/uninstall; systemctl start ssh");
    await eventually(async () => expect(await traces()).toEqual(untouched), 20_000);
  });
});

describe("Swarm, on the same hosts, behind a proxy", () => {
  const network = { proxy: { http: proxyUrl, https: proxyUrl, noProxy: ["corp.example"] } };
  const swarm = new Swarm(site, specOf(["Alpha"], ["beta", "gamma"], { engine: "swarm", network }));

  test("gets its packages through the proxy, and serves across hosts", async () => {
    // One host has Docker already, running and idle, as its package leaves it.
    lan.offer = "swarm";
    await b.sh("apt-get update; apt-get install --yes --no-install-recommends docker.io docker-cli");
    await eventually(() => b.sh("docker info"));
    untouched = await traces();
    lan.proxyOnly = true;
    await swarm.up();
    expect(lan.proxied.filter((url) => url.includes("docker.io")).length).toBe(2);
    expect(await swarm.readyNodes()).toEqual(["Alpha", "beta", "gamma"]);
    await swarm.loadImage();
    await swarm.createService("web", "--replicas=2", "--constraint=node.role==worker");
    await swarm.expectOverlayWorks("web", ["beta", "gamma"]);
  });

  test("Docker pulls through the proxy, and keeps the cluster's own addresses from it", async () => {
    await expect(swarm.docker("pull", "registry.example/app")).rejects.toThrow("Forbidden");
    expect(lan.proxied).toContain("registry.example:443");
    expect((await swarm.docker("info", "--format={{.NoProxy}}")).split(",")).toEqual(
      expect.arrayContaining(["localhost", "10.244.0.0/16", "corp.example", "alpha", a.address, b.address, c.address]),
    );
  });

  test("a rebooted host rejoins with the controller stopped", async () => {
    await site.run("controller", "stop");
    await c.reboot();
    await swarm.docker("service", "scale", "--detach", "web=0");
    await swarm.createService("all", "--mode=global");
    await swarm.expectOverlayWorks("all", ["Alpha", "beta", "gamma"]);
  });

  test("a host that is gone can be removed by force, and the user is told what is left on it", async () => {
    await c.powerOff();
    const { code, stderr } = await site.try("remove-machine", "lab", "workers-1", "--force", "--yes");
    expect([code, stderr]).toEqual([0, expect.stringContaining("run /opt/keelson/uninstall on the host")]);
    expect(parse(await swarm.keelson("export")).nodeGroups.workers.hosts).toEqual(["beta"]);
    expect((await swarm.nodes()).length).toBe(2);
    await c.powerOn();
    await c.sh("/opt/keelson/uninstall");
  });

  test("down leaves every host as it was found, and gives the one its own Docker back", async () => {
    await swarm.keelson("down", "--yes");
    await eventually(async () => expect(await traces()).toEqual(untouched), 20_000);
    expect(await b.sh("docker info --format '{{.DockerRootDir}} {{.Swarm.LocalNodeState}}'")).toBe(
      "/var/lib/docker inactive",
    );
  });
});
