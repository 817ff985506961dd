/** From a seed: a chain of edits, run once in calm and once among faults, with the promises checked throughout. */
import assert from "node:assert/strict";
import { seeded } from "./faults.ts";
import { cluster, World } from "./world.ts";

const versions = ["1.32", "1.33", "1.34"];
const faultsPerStep = 6;

/** Each step is a function of the world. What it chooses depends on the seed and the spec alone, so both runs do the same. */
function stepsOf(seed: number) {
  const random = seeded(seed ^ 0x5bd1e995);
  const pick = (items) => items[Math.floor(random() * items.length)];
  const edit = (change) => {
    const dice = [random(), random()];
    return async (world) => {
      const spec = structuredClone(world.state.cluster.spec);
      change(spec, (items, index = 0) => items[Math.floor(dice[index] * items.length)]);
      await world.change("Clusters.Apply", { spec });
    };
  };
  const replace = (group, force) => {
    const die = random();
    return async (world) => {
      const names = world.state
        .all("machine")
        .filter((machine) => machine.group === group)
        .map(({ name }) => name)
        .sort();
      if (names.length < (force && group === "control" ? 3 : 1)) return;
      const machine = names[Math.floor(die * names.length)];
      if (force) {
        world.promises.excused = true;
        await world.call("Machines.Power", { cluster, machine, on: false });
        await world.until(({ machines }) =>
          machines.every(({ name, state }) => state === (name === machine ? "stopped" : "running")),
        );
      }
      const landed = () => world.state.get("machine", machine)?.life !== "alive";
      // A forced removal is refused while it cannot see a quorum, as just after a crash.
      while (!landed()) {
        await world
          .change("Clusters.RemoveMachine", { cluster, machine, force, replace: true }, landed)
          .catch((error) => {
            if (error.code !== "refused") throw error;
            return world.clock.advance(1000);
          });
      }
    };
  };
  const rotate = async (world) => {
    const { epoch } = world.state.cluster;
    await world.call("Clusters.Rotate", { cluster }, () => world.state.cluster.epoch > epoch);
  };
  const kinds = {
    workers: () => edit((spec, choose) => Object.assign(spec.nodeGroups.workers, { count: choose([0, 1, 2, 3, 4]) })),
    control: () => edit(({ nodeGroups: { control } }) => Object.assign(control, { count: 4 - control.count })),
    group: () =>
      edit(({ nodeGroups }) =>
        nodeGroups.extra
          ? delete nodeGroups.extra
          : Object.assign(nodeGroups, { extra: { role: "worker", config: { gpu: "true" } } }),
      ),
    marks: () =>
      edit(({ nodeGroups: { workers } }, choose) => {
        workers.labels = choose([{}, { tier: "web" }, { tier: "db", zone: "a" }]);
        workers.taints = choose([[], ["dedicated=web:NoSchedule"]], 1);
      }),
    config: () =>
      edit(({ nodeGroups }, choose) =>
        Object.assign(nodeGroups[choose(["control", "workers"])].config, { "max-pods": choose(["50", "60", "70"], 1) }),
      ),
    network: () =>
      edit((spec, choose) =>
        Object.assign(spec, {
          network: choose([{ cni: "bridge" }, { cni: "vxlan" }, { cni: ["bridge", "vxlan"], defaultCni: "vxlan" }]),
        }),
      ),
    upgrade: () =>
      edit((spec) =>
        Object.assign(spec, { version: versions[versions.indexOf(spec.version.slice(0, 4)) + 1] ?? spec.version }),
      ),
    rotate: () => rotate,
    replace: () => replace(pick(["control", "workers"]), false),
    "power cut": () => replace(pick(["control", "workers"]), true),
  };
  const first = {
    name: cluster,
    version: versions[0],
    nodeGroups: {
      control: { role: "control-plane", count: pick([1, 3]) },
      workers: { role: "worker", count: pick([1, 2, 3]) },
    },
  };
  const edits = Array.from({ length: 2 + Math.floor(random() * 3) }, () => pick(Object.keys(kinds))).map((name) => ({
    name,
    run: kinds[name](),
  }));
  return [
    { name: `up ${JSON.stringify(first.nodeGroups)}`, run: (world) => world.change("Clusters.Apply", { spec: first }) },
    ...edits,
  ];
}

