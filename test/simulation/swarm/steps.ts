/** The edits and faults that a seed gives a swarm. Their choices depend on the seed and the spec alone, so both runs agree. */
import assert from "node:assert/strict";
import { seeded } from "../faults.ts";
import { cluster } from "../world.ts";
import { forwarding, logFile } from "./dockerd.ts";
import { damages, type SwarmWorld } from "./world.ts";

const namesIn = (world, group) =>
  world.state
    .all("machine")
    .flatMap((machine) => (machine.group === group && machine.life === "alive" ? [machine.name] : []))
    .sort();

/** A plan is refused while it cannot see a quorum, as just after a crash, and is stale if its losses have changed. */
async function insist(world, method, params, landed?) {
  for (let tries = 1; ; tries++) {
    try {
      return await world.change(method, params, landed);
    } catch (error) {
      if (!["refused", "needs-confirmation"].includes(error.code) || tries === 120) throw error;
      await world.clock.advance(1000);
    }
  }
}

async function edit(world, change) {
  const spec = structuredClone(world.state.cluster.spec);
  change(spec.nodeGroups);
  // A group that shrinks loses its ailing machines first, so both runs choose alike only if no agent is away just then.
  const { budget } = world.faults;
  const shrinks = Object.entries(spec.nodeGroups).some(([name, { count }]) => count < namesIn(world, name).length);
  if (shrinks) {
    world.faults.budget = 0;
    await world.clock.advance(60_000);
    await world.ready();
  }
  await insist(world, "Clusters.Apply", { spec });
  if (shrinks) world.faults.budget = budget;
}

function remove(world, machine, options) {
  const landed = () => world.state.get("machine", machine)?.life !== "alive";
  return insist(world, "Clusters.RemoveMachine", { cluster, machine, force: false, replace: true, ...options }, landed);
}

/** Waits until the machine is another node than the one that it was. */
function rejoined(world, machine, before) {
  return world.until(
    () => ![undefined, before].includes(world.daemonOn(machine).nodeId) && !world.swarm.nodes.has(before),
  );
}

