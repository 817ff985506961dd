/** From a seed: a swarm's chain of edits and faults, run once in calm and once among crashes. */
import assert from "node:assert/strict";
import { homeStepsOf } from "../home/steps.ts";
import { forwarding } from "./dockerd.ts";
import { type Kind, stepsOf } from "./steps.ts";
import { fatalDamages, SwarmWorld } from "./world.ts";

const crashesPerStep = 6;

/** Gives every node something to lose, and the swarm tasks to move and writes to keep. */
async function use(world: SwarmWorld) {
  world.swarm.services.set("web", { replicas: 3 });
  world.write();
  for (const daemon of world.daemons) {
    daemon.volumes.add(`data-on-${daemon.machine.name}`);
    daemon.containers.add(`shell-on-${daemon.machine.name}`);
    daemon.emit("volume");
  }
  // A machine that is off can be judged only by what it had reported.
  const isReported = ({ name }) =>
    world.state.unitsOn(name).some((unit) => world.state.get("report", unit.name)?.holdings?.length);
  await world.until(({ state }) => state === "ready" && world.state.all("machine").every(isReported));
  world.listed.clear();
}

function assertWhole(world: SwarmWorld) {
  const { swarm, state } = world;
  const machines = state.all("machine");
  const sorted = (names) => [...names].map((name) => name.toLowerCase()).sort();
  const names = sorted(machines.map(({ name }) => name));
  const managers = names.filter((name) => name.startsWith("managers"));
  assert.deepEqual(sorted(world.machines.keys()), names, "the provider's machines are not the store's");
  assert.deepEqual(sorted([...swarm.nodes.values()].map(({ name }) => name)), names, "the nodes are not the machines");
  assert.deepEqual(
    sorted([...swarm.raft].map((id) => swarm.nodes.get(id).name)),
    managers,
    "the quorum is not the managers",
  );
  for (const { machine, swarm: joined, nodeId, advertised, hasRules } of world.daemons) {
    assert.ok(joined === swarm && swarm.nodes.has(nodeId), `${machine.name} is not in the swarm`);
    assert.equal(swarm.nodes.get(nodeId).Spec.Availability, "active", `${machine.name} was left drained`);
    assert.equal(advertised, machine.address, `${machine.name} gives the others an old address`);
    assert.ok(hasRules && machine.system.read(forwarding) === "1\n", `${machine.name} does not forward packets`);
  }
  assert.deepEqual([...swarm.configs], world.acknowledged, "an acknowledged write was lost");
  assert.deepEqual([...state.all("permit"), ...state.all("departure")], [], "a permit or a departure was left");
  assert.ok(
    !state.all("bag").some(({ data }) => data["join-token"]),
    "a join token was left with a node that has joined",
  );
}

/** All that a user could tell two runs apart by. */
function outcomeOf({ state, swarm, daemons }: SwarmWorld) {
  const nodes = daemons.map(({ machine, nodeId, volumes }) => {
    const { Spec } = swarm.nodes.get(nodeId);
    const { command } = machine.system.systemd.running("docker");
    return [machine.name, { Spec, command, volumes: [...volumes], servesApi: machine.runs("keelson-docker-api") }];
  });
  return { spec: state.cluster.spec, nodes: Object.fromEntries(nodes) };
}

async function assertSilent(world: SwarmWorld) {
  const startsOn = ({ systemd }) => [...systemd.services.values()].map(({ starts, reloads }) => starts + reloads);
  const activity = () => [
    world.revision,
    world.swarm.writes,
    world.daemons.map(({ machine: { system } }) => [system.writes, startsOn(system)]),
  ];
  const before = activity();
  await world.clock.advance(65_000);
  assert.deepEqual(await world.up(world.state.cluster.spec), [], "a second up had changes");
  assert.deepEqual(activity(), before, "a settled swarm was not silent");
}

/** With every manager's copy gone, the cluster must say so, and no manager may take a write. */
async function loseEverything(world: SwarmWorld, seed: number) {
  for (const { machine, hasLog } of world.daemons)
    if (hasLog) world.damage(machine.name, fatalDamages[seed % fatalDamages.length]);
  const saysSo = ({ state, applications }) =>
    state === "failed" &&
    applications.some(({ units }) =>
      units.some(({ message, hint }) => /data is gone/.test(message) && /keelson restore/.test(hint)),
    );
  await world.until(saysSo, 600_000);
  const acknowledged = world.acknowledged.length;
  world.write();
  assert.equal(world.acknowledged.length, acknowledged, "an empty swarm took a write");
}

async function play(world: SwarmWorld, seed: number, steps, budget: number, done: string[]) {
  for (const { name, run } of steps) {
    done.push(name);
    world.faults.budget = budget;
    await run(world);
    await world.ready();
    world.promises.excused = false;
    await use(world);
    assertWhole(world);
  }
  // Swarm, and a fault that struck just now, may each still be on their way to a timeout.
  world.faults.budget = 0;
  await world.clock.advance(60_000);
  // The first `up` after a command's edit records that the file has caught up with it.
  await world.up(world.state.cluster.spec);
  const outcome = outcomeOf(world);
  await assertSilent(world);

  world.faults.budget = budget;
  done.push("losing every manager's data");
  await loseEverything(world, seed);
  done.push("down");
  await world.down();
  assert.equal(
    world.machines.size + world.sqlite.prepare("select * from entities").all().length,
    0,
    "down left something",
  );
  assert.deepEqual(world.violations, []);
  return { outcome, struck: world.faults.struck, revision: world.revision };
}

/** `plant` may put a bug into the world before it starts, and `script` may name the steps. */
export async function simulateSwarm(seed: number, plant?, script?: readonly Kind[]) {
  const results = [];
  for (const budget of [0, crashesPerStep]) {
    const world = new SwarmWorld(seed);
    world.clock.waitsForIo = false;
    const steps = [...stepsOf(seed, script), ...(script ? [] : homeStepsOf(seed))];
    const done = [];
    plant?.(world);
    try {
      results.push(await play(world, seed, steps, budget, done));
    } catch (error) {
      error.message = `swarm seed ${seed}, ${budget ? "with" : "without"} faults, after ${done.join(", ")}: ${error.message}`;
      throw error;
    } finally {
      world.close();
    }
  }
  const [calm, stormy] = results;
  assert.deepEqual(stormy.outcome, calm.outcome, `swarm seed ${seed}: the faults changed the end state`);
  return stormy;
}
