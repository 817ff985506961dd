/** A restore in place of etcd, with all that may differ between the snapshot and now. */
import { afterEach, expect, test } from "vitest";
import { sha256 } from "../../../src/system/digest.ts";
import { keysOf, Tenants } from "../authorities/tenants.ts";
import { assertNothingLeaked, assertSilent } from "../checks.ts";
import { cluster, World } from "../world.ts";
import { beginRestore, crashAtEveryStep, power, restore, untilStage } from "./restoring.ts";

const marker = "/api/v1/namespaces/shop";
let world: World;
let snapshots: Map<string, object>;

afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

/** Takes the snapshot `then`, which has a namespace that is deleted afterwards. Returns the control planes. */
async function start(count, workers = 1, seed = 1) {
  world = new World(seed);
  world.clock.waitsForIo = false;
  await world.up({
    nodeGroups: { control: { role: "control-plane", count }, workers: { role: "worker", count: workers } },
  });
  const { kubernetes } = world;
  const { storage } = kubernetes;
  kubernetes.put(marker, { metadata: { name: "shop" } });
  const { nodes, applied } = kubernetes;
  snapshots = new Map([
    [sha256("then"), structuredClone({ nodes, applied, claims: storage.claims, volumes: storage.volumes })],
  ]);
  applied.delete(marker);
  world.etcd.onRestored = (digest) => {
    const { claims, volumes, ...objects } = structuredClone(snapshots.get(digest));
    Object.assign(kubernetes, objects);
    Object.assign(storage, { claims, volumes });
    for (const machine of world.machines.values())
      if (machine.runs("kube-apiserver") && machine.agent.alive)
        world.violate(`the API server on ${machine.name} ran through a restore`);
  };
  return [...world.machines.values()]
    .filter((machine) => machine.isControlPlane)
    .sort((a, b) => a.name.localeCompare(b.name));
}

async function expectWhole(members = 3) {
  await world.ready();
  expect([world.kubernetes.applied.has(marker), world.etcd.voters.length]).toEqual([true, members]);
  expect(world.etcd.lostWrites()).toEqual([]);
  assertNothingLeaked(world);
}

const setAside = (machine) => machine.system.list("/var/lib/etcd").filter((name) => name.startsWith("replaced-"));

test("it ends the same with a crash at every step, and the cluster is silent afterwards", async () => {
  const machines = await start(3);
  const crashes = crashAtEveryStep(world);
  await restore(world, "then");
  await expectWhole();
  const steps = [...crashes].join("\n");
  for (const step of ["controller saving", "controller loading", "controller joining", "after control-0 run mv"])
    expect(steps).toContain(step);
  expect(machines.map((machine) => setAside(machine).length)).toEqual([1, 1, 1]);
  await assertSilent(world);
});

test("it ends the same among crashes and lost messages", async () => {
  await start(3, 1, 2);
  await beginRestore(world, "then");
  world.faults.budget = 12;
  await untilStage(world, "done");
  world.faults.budget = 0;
  await expectWhole();
});

test("nodes and volumes follow the machines of now, and no volume's data goes unlisted", async () => {
  await start(1, 2);
  const { storage } = world.kubernetes;
  await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0", replace: true });
  await world.ready();
  await world.change("Clusters.Scale", { cluster, group: "workers", count: 3 });
  await world.ready();
  const claim = storage.addClaim("late", "workers-3");
  await world.until(() => storage.phaseOf(claim) === "Bound" && storage.holderOf(claim));

  await restore(world, "then");
  await expectWhole(1);
  expect(world.blobs.held.size).toBe(0);
  expect([...storage.volumes.values()]).toMatchObject([
    { spec: { persistentVolumeReclaimPolicy: "Retain", claimRef: { name: "late" } } },
  ]);
  const { changes } = await world.call("Clusters.Destroy", { cluster, dryRun: true });
  expect(changes).toContainEqual(expect.objectContaining({ kind: "volume", name: claim }));
});

test("after the authorities have been replaced, the old key for Secrets only reads, and no other key comes back", async () => {
  const [machine] = await start(1);
  const tenants = new Tenants(world);
  const old = keysOf(machine);
  await world.change("Clusters.RotateAuthorities", { cluster });
  await world.ready();
  const present = keysOf(machine);
  await beginRestore(world, "then");
  await untilStage(world, "loading");
  tenants.secrets.set("first", old.encryption[0]);
  await untilStage(world, "done");
  await world.ready();
  expect(tenants.secrets.get("first")).toEqual(present.encryption[0]);
  expect(keysOf(machine)).toEqual({ ...present, encryption: [...present.encryption, ...old.encryption] });
  expect(world.state.get("memo", "restore-secrets")).toBeUndefined();
});

