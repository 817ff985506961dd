/** Rolling reboots under both engines, with crashes at every stage and with things in the way. */
import { afterEach, expect, test } from "vitest";
import { warningsIn } from "../../src/model/status/status.ts";
import { use } from "./mishaps.ts";
import { powerOff } from "./steps.ts";
import { SwarmWorld } from "./swarm/world.ts";
import { cluster, World } from "./world.ts";

let world: World;

afterEach(() => {
  const { violations } = world;
  world.close();
  expect(violations).toEqual([]);
});

function up(control, workers, { engine = "kubernetes", seed = 0, ...group } = {}) {
  world = engine === "swarm" ? new SwarmWorld(seed) : new World(seed);
  world.clock.waitsForIo = false;
  const nodeGroups = {
    control: { role: "control-plane", count: control },
    workers: { role: "worker", count: workers, ...group },
  };
  return world.up({ engine, nodeGroups });
}

const stages = () =>
  world.state?.all("machine").flatMap(({ name, reboot }) => (reboot ? `${name} ${reboot.stage}` : []));
const rebootCounts = () => [...world.machines.keys()].sort().map((name) => world.machines.get(name).boots - 1);
const reboot = (target?, more = {}) =>
  world.change("Clusters.Reboot", { cluster, target, ...more }, () => stages()?.length > 0);
const cordoned = () =>
  [...world.kubernetes.nodes.values()].filter(({ spec }) => spec?.unschedulable).map(({ metadata }) => metadata.name);

test.each(["kubernetes", "swarm"])(
  "%s: with the controller and the agent killed at every stage, each machine reboots once",
  async (engine) => {
    await up(3, 1, { engine });
    await reboot();
    const seen = new Set();
    const killAtNewStages = () => {
      for (const stage of stages()?.filter((each) => !seen.has(each)) ?? []) {
        seen.add(stage);
        world.machines.get(stage.split(" ")[0]).agent.kill();
        world.controllerProcess.kill();
      }
      return stages()?.length === 0;
    };
    expect(await world.clock.runUntil(killAtNewStages, 1_000_000)).toBe(true);
    await world.ready();
    expect(rebootCounts()).toEqual([1, 1, 1, 1]);
    const ofOne = [...seen].filter((stage) => stage.startsWith("control-1 ")).map((stage) => stage.split(" ")[1]);
    expect(ofOne).toEqual(["queued", "draining", "drained", "ordered", "returning", "done"]);
  },
);

test.each([1, 2])("among random crashes and lost messages, each machine reboots once (seed %i)", async (seed) => {
  await up(3, 2, { seed });
  await use(world, "workers-0");
  await reboot();
  world.faults.budget = 15;
  await world.ready();
  expect(rebootCounts()).toEqual([1, 1, 1, 1, 1]);
  expect(cordoned()).toEqual([]);
  expect(world.faults.struck.crash).toBeGreaterThan(0);
});

test("the plan lists the pods that are lost, a user's cordon stays, and asking again adds nothing", async () => {
  await up(1, 2);
  const bare = world.kubernetes.pods.addBare("bare", "workers-0");
  world.kubernetes.nodes.get("workers-1").spec.unschedulable = true;
  world.promises.excused = true;
  await expect(world.call("Clusters.Reboot", { cluster, target: "workers" })).rejects.toThrow(bare);
  await expect(reboot("worker")).rejects.toMatchObject({ code: "not-found", hint: expect.stringContaining("workers") });
  await reboot("workers");
  await world.until(() => stages().includes("workers-0 done"));
  expect(await reboot("workers")).toEqual([]);
  await world.ready();
  expect(rebootCounts()).toEqual([0, 1, 1]);
  expect(cordoned()).toEqual(["workers-1"]);
});

test("a budget that stops the drain is named, and the reboot can then be called off", async () => {
  await up(1, 2, { config: { "drain-timeout": "30s" } });
  world.kubernetes.pods.add("guarded", "workers-0", { budget: "strict" });
  await reboot("workers");
  const { applications } = await world.until(({ state }) => state === "failed");
  const blocked = applications.flatMap(({ units }) => units).find(({ status }) => status === "blocked");
  expect(blocked.message).toContain("strict");
  expect(blocked.hint).toContain(`keelson reboot ${cluster} --cancel`);
  await reboot(undefined, { cancel: true });
  await world.ready();
  expect(rebootCounts()).toEqual([0, 0, 0]);
  expect(cordoned()).toEqual([]);
});

test("no member reboots while the quorum needs it", async () => {
  await up(3, 0);
  await reboot("control-0");
  await world.clock.runUntil(() => stages().includes("control-0 draining"), 60_000);
  world.etcd.partition(world.machines.get("control-2"));
  await world.until(({ message }) => message.includes("which is no quorum"));
  await expect(reboot("control-1")).rejects.toThrow("which is no quorum");
  expect(rebootCounts()).toEqual([0, 0, 0]);
  world.etcd.heal();
  await world.ready();
  expect(rebootCounts()).toEqual([1, 0, 0]);
});

test("a machine that is off is left out, and counts against its group's limit", async () => {
  await up(1, 2);
  await powerOff(world, "workers-1");
  await expect(reboot("workers-1")).rejects.toThrow("it is powered off");
  await expect(reboot("workers")).rejects.toThrow("workers is already without workers-1");
  expect(stages()).toEqual([]);
});

test("autoRepair leaves a machine that is slow to boot, and `status` says that it is rebooting", async () => {
  await up(1, 3, { autoRepair: true });
  const machine = world.machines.get("workers-0");
  const { power } = world.provider;
  // A cloud says that a server runs while it is in its firmware.
  world.provider.power = async (...args) => ((await power(...args)) === "missing" ? "missing" : "running");
  machine.rebootTime = 180_000;
  await reboot("workers-0");
  await world.until(({ machines }) => machines.some(({ message }) => message === "rebooting"));
  await world.ready();
  expect(world.machines.get("workers-0")).toBe(machine);
  expect(rebootCounts()).toEqual([0, 1, 0, 0]);
});

test.each(["kubernetes", "swarm"])("%s: `status` says when a host asks for a reboot", async (engine) => {
  await up(1, 0, { engine });
  world.machines.get("control-0").system.files.set("/run/reboot-required", "");
  const asks = (status) => warningsIn(status).some(({ message }) => message.includes("keelson reboot sim control-0"));
  await world.until(asks, 60_000);
  const [change] = await reboot();
  expect(change.confirm).toContain("every workload");
  await world.ready();
  expect(rebootCounts()).toEqual([1]);
  await world.until((status) => !asks(status), 60_000);
});
