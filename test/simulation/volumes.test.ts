/** What becomes of `local` claims, played through the real controller, agents and charms. */
import { EventEmitter } from "node:events";
import { PassThrough, Readable } from "node:stream";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { volumeDirectory } from "../../src/addons/local-storage/directories.ts";
import { volumeBugs } from "./volume-bugs.ts";
import { cluster, World } from "./world.ts";

const spec = { nodeGroups: { control: { role: "control-plane", count: 1 }, workers: { role: "worker", count: 1 } } };
const charms = { namespace: cluster, application: "cache" };
let world: World;
let storage;

const directoriesOn = (machine) => world.machines.get(machine).system.list(volumeDirectory);
const warnings = async () =>
  (await world.status()).applications.flatMap(({ units }) => units.flatMap((unit) => unit.warnings));

/** Has every node look at its disk, and lets Kubernetes catch up. */
async function settle() {
  await world.up(world.state.cluster.spec);
  await world.clock.advance(2000);
}

async function withClaim(machine, options?) {
  await world.up(spec);
  const claim = storage.addClaim("notes", machine, options);
  await world.until(() => storage.holderOf(claim), 10_000);
  return claim;
}

async function removeWorker(more = {}) {
  const params = { cluster, machine: "workers-0", ...more };
  const { changes } = await world.call("Clusters.RemoveMachine", { ...params, dryRun: true });
  const named = changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
  for (const name of named) world.kubernetes.confirmed.add(name);
  await world.change("Clusters.RemoveMachine", params);
  await world.ready();
  await settle();
  return named;
}

beforeEach(() => {
  world = new World();
  storage = world.kubernetes.storage;
});

afterEach(() => {
  vi.restoreAllMocks();
  world.close();
  expect(world.violations).toEqual([]);
});

test.each(["control-0", "workers-0"])(
  "a claim whose directory vanishes from %s is Lost until it is back",
  async (machine) => {
    const claim = await withClaim(machine);
    const [volume] = storage.volumes.values();
    volume.spec.persistentVolumeReclaimPolicy = "Retain";
    const bringBack = storage.wipe(claim);
    await settle();
    expect([storage.phaseOf(claim), directoriesOn(machine)]).toEqual(["Lost", []]);
    expect(await warnings()).toEqual([expect.stringContaining("the claim default/notes is Lost")]);

    bringBack();
    await settle();
    expect([storage.phaseOf(claim), await warnings()]).toEqual(["Bound", []]);
    expect(storage.volumes.get(volume.metadata.name).spec.persistentVolumeReclaimPolicy).toBe("Retain");
  },
);

test("a claim is named by the plan that removes its machine, and is then Lost", async () => {
  const claim = await withClaim("workers-0");
  expect(await removeWorker()).toEqual([claim]);
  expect(storage.phaseOf(claim)).toBe("Lost");
});

test("a machine reports its claims, so a plan can name them when no control plane answers", async () => {
  const claim = await withClaim("workers-0");
  await settle();
  await world.call("Machines.Power", { cluster, machine: "control-0", on: false });
  const { changes } = await world.call("Clusters.Destroy", { cluster, dryRun: true });
  expect(changes).toContainEqual(expect.objectContaining({ kind: "volume", name: claim }));
});

test("a deleted claim's data is erased, and a settled one costs no writes", async () => {
  const claim = await withClaim("workers-0");
  await settle();
  const { revision } = world;
  await world.clock.advance(65_000);
  expect(world.revision).toBe(revision);
  storage.deleteClaim(claim);
  await settle();
  expect([directoriesOn("workers-0"), storage.volumes.size]).toEqual([[], 0]);
});

test("a claim that is deleted before it has a volume leaves no directory", async () => {
  await world.up(spec);
  world.kubernetes.intercept = (method, path) =>
    method === "POST" && path.endsWith("/persistentvolumes") ? { status: 500, body: "not now" } : undefined;
  const claim = storage.addClaim("notes", "workers-0");
  await world.until(() => directoriesOn("workers-0").length > 0, 10_000);
  storage.deleteClaim(claim);
  await settle();
  expect(directoriesOn("workers-0")).toEqual([]);
});

test("a flood of claims with the longest names waits, and leaves the control plane at work", async () => {
  await world.up(spec);
  for (let index = 0; index < 1000; index++)
    storage.addClaim(`${index}`.padEnd(253, "x"), "workers-0", { namespace: "n".repeat(63) });
  await settle();
  expect([storage.volumes.size, await warnings()]).toEqual([500, [expect.stringContaining("has 500 local volumes")]]);
});