/** Each kind gets `choose`, which picks by the step's own dice, and `victim`, a machine that the swarm can do without. */
const kinds = {
  workers: (world, { choose }) =>
    edit(world, ({ workers }) => Object.assign(workers, { count: choose([0, 1, 2, 3, 4]) })),
  managers: (world) => edit(world, ({ managers }) => Object.assign(managers, { count: 4 - managers.count })),
  group: (world) =>
    edit(world, (groups) =>
      groups.extra ? delete groups.extra : Object.assign(groups, { extra: { role: "worker" } }),
    ),
  labels: (world, { choose }) =>
    edit(world, ({ workers }) => Object.assign(workers, { labels: choose([{}, { tier: "web" }, { zone: "a" }]) })),
  flags: (world, { choose }) =>
    edit(world, (groups) => {
      groups[choose(["managers", "workers"])].config["docker-extra-args"] = `label=size=${choose([1, 2, 3])}`;
    }),

  async "bad flag"(world, { choose }) {
    const group = choose(["managers", "workers"]);
    const names = namesIn(world, group);
    if (names.length === 0) return;
    const spec = structuredClone(world.state.cluster.spec);
    for (const name of names) world.machines.get(name).system.systemd.badSettings.set("--no-such", "unknown flag");
    await edit(world, (groups) => Object.assign(groups[group].config, { "docker-extra-args": "no-such=1" }));
    const takesTasks = (name) => world.swarm.nodes.get(world.daemonOn(name).nodeId)?.Spec.Availability === "active";
    await world.until(({ state }) => state === "failed" && names.every(takesTasks));
    await insist(world, "Clusters.Apply", { spec });
  },

  async rotate(world) {
    const before = world.state.cluster.epoch;
    await world.call("Clusters.Rotate", { cluster }, () => world.state.cluster.epoch !== before);
  },

  async replace(world, { choose }) {
    await remove(world, choose([...namesIn(world, "managers"), ...namesIn(world, "workers")]));
  },

  async "remove a worker"(world, { choose }) {
    const machine = choose(namesIn(world, "workers"));
    if (machine) await remove(world, machine, { replace: false, force: choose([true, false]) });
  },

  async "force out"(world, { choose, victim }) {
    if (!victim) return;
    world.promises.excused = true;
    if (choose([true, false])) await world.call("Machines.Power", { cluster, machine: victim, on: false });
    await remove(world, victim, { force: true });
  },

  async reboot(world, { choose }) {
    world.promises.excused = true;
    const machine = world.machines.get(choose([...world.machines.keys()].sort()));
    machine.powerOff();
    await world.clock.advance(choose([1000, 40_000]));
    machine.powerOn();
    await world.clock.advance(10_000);
  },

  async damage(world, { choose, victim }) {
    if (!victim) return;
    const { nodeId, hasLog } = world.daemonOn(victim);
    const kind = choose(Object.keys(damages).filter((each) => hasLog || !each.endsWith("log")));
    world.swarm.nodes.get(nodeId).Spec.Labels["by-hand"] = victim;
    const isLive = ["emptied", "no log", "no settings"].includes(kind) && choose([true, false]);
    world.damage(victim, kind, isLive);
    // A manager that still runs may get its log back through a demotion and a promotion, as the same node.
    if (isLive && kind === "no log") await world.until(() => world.machines.get(victim).system.files.has(logFile));
    else await rejoined(world, victim, nodeId);
  },

  async "another swarm"(world, { victim }) {
    if (!victim) return;
    world.promises.excused = true;
    const daemon = world.daemonOn(victim);
    const { nodeId } = daemon;
    daemon.leave();
    daemon.found();
    await world.until(() => daemon.swarm === world.swarm && !world.swarm.nodes.has(nodeId));
  },

  async demotion(world, { choose }) {
    const managers = namesIn(world, "managers");
    const node = world.swarm.nodes.get(world.daemonOn(choose(managers)).nodeId);
    if (managers.length < 3) return;
    node.Spec.Role = "worker";
    await world.until(() => node.Spec.Role === "manager" && world.swarm.raft.size === 3);
  },

  async partition(world, { choose }) {
    const managers = namesIn(world, "managers");
    if (managers.length < 3) return;
    const name = choose(managers);
    const machine = choose(managers.filter((other) => other !== name));
    world.daemonOn(name).isCutOff = true;
    await world.clock.advance(choose([0, 5000, 30_000]));
    const removal = world.change("Clusters.RemoveMachine", { cluster, machine, force: true, replace: true });
    await assert.rejects(removal, /no quorum/, `${machine} was let go while ${name} was cut off`);
    // Neither of these may take a second manager away until the partition has healed.
    if (choose([true, false])) await remove(world, machine);
    else await edit(world, ({ managers }) => Object.assign(managers.config, { "docker-extra-args": "label=cut=off" }));
    await world.clock.advance(40_000);
    assert.ok(world.swarm.hasQuorum(), "the quorum was lost in a partition");
    world.daemonOn(name).isCutOff = false;
  },

  async "silent agent"(world, { choose }) {
    await edit(world, ({ workers }) => Object.assign(workers, { count: 3, autoRepair: true }));
    await world.ready();
    const machine = world.machines.get(choose(namesIn(world, "workers")));
    await world.clock.runUntil(() => machine.agent.alive, 10_000);
    machine.agent.held = true;
    machine.agent.kill();
    await world.clock.advance(150_000);
    assert.equal(world.machines.get(machine.name), machine, "a working node was repaired");
    machine.startAgent();
  },

  async address(world, { choose }) {
    const machine = choose(namesIn(world, "workers"));
    if (!machine) return;
    const { nodeId, advertised } = world.daemonOn(machine);
    await world.changeAddress(
      machine,
      advertised.replace(/\.(\d+)\.(\d+)$/, (_, net, host) => `.${Number(net) + 1}.${host}`),
    );
    await rejoined(world, machine, nodeId);
  },

  async firewall(world, { choose }) {
    const machine = choose([...world.machines.keys()].sort());
    world.flushFirewall(machine);
    const daemon = world.daemonOn(machine);
    await world.until(() => daemon.hasRules && daemon.machine.system.read(forwarding) === "1\n");
  },
};

export type Kind = keyof typeof kinds;

/** `script` fixes the kinds of step, on a swarm of three managers, and leaves their choices to the seed. */
export function stepsOf(seed: number, script?: readonly Kind[]) {
  const random = seeded(seed ^ 0x2545f491);
  const pick = (items, die = random()) => items[Math.floor(die * items.length)];
  const nodeGroups = {
    managers: { role: "control-plane", count: script ? 3 : pick([1, 3, 3]) },
    workers: { role: "worker", count: pick([1, 2, 3]) },
  };
  const first = {
    name: `up ${JSON.stringify(nodeGroups)}`,
    run: (world) => world.change("Clusters.Apply", { spec: { name: cluster, engine: "swarm", nodeGroups } }),
  };
  const names = script ?? Array.from({ length: pick([3, 4, 5]) }, () => pick(Object.keys(kinds)));
  const others = names.map((name) => {
    const dice = seeded(Math.floor(random() * 2 ** 30));
    const choose = (items) => pick(items, dice());
    const run = (world: SwarmWorld) => {
      const managers = namesIn(world, "managers");
      const victim = choose([...(managers.length >= 3 ? managers : []), ...namesIn(world, "workers")]);
      return kinds[name](world, { choose, victim });
    };
    return { name, run };
  });
  return [first, ...others];
}
