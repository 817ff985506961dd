/** A restore in place of a swarm. The snapshot is always loaded where it was taken: test/slow covers the other way. */
import { afterEach, expect, test } from "vitest";
import { SwarmWorld } from "../swarm/world.ts";
import { cluster } from "../world.ts";
import { beginRestore, crashAtEveryStep, power, restore, untilStage } from "./restoring.ts";
import { snapshotSwarm } from "./swarm-snapshots.ts";

let world: SwarmWorld;

afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

/** Takes the snapshot `then` on the last manager. It has a service that is deleted afterwards. */
async function start(seed = 0) {
  world = new SwarmWorld(seed);
  world.clock.waitsForIo = false;
  const nodeGroups = { managers: { role: "control-plane", count: 3 }, workers: { role: "worker", count: 2 } };
  await world.up({ engine: "swarm", nodeGroups });
  world.swarm.services.set("web", { replicas: 1 });
  world.swarm.nodes.get(world.daemonOn("managers-0").nodeId).Spec.Labels.disk = "fast";
  snapshotSwarm(world, "then", "managers-2");
  world.swarm.services.delete("web");
}

async function expectWhole() {
  await world.ready();
  const { swarm } = world;
  expect([[...swarm.services.keys()], swarm.raft.size]).toEqual([["web"], 3]);
  expect([...swarm.nodes.keys()].sort()).toEqual(world.daemons.map(({ nodeId }) => nodeId).sort());
  expect(world.daemons.filter((daemon) => daemon.swarm !== swarm)).toEqual([]);
}

test("with a crash at every step the workers stay as they are, the labels are kept, and the tokens are replaced", async () => {
  await start();
  const { nodeId } = world.daemonOn("workers-0");
  const { tokens } = world.swarm;
  const crashes = crashAtEveryStep(world);
  await restore(world, "then");
  await expectWhole();
  expect([...crashes].join("\n")).toMatch(/controller loading.*after managers-2 run tar,--extract,--gzip,--file/s);
  expect(world.daemonOn("workers-0").nodeId).toBe(nodeId);
  expect(world.swarm.nodes.get(world.daemonOn("managers-0").nodeId).Spec.Labels.disk).toBe("fast");
  expect(world.swarm.tokens).not.toEqual(tokens);
  const { revision } = world;
  await world.clock.advance(65_000);
  expect(world.revision).toBe(revision);
});

test("among crashes and lost messages, a worker that was removed since stays out, and one that was added joins", async () => {
  await start(4);
  await world.change("Clusters.RemoveMachine", { cluster, machine: "workers-0", replace: true });
  await world.ready();
  await beginRestore(world, "then");
  world.faults.budget = 8;
  await untilStage(world, "done");
  world.faults.budget = 0;
  await expectWhole();
});

test("two managers that were off form no swarm when they boot with no agent, and then join afresh", async () => {
  await start();
  const off = ["managers-0", "managers-1"].map((name) => world.machines.get(name));
  world.promises.excused = true;
  for (const machine of off) await power(world, machine, false);
  await restore(world, "then");
  for (const machine of off) machine.silenceAgent();
  for (const machine of off) await power(world, machine, true);
  await world.clock.advance(30_000);
  expect(off.map(({ name }) => [world.daemonOn(name).isUp, world.daemonOn(name).swarm])).toEqual(
    Array(2).fill([true, undefined]),
  );
  for (const machine of off) machine.resumeAgent();
  await expectWhole();
});

test("an archive that cannot be read is refused, and no manager leaves", async () => {
  await start();
  const managers = [...world.swarm.raft];
  await beginRestore(world, "garbage");
  await untilStage(world, "refused");
  expect((await world.ready()).restore.message).toContain("not in gzip format");
  expect([...world.swarm.raft]).toEqual(managers);
});