describe("a charm's claim", () => {
  test("makes way for an empty one, with its pod, once its loss was confirmed", async () => {
    const claim = await withClaim("workers-0", charms);
    const volumes = [{ persistentVolumeClaim: { claimName: "notes" } }];
    world.kubernetes.pods.add("cache-0", undefined, { metadata: { namespace: cluster }, spec: { volumes } });
    await removeWorker({ replace: true });
    expect([storage.phaseOf(claim), world.kubernetes.pods.has("cache-0")]).toEqual([undefined, false]);
  });

  test("stays Lost when nobody confirmed its loss", async () => {
    const claim = await withClaim("workers-0", charms);
    storage.wipe(claim);
    await settle();
    expect(storage.phaseOf(claim)).toBe("Lost");
  });
});

describe("the model of storage catches", () => {
  const wipe = async (claim) => {
    storage.wipe(claim);
    await settle();
  };

  test.each([
    { ...volumeBugs.remadeDirectory, provoke: wipe },
    { ...volumeBugs.protectedVolume, provoke: () => removeWorker() },
    { ...volumeBugs.unlistedClaims, provoke: () => removeWorker() },
  ])("$name", async ({ plant, provoke, failure }) => {
    plant(world);
    const play = async () => {
      await provoke(await withClaim("workers-0"));
      await world.ready();
      storage.assertTruthful();
    };
    await expect(play()).rejects.toThrow(failure);
    world.violations.length = 0;
  });
});

describe("a volume whose files are on their way back from a backup", () => {
  /** The claim's directory has gone from workers-0, as after a restore, and its archive is to go to `target`. */
  async function restoring(target, exitCode = 0) {
    const claim = await withClaim("workers-0");
    const [volume] = storage.volumes.keys();
    const { deps } = world.controller;
    const copies = [];
    deps.clusterFiles.blobsOf = () => ({ has: () => true, pathOf: () => "/dev/null", remove: async () => undefined });
    deps.providers.local.spawn = async (_, { name }) => {
      const streams = { stdin: new PassThrough(), stdout: new PassThrough(), stderr: Readable.from(["tar: no room"]) };
      const child = Object.assign(new EventEmitter(), { pid: 1, exitCode, ...streams });
      copies.push(() => {
        if (exitCode === 0) world.machines.get(name).system.files.set(`${volumeDirectory}/${volume}/data`, claim);
        child.emit("close", exitCode);
      });
      return child;
    };
    storage.wipe(claim);
    const saved = { volume, claim, node: "workers-0", machine: "workers-0", group: "workers" };
    const restoringVolumes = [{ saved, archive: { sha256: "archive", size: 0 }, target }];
    const seed = (draft) => draft.update("cluster", "", { restoringVolumes });
    await world.clock.settle(deps.store.transact(world.state.cluster.uuid, "test", seed));
    return { claim, volume, copies };
  }

  test.each(["workers-0", "control-0"])("is never Lost while it waits, and is then bound on %s", async (target) => {
    const { claim, volume, copies } = await restoring(target);
    storage.volumes.get(volume).spec.persistentVolumeReclaimPolicy = "Retain";
    await world.clock.advance(90_000);
    expect([storage.phaseOf(claim), (await world.status()).state, await warnings()]).toEqual([
      "Bound",
      "converging",
      [],
    ]);
    expect((await world.status()).message).toBe(`restoring the files of default/notes on ${target}`);
    copies[0]();
    await world.ready();
    await settle();
    expect([storage.phaseOf(claim), storage.holderOf(claim).name, copies.length]).toEqual(["Bound", target, 1]);
    expect(storage.volumes.get(volume)).toMatchObject({
      metadata: { annotations: { "keelson.io/node": target } },
      spec: { persistentVolumeReclaimPolicy: "Retain" },
    });
  });

  test("is Lost, and not empty, if its archive cannot be unpacked", async () => {
    const { claim, copies } = await restoring("workers-0", 65);
    // The worker's failures are logged as errors, which this test expects.
    vi.spyOn(world.controller.deps.logger, "error").mockImplementation(() => undefined);
    await world.until(({ state }) => copies.shift()?.() ?? state === "ready");
    await settle();
    expect([storage.phaseOf(claim), directoriesOn("workers-0")]).toEqual(["Lost", []]);
    const { events } = await world.call("Clusters.Events", { cluster });
    expect(events.find(({ level }) => level === "error").message).toMatch(
      /^gave up restoring the files of default\/notes.*no room/,
    );
  });
});