test("with two of three wiped it comes back whole, also if a second restore takes the first one's place", async () => {
  const [first, second] = await start(3);
  world.promises.excused = true;
  world.etcd.wipe(first);
  world.etcd.wipe(second, { what: "everything" });
  await world.until(({ state }) => state === "failed");
  await beginRestore(world, "another");
  await untilStage(world, "stopping");
  expect((await beginRestore(world, "another")).changes).toEqual([]);
  await restore(world, "then");
  await expectWhole();
  expect(world.blobs.held.size).toBe(0);
});

test("two members that were off form no cluster when they boot with no agent, and then join afresh", async () => {
  const [first, second] = await start(3);
  for (const machine of [first, second]) await power(world, machine, false);
  const { changes } = await beginRestore(world, "then");
  expect(changes.filter(({ kind }) => kind === "machine").map(({ name }) => name)).toEqual(["control-0", "control-1"]);
  await untilStage(world, "done");
  for (const machine of [first, second]) {
    machine.silenceAgent();
    await power(world, machine, true);
  }
  await world.clock.advance(40_000);
  expect([first.runs("etcd"), second.runs("etcd")]).toEqual([false, false]);
  for (const machine of [first, second]) machine.resumeAgent();
  await expectWhole();
  expect([setAside(first).length, setAside(second).length]).toEqual([1, 1]);
});

test("if they do form one, as when the restored member was off too, neither it nor a worker follows them", async () => {
  const [first, second, third] = await start(3);
  for (const machine of [first, second]) await power(world, machine, false);
  await restore(world, "then");
  await power(world, third, false);
  for (const machine of [first, second]) {
    machine.silenceAgent();
    await power(world, machine, true);
  }
  expect(await world.clock.runUntil(() => first.servesApi(), 60_000)).toBe(true);
  await power(world, third, true);
  await world.clock.advance(70_000);
  expect(
    world.machines
      .get("workers-0")
      .apiServers()
      .map(({ name }) => name),
  ).toEqual([third.name]);
  for (const machine of [first, second]) machine.resumeAgent();
  await expectWhole();
});

test("members that are gone for good are replaced by the commands that `why` gives", async () => {
  const [first, second] = await start(3);
  for (const machine of [first, second]) await power(world, machine, false);
  const hints = async () => (await world.status()).machines.slice(0, 2).map(({ hint }) => hint);
  await world.until(({ state }) => state === "failed");
  expect(await hints()).toEqual(
    Array(2).fill(expect.stringContaining("`keelson restore sim --in-place --snapshot control-2`")),
  );
  await restore(world, "then");
  expect(await hints()).toEqual(Array(2).fill(expect.stringContaining("--force --replace`")));
  for (const { name } of [first, second])
    await world.change("Clusters.RemoveMachine", { cluster, machine: name, force: true, replace: true });
  await expectWhole();
});

test("a founder that loses its power as it starts the snapshot gives way to another", async () => {
  const [first] = await start(3);
  await beginRestore(world, "then");
  await untilStage(world, "loading");
  await world.clock.runUntil(() => first.runs("etcd"), 60_000);
  first.silenceAgent();
  await power(world, first, false);
  await untilStage(world, "done");
  expect(world.state.cluster.restore.founder).toBe("control-1");
  first.resumeAgent();
  await power(world, first, true);
  await expectWhole();
});

test("it does not start a second cluster beside members that it could not stop", async () => {
  const [first, second] = await start(3);
  for (const machine of [first, second]) machine.silenceAgent();
  await beginRestore(world, "then");
  const isHeldUp = ({ message }) => message.startsWith("control-0 and control-1 still serve the cluster as it was");
  await world.until(({ applications }) => applications.some(({ units }) => units.some(isHeldUp)));
  for (const machine of [first, second]) machine.resumeAgent();
  await untilStage(world, "done");
  await expectWhole();
});

test("what cannot be restored is refused, and nothing stops", async () => {
  const [machine] = await start(1, 0);
  const starts = () =>
    [...machine.system.systemd.services.values()].map((service) => [service.starts, service.running]);
  const before = starts();
  const { running } = world.state.cluster.components;
  const authorities = Object.fromEntries(world.state.entries("authority"));
  for (const [header, refusal] of [
    [{ clusterUuid: "other" }, /is of another cluster/],
    [{ clusterUuid: "a clone", authorities, takenAt: world.clock.now() }, /is of another cluster/],
    [{ components: { ...running, kubernetes: "1.99.0" } }, /saved by Kubernetes 1.99.0.*cannot read it/],
    [{ components: { ...running, etcd: "3.99.0" } }, /saved by etcd 3.99.0/],
  ])
    await expect(beginRestore(world, "then", header)).rejects.toThrow(refusal);

  // This header is of the cluster that the present one was made from.
  world.etcd.spoilsSnapshots = true;
  await beginRestore(world, "then", { clusterUuid: "former", authorities, takenAt: 0 });
  await untilStage(world, "refused");
  expect((await world.ready()).restore.message).toMatch(/^then cannot be restored: .*integrity check failed/);
  expect([starts(), world.blobs.held.size, world.state.cluster.generation]).toEqual([before, 0, undefined]);
});
