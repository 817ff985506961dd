/** A home, its running clusters and a backup, all made by an earlier Keelson, are taken over by this one. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { dockerCommand } from "../../src/charms/swarm/docker/charm.ts";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster, serviceOf } from "../support/cluster.ts";
import { earlierProgram } from "../support/earlier-release.ts";
import { expectHardened } from "../support/hardening.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { fromPackages, newestPackaged } from "../support/releases.ts";
import { signedIdentity } from "../support/signing-request.ts";
import { eventually, repository, Site, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ ...fromPackages, KEELSON_PASSPHRASE: "correct horse" });
const currentProgram = site.program;
const applications = { keeper: { charm: join(repository, "test/charms/keeper"), to: "workers" } };
const cluster = new Cluster(site, specOf("elder", { workers: 1, applications }));
const swarm = new Swarm(site, specOf("shoal", { workers: 1, engine: "swarm" }));
const colleague = new Site();
const formerOption = "a-former-option-value";
const option = "the-present-option-value";
let before;
let earlierAgent;

async function deployWorkload() {
  await cluster.loadImage();
  await cluster.apply(...claimedWorkload("web"), serviceOf("web"));
  await cluster.kubectl("create", "secret", "generic", "password", "--from-literal=value=hunter2");
  await cluster.kubectl("rollout", "status", "deployment/web", "--timeout=180s");
  await cluster.inPod("deployment/web", "sh", "-c", "echo precious > /data/file");
}

/** Ann logs in from a home of her own, and takes a kubeconfig. */
async function admitColleague() {
  const { password, fingerprint } = await site.json("user", "add", "ann");
  await site.run("user", "grant", "ann", cluster.name, "admin");
  const login = ["login", site.login.url, "--user", "ann", "--fingerprint", fingerprint];
  expect(await colleague.start(login, { input: `${password}\n` }).ended).toMatchObject({ code: 0 });
  colleague.write("kubeconfig", await colleague.run("kubeconfig", cluster.name));
}

const asColleague = (...args) => cluster.kubectl(`--kubeconfig=${join(colleague.directory, "kubeconfig")}`, ...args);
const agentOf = (each) => each.on("workers-0", "readlink", "-f", "/opt/keelson/agent/agent.cjs");
const keptByCharm = async () => (await site.json("run", cluster.name, "keeper/leader", "show")).results;

async function expectSigningWorks(name) {
  const [{ address }] = (await cluster.status()).machines;
  const identity = await signedIdentity(cluster, { name, subject: `CN=${name}` });
  expect(await identity.whoAmI(address)).toMatchObject({ username: name });
}

/** A machine's first process starts again if the machine does, and its id is made with its disk. */
async function machinesOf(each) {
  const { uuid, machines } = await each.status();
  const identity = 'cat /etc/machine-id; cut -d " " -f 22 /proc/1/stat';
  const facts = machines.map(async ({ name, address }) => [name, address, await each.on(name, "sh", "-c", identity)]);
  return [uuid, await Promise.all(facts)];
}

async function observe() {
  const { items: pods } = await cluster.get("pods", "--selector=app=web");
  const containers = [...dockerCommand, "ps", "--no-trunc", "--quiet", "--filter=name=web"];
  return {
    machines: [await machinesOf(cluster), await machinesOf(swarm)],
    pods: pods.map(({ metadata, status }) => [metadata.uid, status.podIP, status.containerStatuses[0].containerID]),
    nodes: (await cluster.get("nodes")).items.map(({ metadata }) => metadata.uid),
    claim: (await cluster.get("pvc", "web")).status.phase,
    file: await cluster.inPod("deployment/web", "cat", "/data/file"),
    charm: await keptByCharm(),
    swarmNodes: (await swarm.nodes()).map(({ ID }) => ID),
    swarmTasks: await swarm.docker("service", "ps", "--quiet", "web"),
    swarmContainers: await Promise.all(["control-0", "workers-0"].map((name) => swarm.on(name, ...containers))),
  };
}

beforeAll(async () => {
  site.program = [earlierProgram];
  colleague.program = [earlierProgram];
  await cluster.up();
  const floatSwarm = async () => {
    await swarm.up();
    await swarm.loadImage();
    await swarm.createService("web", "--mode=global", "--mount=type=volume,source=data,target=/data");
    await swarm.expectOverlayWorks("web", ["control-0", "workers-0"]);
  };
  await deployWorkload();
  await Promise.all([floatSwarm(), admitColleague()]);
  for (const value of [formerOption, option]) await cluster.keelson("config", "keeper", `password=${value}`);
  await cluster.keelson("backup", "elder.backup");
  before = await observe();
  earlierAgent = await agentOf(cluster);
  expect(before).toMatchObject({ file: "precious", charm: { option } });
  await site.run("controller", "stop");
  site.program = currentProgram;
  colleague.program = currentProgram;
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const { name } of [cluster, swarm])
    for (const command of [["why"], ["events", "--lines=60"]]) console.error((await site.try(...command, name)).stdout);
});

