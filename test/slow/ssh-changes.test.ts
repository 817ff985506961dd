/** SSH hosts that change under Keelson, or that it finds changed: their files, their addresses and their health. */

import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import { requireEngine } from "../../src/engines/index.ts";
import { SshHosts } from "../../src/providers/ssh/hosts/hosts.ts";
import { claimScript } from "../../src/providers/ssh/hosts/install.ts";
import { targetOf } from "../../src/providers/ssh/survey.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { homeAt } from "../../src/system/home.ts";
import { launchBrowser, openDashboard } from "../support/browser.ts";
import { Cluster } from "../support/cluster.ts";
import { Lan } from "../support/hosts.ts";
import { eventually, repository, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const lan = new Lan();
const site = new Site();
const specOf = (control, workers, more = {}) => ({
  name: "lab",
  provider: { type: "ssh", configFile: lan.configFile },
  nodeGroups: { control: { role: "control-plane", hosts: control }, workers: { role: "worker", hosts: workers } },
  ...more,
});
let alpha, gamma, delta;

beforeAll(async () => {
  await lan.open();
  alpha = await lan.add("alpha");
  await lan.add("beta");
  gamma = await lan.add("gamma");
  delta = await lan.add("delta");
});

afterAll(async () => {
  await site.close();
  await lan.close();
});

/** Waits until the cluster has failed, and types the command that `why` then offers. */
async function typeRemedy(start, ...flags) {
  await eventually(async () => expect((await site.json("status", "lab")).state).toBe("failed"), 90_000);
  const { stdout } = await site.try("why", "lab");
  const [, command] = new RegExp(`\`keelson (${start}[^\`]*)\``).exec(stdout);
  await site.run(...command.split(" "), ...flags);
}

async function explainFailure() {
  for (const command of ["why", "events"]) console.log((await site.try(command, "lab")).stdout);
}

describe("a release that uses more paths than the one that claimed the host", () => {
  const spec = parseSpec(specOf(["alpha"], ["delta"]), () => []);
  const owner = { uuid: "u", cluster: "lab", machine: "workers-0" };
  const today = requireEngine(spec).hostRequirements(spec, "worker");
  const longer = {
    ...today,
    data: [...today.data, "/srv/data", "/srv/new-data"],
    scratch: [...today.scratch, "/srv/scratch", "/srv/new-scratch"],
    shared: [...today.shared, "/srv/shared"],
    links: [...today.links, "theirs0"],
  };
  const sshTarget = { owner, target: targetOf(spec, "delta"), requirements: longer, address: "10.77.0.13" };
  const hosts = new SshHosts(homeAt(site.home), site.directory);
  const asRoot = async (text) => (await hosts.connect(sshTarget)).run({ purpose: "run a test's script", text });
  const claims = {
    "this release": claimScript(owner, today),
    "the first release": gunzipSync(
      readFileSync(join(repository, "test/support/samples/first-claim.sh.gz")),
    ).toString(),
  };
  const theirs = [
    "/opt/cni/theirs",
    "/srv/data/theirs",
    "/srv/scratch/theirs",
    "/srv/shared",
    "/sys/class/net/theirs0",
  ];
  const ours = ["/var/lib/kubelet/ours", "/var/log/pods/ours"];
  const newlyOurs = ["/srv/new-data/ours", "/srv/new-scratch/ours"];
  const existing = async (paths) => (await delta.sh(`ls -d ${paths.join(" ")} 2>/dev/null || true`)).split("\n");

  beforeEach(() =>
    delta.sh(`rm -rf /srv/*; mkdir -p ${theirs.slice(0, -1).join(" ")}; ip link add theirs0 type bridge || true`),
  );
  afterAll(() => delta.sh("rm -rf /srv/* /opt/cni; ip link delete theirs0"));

  test.each(Object.keys(claims))("removes none of the user's from a host of %s", async (release) => {
    await asRoot(claims[release]);
    await delta.sh(`mkdir -p ${ours.join(" ")}`);
    await hosts.uninstall(sshTarget);
    expect(await existing([...theirs, ...ours, "/etc/keelson"])).toEqual(theirs);
  });

  test.each(Object.keys(claims))("notes the new paths on a host of %s, and removes its own", async (release) => {
    await asRoot(claims[release]);
    await delta.sh(`mkdir -p ${ours.join(" ")}`);
    await hosts.tunnel(sshTarget, "https://127.0.0.1:1");
    hosts.disconnect(owner.uuid);
    await delta.sh(`mkdir -p ${newlyOurs.join(" ")}; /opt/keelson/uninstall`);
    expect(await existing([...theirs, ...ours, ...newlyOurs, "/etc/keelson"])).toEqual(theirs);
  });

  test("a script that hangs is given up, and the next one gets a new connection", async () => {
    const hanging = { purpose: "inspect it", text: "sleep 20 | cat", deadline: 1000 };
    await expect((await hosts.connect(sshTarget)).run(hanging)).rejects.toMatchObject({
      code: "unavailable",
      message: "delta: could not inspect it: no answer in 1 s",
    });
    expect(await asRoot("echo well")).toBe("well\n");
    hosts.disconnect(owner.uuid);
  });
});

describe("Kubernetes", () => {
  const cluster = new Cluster(site, specOf(["alpha"], ["beta", "gamma"]));
  beforeEach(() => onTestFailed(explainFailure));

  test("the dashboard shows each machine's host, offers no scaling, and reads logs over SSH", async () => {
    await cluster.up();
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { page, errors } = await openDashboard(browser, site);
    await page.getByRole("link", { name: "lab" }).click();
    const workers = page.getByRole("region", { name: "Group workers" });
    await workers.getByRole("row", { name: /workers-1.*running.*gamma/ }).waitFor();
    expect(await page.getByRole("button", { name: /^Scale/ }).count()).toBe(0);
    await workers.getByRole("link", { name: "workers-1" }).click();
    await page.getByRole("log").getByText("kubelet").waitFor();
    expect(errors).toEqual([]);
  });

  test("a worker that gets another address is followed, and keeps its pods", async () => {
    await cluster.loadImage();
    await cluster.expectNetworkWorks("moved", ["beta", "gamma"]);
    await site.run("controller", "stop");
    await gamma.moveTo("10.77.0.50");
    expect(await site.try("doctor", cluster.file)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("gamma: its address has changed from 10.77.0.12 to 10.77.0.50"),
    });
    await site.run("up", cluster.file, "--timeout", "3m");
    expect((await cluster.status()).machines.map(({ address }) => address)).toContain("10.77.0.50");
    await eventually(async () => {
      expect((await cluster.get("node", "gamma")).status.addresses[0].address).toBe("10.77.0.50");
      // The API server checks the kubelet's certificate against the node's address.
      expect(await cluster.inPod("moved-server", "hostname")).toBe("moved-server");
      expect(await cluster.inPod("moved-client", "wget", "-qO-", "http://moved-server")).toBe("moved-server");
    }, 40_000);
    expect((await cluster.get("pod", "moved-server")).status.containerStatuses[0].restartCount).toBe(0);
    await site.run("doctor", cluster.file);
  });

  test("a node is not removed because the file lists its new address in place of its old entry", async () => {
    const file = site.write("relisted.yaml", specOf(["alpha"], ["beta", "10.77.0.50"]));
    const { code, stderr } = await site.try("up", file, "--yes");
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining("it is already workers-1, which the cluster knows as gamma"),
    ]);
  });

  test("the only control plane with another address has failed, until the remedy gives it the old one back", async () => {
    await alpha.moveTo("10.77.0.51");
    expect((await site.try("doctor", cluster.file)).stdout).toContain("and a control plane's cannot");
    await typeRemedy("exec");
    await site.run("up", cluster.file, "--timeout", "3m");
    expect((await cluster.status()).machines[0].address).toBe("10.77.0.10");
  });

  afterAll(async () => {
    await site.try("down", "lab", "--yes");
    await alpha.sh("ip address delete 10.77.0.10/24 dev eth0 || true");
  });
});

