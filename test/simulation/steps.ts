/**
 * The edits that a user makes to a Kubernetes cluster. Each takes the world and a way to choose among items. What it
 * chooses depends on the seed and the spec alone, so a calm run and a stormy one do the same.
 */

import { ailingIn } from "../../src/model/plan/situation.ts";
import { releases } from "../../src/releases/releases.ts";
import { cluster } from "./world.ts";

export const versions = releases.slice(-3).map(({ minor }) => minor);

export const machinesIn = ({ state }, group) =>
  state
    .all("machine")
    .filter((machine) => machine.group === group && machine.life === "alive")
    .map(({ name }) => name)
    .sort();

/** For a step that needs the crashes to pause, because a crash would rightly change what it does. */
export async function inCalm(world, step) {
  const { budget } = world.faults;
  world.faults.budget = 0;
  const isWhole = async () => {
    const surveys = await world.clock.settle(world.controller.surveyor.survey(world.state));
    return ailingIn(world.state, surveys).size === 0;
  };
  for (let tries = 0; !(world.controllerProcess.alive && (await isWhole())) && tries < 100; tries++)
    await world.clock.advance(2000);
  await step();
  world.faults.budget = budget;
}

export async function edit(world, change) {
  const spec = structuredClone(world.state.cluster.spec);
  change(spec);
  await world.change("Clusters.Apply", { spec });
}

/** A group of SSH hosts is resized by its list. */
export function sized(group, name, count) {
  if (!group.hosts) return Object.assign(group, { count });
  const free = Array.from({ length: 5 }, (_, index) => `${name}${index}`).filter((host) => !group.hosts.includes(host));
  return Object.assign(group, { count, hosts: [...group.hosts, ...free].slice(0, count) });
}

/** A group that shrinks loses a machine whose agent has just crashed before one that works. */
export function resize(world, name, count) {
  const step = () =>
    edit(world, (spec) => {
      sized(spec.nodeGroups[name], name, count);
      for (const application of Object.values(spec.applications ?? {}))
        if (application.to === name && application.scale > count) application.scale = count;
    });
  return count < world.state.cluster.spec.nodeGroups[name].count ? inCalm(world, step) : step();
}

export async function powerOff(world, machine) {
  world.promises.excused = true;
  await world.call("Machines.Power", { cluster, machine, on: false });
  await world.until(({ machines }) => machines.some(({ name, state }) => name === machine && state === "stopped"));
}

/** A forced removal is refused while it cannot see a quorum, as just after a crash, so the user tries again. */
export async function removeMachine(world, machine, { force = false, replace = true } = {}) {
  const landed = () => ["dead", undefined, !force && "dying"].includes(world.state.get("machine", machine)?.life);
  for (let tries = 1; !landed(); tries++) {
    await world.change("Clusters.RemoveMachine", { cluster, machine, force, replace }, landed).catch((error) => {
      if (!["refused", "not-found"].includes(error.code) || tries === 200) throw error;
      return world.clock.advance(1000);
    });
  }
}

/** Nothing, where the rest of the control plane could not do without the machine. */
function victim(world, choose, needsPeers) {
  const group = choose(["control", "workers"]);
  const names = machinesIn(world, group);
  return group === "control" && needsPeers && names.length < 3 ? undefined : choose(names);
}

const isOnHosts = ({ state }) => state.cluster.spec.provider.type === "ssh";

export const edits = {
  workers: (world, choose) => resize(world, "workers", choose(isOnHosts(world) ? [1, 2, 3, 4] : [0, 1, 2, 3, 4])),
  control: (world) => resize(world, "control", 4 - machinesIn(world, "control").length),
  group: (world) =>
    edit(world, ({ nodeGroups }) => {
      if (nodeGroups.extra) delete nodeGroups.extra;
      else
        nodeGroups.extra = { role: "worker", config: { gpu: "true" }, ...(isOnHosts(world) && { hosts: ["extra"] }) };
    }),
  marks: (world, choose) =>
    edit(world, ({ nodeGroups: { workers } }) => {
      workers.labels = choose([{}, { tier: "web" }, { tier: "db", zone: "a" }]);
      workers.taints = choose([[], ["dedicated=web:NoSchedule"]]);
    }),
  config: (world, choose) =>
    edit(world, ({ nodeGroups }) => {
      nodeGroups[choose(["control", "workers"])].config["max-pods"] = choose(["50", "60", "70"]);
    }),
  network: (world, choose) =>
    edit(world, (spec) => {
      spec.network = choose([{ cni: "bridge" }, { cni: "vxlan" }, { cni: ["bridge", "vxlan"], defaultCni: "vxlan" }]);
    }),
  upgrade: (world) =>
    edit(world, (spec) => {
      spec.version = versions[versions.indexOf(spec.version.slice(0, 4)) + 1] ?? spec.version;
    }),

  async rotate(world) {
    const { epoch } = world.state.cluster;
    await world.call("Clusters.Rotate", { cluster }, () => world.state.cluster.epoch > epoch);
  },

  async replace(world, choose) {
    const machine = victim(world, choose, isOnHosts(world));
    if (machine) await removeMachine(world, machine);
  },

  async "replace by force"(world, choose) {
    const machine = victim(world, choose, true);
    if (!machine) return;
    world.promises.excused = true;
    if (choose([true, false])) await powerOff(world, machine);
    await removeMachine(world, machine, { force: true });
  },

  async "force a removal that is under way"(world, choose) {
    const machine = victim(world, choose, true);
    if (!machine) return;
    await removeMachine(world, machine);
    await world.clock.advance(choose([100, 1500, 4000]));
    world.promises.excused = true;
    await removeMachine(world, machine, { force: true });
  },

  async "remove a worker"(world, choose) {
    const names = machinesIn(world, "workers");
    const scales = Object.values(world.state.cluster.spec.applications ?? {}).map(({ scale = 0 }) => scale);
    if (names.length <= Math.max(1, ...scales)) return;
    const force = choose([true, false]);
    world.promises.excused = force;
    await removeMachine(world, choose(names), { force, replace: false });
  },
};