afterAll(async () => {
  await site.close();
  await succeed(["rm", "-r", colleague.directory]);
});

test("the clusters are ready at the versions that they had, and no machine or workload is replaced or restarted", async () => {
  expect((await site.json("up", swarm.file, "--timeout", "4m")).changes).toEqual([]);
  expect((await swarm.status()).state).toBe("ready");
  // An `up` would move versions. This command changes nothing, and waits as `up` does.
  await eventually(async () => expect(await agentOf(cluster)).not.toBe(earlierAgent), 240_000);
  expect((await site.json("scale", cluster.name, "workers", "1", "--timeout", "6m")).changes).toEqual([]);
  const { state, components, upgrade } = await cluster.status();
  expect({ state, upgrade }).toEqual({ state: "ready", upgrade: undefined });
  expect(components).toMatchObject({ kubernetes: "1.34.3", etcd: "3.4.16", coredns: "1.8.4", containerd: "host" });
  expect(await observe()).toEqual(before);
  await eventually(async () =>
    expect(await cluster.inPod("deployment/web", "wget", "-qO-", "http://web")).toMatch(/^web-/),
  );
  await swarm.expectOverlayWorks("web", ["control-0", "workers-0"]);
});

test("the cluster is hardened as a new one is, serves a plain watch, and signs requests", async () => {
  await expectHardened(cluster, ["control-0", "workers-0"]);
  await expectPlainWatchWorks(cluster);
  await expectSigningWorks("carol");
});

test("a policy is enforced for a pod that the earlier release started, on its host's own runtime", async () => {
  const [{ status }] = (await cluster.get("pods", "--selector=app=web")).items;
  await cluster.runPod("caller", "workers-0");
  const script = `busybox timeout 3 wget -qO- http://${status.podIP}:8080 || echo shut`;
  const call = () => cluster.inPod("caller", "sh", "-c", script);
  await eventually(async () => expect(await call()).toMatch(/^web-/), 60_000);
  const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "web" } };
  const allow = (app) => {
    const ingress = [{ from: [{ podSelector: { matchLabels: { app } } }] }];
    return cluster.apply({ ...policy, spec: { podSelector: { matchLabels: { app: "web" } }, ingress } });
  };
  await allow("nobody");
  await eventually(async () => expect(await call()).toBe("shut"), 60_000);
  await allow("caller");
  await eventually(async () => expect(await call()).toMatch(/^web-/), 60_000);
  await cluster.kubectl("delete", "networkpolicy/web", "pod/caller");
});

test("the cluster's own file plans only the move to the source's components, which restarts no workload", async () => {
  cluster.spec.applications.keeper.options = { password: option };
  const { changes } = await site.json("up", cluster.file, "--timeout", "8m");
  expect(changes.map(({ kind, name }) => `${kind} ${name}`)).toEqual([
    "upgrade container runtime",
    "upgrade etcd",
    "restart control",
    "restart workers",
  ]);
  expect(await cluster.status()).toMatchObject({ state: "ready", components: newestPackaged });
  expect(await observe()).toEqual(before);
  expect((await site.json("up", cluster.file)).changes).toEqual([]);
}, 600_000);

test("the events are kept, and no option's value is left in them or anywhere in the store's files", async () => {
  expect(await cluster.events()).toContain("elder: change setting applications.keeper.options.password");
  for (const name of readdirSync(site.home).filter((each) => each.startsWith("store.db")))
    for (const value of [formerOption, option]) expect(readFileSync(join(site.home, name)).includes(value)).toBe(false);
});

test("a colleague's login and kubeconfig go on working, until her access is revoked", async () => {
  expect((await colleague.json("list")).map(({ name }) => name)).toEqual(["elder"]);
  await asColleague("get", "secret", "password");
  await site.run("user", "revoke", "ann", cluster.name);
  await eventually(() => expect(asColleague("get", "secret", "password")).rejects.toThrow(/Forbidden/), 60_000);
});

test("its backup restores, and says what it lacks", async () => {
  await Promise.all([swarm, cluster].map((each) => each.keelson("down", "--yes")));
  const { code, stderr } = await site.try("restore", "elder.backup", "--timeout", "4m");
  expect([code, stderr]).toEqual([0, expect.stringContaining("secrets, leader settings and peer data of keeper")]);
  await cluster.connect();
  expect((await cluster.status()).components).toEqual(newestPackaged);
  expect(atob((await cluster.get("secret", "password")).data.value)).toBe("hunter2");
  expect(await keptByCharm()).toMatchObject({ option });
  await expectSigningWorks("dave");
  await eventually(async () => expect((await cluster.get("pvc", "web")).status.phase).toBe("Lost"), 60_000);
});