describe("Swarm", () => {
  const swarm = new Swarm(site, specOf(["alpha", "beta", "gamma"], ["10.77.0.13"], { engine: "swarm" }));
  beforeAll(() => {
    lan.offer = "swarm";
  });
  beforeEach(() => onTestFailed(explainFailure));

  test("a worker that the file lists by its old address is followed, once SSH is told what `why` says", async () => {
    await swarm.up();
    await swarm.loadImage();
    await swarm.createService("web", "--mode=global", "--constraint=node.role==worker");
    await delta.moveTo("10.77.0.52");
    const [, host] = await eventually(async () => {
      const remedy = /put the lines `(Host \S+)` and `HostName <that address>`/.exec(await swarm.keelson("why"));
      expect(remedy).not.toBeNull();
      return remedy;
    }, 90_000);
    appendFileSync(lan.configFile, `${host}\nHostName 10.77.0.52\n`);
    await eventually(async () => {
      const nodes = (await swarm.nodes()).filter(({ Spec }) => Spec.Role === "worker");
      expect(nodes.map(({ Status }) => `${Status.State} ${Status.Addr}`)).toEqual(["ready 10.77.0.52"]);
    }, 90_000);
    await swarm.expectOverlayWorks("web", ["delta"]);
  });

  test("one of three managers with another address is set up afresh there, by the remedy", async () => {
    await gamma.moveTo("10.77.0.53");
    await typeRemedy("remove-machine", "--yes", "--timeout", "3m");
    const { state, machines } = await swarm.status();
    expect([state, machines.find(({ host }) => host === "gamma").address]).toEqual(["ready", "10.77.0.53"]);
    expect(Object.keys(await swarm.managers())).toEqual(["alpha", "beta", "gamma"]);
  });
});
