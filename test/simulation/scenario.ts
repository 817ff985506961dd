/** From a seed: a chain of edits and mishaps, run once in calm and once among crashes, with the promises checked throughout. */
import assert from "node:assert/strict";
import { letAddressesChange } from "./addresses.ts";
import { applicationSteps, assertApplicationsSettled, deploy } from "./application-steps.ts";
import { assertNothingLeaked, assertNothingLost, assertSilent, outcomeOf } from "./checks.ts";
import { chooserOf, seeded } from "./faults.ts";
import { homeStepsOf } from "./home/steps.ts";
import { loseTheQuorumsData, mishaps, use } from "./mishaps.ts";
import { edits, sized, versions } from "./steps.ts";
import { cluster, World } from "./world.ts";

const faultsPerStep = 6;

function firstSpec(choose) {
  const provider = choose(["local", "local", "local", "ssh"]);
  const group = (name, role, count) => sized({ role, ...(provider === "ssh" && { hosts: [] }) }, name, count);
  return {
    name: cluster,
    version: versions[0],
    provider,
    nodeGroups: {
      control: group("control", "control-plane", choose([1, 3])),
      workers: group("workers", "worker", choose([1, 2, 3])),
    },
  };
}

/** Each step has dice of its own, so that what one draws does not depend on how many another drew. */
function stepsOf(seed: number) {
  const random = seeded(seed ^ 0x5bd1e995);
  const choose = chooserOf(random);
  const stepOf = (name, action) => {
    const chooseForStep = chooserOf(seeded(Math.floor(random() * 2 ** 31)));
    return { name, run: (world) => action(world, chooseForStep) };
  };
  const oneOf = (actions) => stepOf(...choose(Object.entries(actions)));
  const spec = firstSpec(choose);
  const applications = choose([[], [], ["vault", "teller", "probe"], ["vault", "teller", "shop"]]);
  const applicationEdits = Object.entries(applicationSteps(random)).map(([name, makeStep]) => [
    `applications: ${name}`,
    makeStep(),
  ]);
  const kinds = [edits, edits, mishaps, ...(applications.length > 0 ? [Object.fromEntries(applicationEdits)] : [])];
  const { control, workers } = spec.nodeGroups;
  const steps = [
    stepOf(`up ${control.count} and ${workers.count} on ${spec.provider}`, (world) =>
      world.change("Clusters.Apply", { spec }),
    ),
    stepOf("use", async (world, pick) => {
      const names = [...world.machines.keys()].sort();
      for (const node of new Set([pick(names), pick(names)])) await use(world, node);
    }),
    ...(applications.length > 0
      ? [stepOf(`deploy ${applications.join(" ")}`, (world) => deploy(world, applications))]
      : []),
    ...Array.from({ length: choose([2, 3, 4]) }, () => oneOf(choose(kinds))),
    ...homeStepsOf(seed),
  ];
  return { steps, last: choose([true, false, false]) && stepOf("lose the quorum's data", loseTheQuorumsData) };
}

async function play(seed: number, faulty: boolean, plant?) {
  const world = new World(seed);
  world.clock.waitsForIo = false;
  letAddressesChange(world);
  plant?.(world);
  const { steps, last } = stepsOf(seed);
  const done = [];
  const begin = (name) => {
    done.push(name);
    world.faults.budget = faulty ? faultsPerStep : 0;
  };
  try {
    for (const { name, run } of steps) {
      begin(name);
      await run(world);
      await world.ready();
      world.promises.excused = false;
      assertNothingLeaked(world);
      await assertApplicationsSettled(world);
    }
    // A fault that struck just now may still be on its way to a timeout.
    world.faults.budget = 0;
    if (faulty) await world.clock.advance(60_000);
    await world.ready();
    assertNothingLost(world);
    const outcome = outcomeOf(world);
    await assertSilent(world);
    if (last) {
      begin(last.name);
      await last.run(world);
    }
    begin("down");
    await world.down();
    const rows = world.sqlite.prepare("select count(*) as count from entities").get().count;
    assert.deepEqual(
      { machines: world.machines.size, network: world.prepared, rows },
      { machines: 0, network: false, rows: 0 },
      "down left something",
    );
    assert.deepEqual(world.violations, []);
    return { outcome, struck: world.faults.struck, revision: world.revision };
  } catch (error) {
    error.message = `seed ${seed}, ${faulty ? "with" : "without"} faults, after ${done.join(", ")}: ${error.message}`;
    throw error;
  } finally {
    world.close();
  }
}

/** The names of a seed's steps, for a test that looks for the seeds that have a certain one. */
export function namesOfSteps(seed: number): string[] {
  const { steps, last } = stepsOf(seed);
  return [...steps, last].flatMap((step) => step?.name ?? []);
}

/** `plant` may put a bug into the world before it starts. */
export async function simulate(seed: number, plant?) {
  const calm = await play(seed, false, plant);
  const stormy = await play(seed, true, plant);
  assert.deepEqual(stormy.outcome, calm.outcome, `seed ${seed}: the faults changed the end state`);
  return stormy;
}