/** All that a user could tell two runs apart by. Addresses, subnets and keys depend on timing, so they are left out. */
function outcomeOf(world) {
  const machines = [...world.machines.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
  return {
    spec: world.state.cluster.spec,
    units: world.state
      .all("unit")
      .map(({ name, machine }) => `${name} on ${machine}`)
      .sort(),
    etcd: world.etcd.members.map(({ name, isLearner }) => `${name}${isLearner ? " (learner)" : ""}`).sort(),
    machines: machines.map((machine) => {
      const { metadata, spec, status } = world.kubernetes.nodes.get(machine.name);
      const services = [...machine.system.systemd.services.keys()].filter((name) => machine.runs(name)).sort();
      const maxPods = JSON.parse(
        machine.system.systemd.running("kubelet").files.get("/etc/keelson/kubernetes/kubelet.yaml"),
      ).maxPods;
      return {
        name: machine.name,
        services: services.map((name) => `${name} ${machine.versionOf(name) ?? ""}`),
        node: {
          labels: metadata.labels,
          taints: spec.taints ?? [],
          cordoned: Boolean(spec.unschedulable),
          status,
          maxPods,
        },
        routes: [...machine.routes.values()],
      };
    }),
  };
}

function assertNothingLeaked(world) {
  const names = world.state
    .all("machine")
    .map(({ name }) => name)
    .sort();
  assert.deepEqual([...world.machines.keys()].sort(), names, "the provider's machines are not the store's");
  assert.deepEqual([...world.kubernetes.nodes.keys()].sort(), names, "the Nodes are not the machines");
  const machines = [...world.machines.values()];
  const [controlPlanes, workers] = [true, false].map((wanted) =>
    machines.filter((machine) => machine.isControlPlane === wanted),
  );
  assert.equal(world.etcd.members.length, controlPlanes.length, "etcd's members are not the control planes");
  for (const machine of controlPlanes)
    assert.equal(
      Object.keys(machine.tokenHashes).length,
      3 * workers.length,
      `${machine.name} accepts tokens that no worker holds`,
    );
  for (const machine of machines) {
    assert.ok(machine.kubeletIsHeard(), `the kubelet of ${machine.name} cannot reach the API`);
    assert.equal(
      machine.routes.size,
      machines.length - 1,
      `${machine.name} does not have one route to each other node`,
    );
    // What a service was started with is what is on the disk: no restart is owed.
    for (const [name, service] of machine.system.systemd.services) {
      const stale =
        service.running &&
        [...service.command.matchAll(/\/etc\/keelson\/[\w/.-]+/g)].find(
          ([path]) => !/token-hashes|pki\/etcd/.test(path) && service.files.get(path) !== machine.system.read(path),
        );
      assert.ok(!stale, `${name} on ${machine.name} runs with an old ${stale?.[0]}`);
    }
  }
  assert.deepEqual(
    [...world.state.all("permit"), ...world.state.all("departure")],
    [],
    "a permit or a departure was left",
  );
}

async function assertSilent(world) {
  const activity = () => ({
    revision: world.revision,
    nodeWrites: world.kubernetes.nodeWrites.length,
    machines: [...world.machines.values()].map(({ system }) => [
      system.writes,
      [...system.systemd.services.values()].map(({ starts, reloads }) => [starts, reloads]),
    ]),
  });
  const before = activity();
  await world.clock.advance(65_000);
  assert.deepEqual(await world.up(world.state.cluster.spec), [], "a second up had changes");
  assert.deepEqual(activity(), before, "a settled cluster was not silent");
}

async function play(seed: number, faulty: boolean, plant?) {
  const world = new World(seed);
  plant?.(world);
  const done = [];
  try {
    for (const { name, run } of stepsOf(seed)) {
      done.push(name);
      world.faults.budget = faulty ? faultsPerStep : 0;
      await run(world);
      await world.ready();
      world.promises.excused = false;
      assertNothingLeaked(world);
    }
    // A fault that struck just now may still be on its way to a timeout.
    world.faults.budget = 0;
    if (faulty) await world.clock.advance(60_000);
    await world.ready();
    const outcome = outcomeOf(world);
    await assertSilent(world);
    world.faults.budget = faulty ? faultsPerStep : 0;
    done.push("down");
    await world.down();
    const rows = world.sqlite.prepare("select count(*) from entities").pluck().get();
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

/** `plant` may put a bug into the world before it starts. */
export async function simulate(seed: number, plant?) {
  const calm = await play(seed, false, plant);
  const stormy = await play(seed, true, plant);
  assert.deepEqual(stormy.outcome, calm.outcome, `seed ${seed}: the faults changed the end state`);
  return stormy;
}
