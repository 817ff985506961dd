/** The stores of machine charms, played through the real controller, agents and hook tools. */
import { afterEach, expect, test } from "vitest";
import { editApplications, removeApplication } from "./application-steps.ts";
import { auditViews } from "./invalidation.ts";
import { digestOf } from "./user-charms.ts";
import { cluster, World } from "./world.ts";

let world;
afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

const isSettled = ({ state, stores = [] }) =>
  state === "ready" && stores.every((store) => ["attached", "kept"].includes(store.state));
const settled = () => world.until(isSettled, 300_000);
const volumesIn = (changes) => changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
const disks = () => Object.fromEntries([...world.machines].map(([name, { stores }]) => [name, stores.list()]));
const unitIn = ({ applications }) => applications.find(({ name }) => name === "hoarder").units[0];

async function setHoarder(entry) {
  const changes = await editApplications(world, (spec) => {
    spec.applications.hoarder = { charm: "./hoarder", ...entry };
    return { hoarder: digestOf("hoarder") };
  });
  await settled();
  return changes;
}

async function begin(seed, workers) {
  world = new World(seed);
  auditViews(world);
  await world.up({ nodeGroups: { control: { role: "control-plane" }, workers: { role: "worker", ...workers } } });
}

/** `STORE_SEEDS=1-50` runs more. */
const [first, last] = (process.env.STORE_SEEDS ?? "1-2").split("-").map(Number);

test.each(Array.from({ length: last - first + 1 }, (_, index) => first + index))(
  "among faults, stores are made once and erased only as listed, with seed %i",
  async (seed) => {
    await begin(seed, { count: 2 });
    const steps = [
      [{ storage: { racks: "2" } }, ["data", "racks", "racks"], 2],
      [{ storage: { racks: "1" } }, ["data", "racks"], 2],
      [{ storage: { racks: "1" }, options: { racks: "3" } }, ["data", "racks", "racks", "racks"], 2],
      [{ scale: 1 }, ["data", "racks", "racks"], 1],
    ];
    for (const [entry, names, units] of steps) {
      world.faults.budget = 6;
      await setHoarder(entry);
      const status = await settled();
      const recorded = status.stores.map(({ id }) => id.replace("/", "-"));
      const own = status.stores.filter(({ unit }) => unit === "hoarder/0");
      expect(own.map(({ id }) => id.split("/")[0])).toEqual(names);
      expect(recorded).toHaveLength(names.length * units);
      expect(Object.values(disks()).flat().sort()).toEqual(recorded.sort());
    }
    world.faults.budget = 6;
    await removeApplication(world, "hoarder", seed % 2 === 0);
    await world.until((status) => isSettled(status) && !status.stores, 300_000);
    const paths = [...world.machines.values()].flatMap(({ system }) => [
      ...system.files.keys(),
      ...system.links.keys(),
    ]);
    expect(paths.filter((path) => /keelson-store-|\/stores\//.test(path))).toEqual([]);
  },
);

test("a store whose data has gone blocks its unit until the data is back, or a user agrees to an empty one", async () => {
  await begin(0, { count: 1 });
  await setHoarder({});
  const { stores } = world.machines.get("workers-0");
  const blocked = () => world.until((status) => unitIn(status).status === "blocked", 60_000);
  const bringBack = stores.wipe("data-0");
  expect(await blocked()).toMatchObject({ state: "degraded", stores: [{ id: "data/0", state: "lost" }] });
  bringBack();
  await settled();
  await world.clock.advance(10_000);
  const { revision } = world;
  await world.clock.advance(65_000);
  expect(world.revision).toBe(revision);

  stores.wipe("data-0");
  await blocked();
  const unit = { cluster, unit: "hoarder/0" };
  await expect(world.call("Applications.Resolve", unit)).rejects.toThrow("not confirmed");
  expect(volumesIn(await world.change("Applications.Resolve", unit))).toEqual(["data/0"]);
  expect((await settled()).stores).toMatchObject([{ id: "data/1", location: "/srv/data" }]);
});

test("autoRepair leaves a dead machine that has a store, and a plan for its removal lists that", async () => {
  await begin(0, { count: 3, autoRepair: true });
  await setHoarder({ scale: 1 });
  await world.call("Machines.Power", { cluster, machine: "workers-0", on: false });
  const messageOf = ({ machines }) => machines.find(({ name }) => name === "workers-0").message;
  await world.until((status) => messageOf(status).includes("it holds the data of data/0"), 300_000);
  const removal = { cluster, machine: "workers-0", force: true, replace: true };
  expect(volumesIn(await world.change("Clusters.RemoveMachine", removal))).toEqual(["data/0"]);
});
