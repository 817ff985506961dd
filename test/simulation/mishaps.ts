/** What goes wrong with a Kubernetes cluster by itself, and what a user may try meanwhile. Each is a step, as an edit is. */
import assert from "node:assert/strict";
import { warningsIn } from "../../src/model/status/status.ts";
import { edit, edits, machinesIn, powerOff, removeMachine, resize } from "./steps.ts";
import { cluster } from "./world.ts";

/** Long enough for every unit to have had a pass that nothing prompted. */
const aPass = 35_000;

const harms = {
  data: (etcd, machine) => etcd.wipe(machine),
  "data, under a running member": (etcd, machine) => etcd.wipe(machine, { stop: false }),
  directory: (etcd, machine) => etcd.wipe(machine, { what: "directory" }),
  everything: (etcd, machine) => etcd.wipe(machine, { what: "everything" }),
  damage: (etcd, machine) => etcd.damage(machine),
};

async function withThree(world, group) {
  if (machinesIn(world, group).length < 3) await resize(world, group, 3);
  await world.ready();
  return machinesIn(world, group).map((name) => world.machines.get(name));
}

/** Returns what starts the agent again. */
function silence(machine) {
  machine.silenceAgent();
  return () => machine.resumeAgent();
}

const anyMachine = (world, choose) => world.machines.get(choose([...world.machines.keys()].sort()));

async function waitUntil(world, what, isSo) {
  const isReached = await world.clock.runUntil(() => world.violations.length > 0 || isSo(), 900_000);
  assert.deepEqual(world.violations, []);
  assert.ok(isReached, `never got there: ${what}`);
}

/** One member is cut off from the others while `meanwhile` is done to another. */
async function duringPartition(world, choose, meanwhile) {
  const members = await withThree(world, "control");
  const isolated = choose(members);
  world.etcd.partition(isolated);
  await meanwhile(choose(members.filter((member) => member !== isolated)));
  await world.clock.advance(choose([5000, 90_000]));
  world.etcd.heal();
}

/** Runs `step` with `autoRepair` on, which only machines that Keelson makes can have. */
async function withAutoRepair(world, step) {
  if (world.state.cluster.spec.provider.type === "ssh") return;
  const workers = await withThree(world, "workers");
  const turn = (autoRepair) => edit(world, ({ nodeGroups }) => Object.assign(nodeGroups.workers, { autoRepair }));
  await turn(true);
  await world.ready();
  await step(workers);
  await world.ready();
  await turn(false);
}

const isSpared = (world, name) => !!world.controller.agents.presenceOf(world.state.cluster.uuid, name).spared;

/** Gives a node something to lose, and returns the claim's name once it has data. */
export async function use(world, node) {
  const { pods, storage } = world.kubernetes;
  const serial = storage.claims.size;
  pods.addBare(`bare-${serial}`, node);
  pods.addScratch(`scratch-${serial}`, node);
  if (serial % 3 === 0) pods.addTolerant(`tolerant-${serial}`, node);
  const claim = storage.addClaim(`data-${serial}`, node);
  await waitUntil(world, `${claim} was not bound`, () => storage.holderOf(claim));
  await world.ready();
  return claim;
}

export const mishaps = {
  async "lose a member's data"(world, choose) {
    const { etcd } = world;
    const machine = choose(await withThree(world, "control"));
    const { ID } = etcd.memberOn(machine);
    const harm = choose(Object.values(harms));
    const wake = choose([true, false]) ? silence(machine) : undefined;
    if (choose([true, false, false])) etcd.partition(machine);
    harm(etcd, machine);
    await world.clock.advance(10_000);
    etcd.heal();
    wake?.();
    await waitUntil(
      world,
      "the member did not join afresh",
      () => etcd.serves(machine) && etcd.memberOn(machine).ID !== ID,
    );
  },

  "force out a member during a partition": (world, choose) =>
    duringPartition(world, choose, async ({ name: machine }) => {
      const removal = { cluster, machine, force: true, replace: true };
      const refusal = await world.change("Clusters.RemoveMachine", removal).catch((error) => error);
      await world.clock.advance(5000);
      assert.deepEqual(world.violations, []);
      assert.match(refusal.message, /no quorum/);
    }),

  "replace a member during a partition": (world, choose) =>
    duringPartition(world, choose, ({ name }) => removeMachine(world, name)),

  "roll during a partition": (world, choose) =>
    duringPartition(world, choose, () => edits[choose(["rotate", "upgrade", "config"])](world, choose)),

  "stop a working node's agent": (world, choose) =>
    withAutoRepair(world, async (workers) => {
      const machine = choose(workers);
      const wake = silence(machine);
      await waitUntil(world, "autoRepair did not decide", () => isSpared(world, machine.name));
      await world.clock.advance(aPass);
      wake();
    }),

  "kill a node": (world, choose) =>
    withAutoRepair(world, async (workers) => {
      const { name } = choose(workers);
      const { storage } = world.kubernetes;
      if (choose([true, false])) await use(world, name);
      const hasData = [...storage.claims.keys()].some((claim) => storage.holderOf(claim)?.name === name);
      await powerOff(world, name);
      await waitUntil(
        world,
        "autoRepair did not decide",
        () => !world.machines.has(name) || (hasData && isSpared(world, name)),
      );
      if (!hasData) return;
      await world.clock.advance(aPass + 60_000);
      await world.call("Machines.Power", { cluster, machine: name, on: true });
    }),

  async "flush a firewall"(world, choose) {
    const machine = anyMachine(world, choose);
    const { tables } = machine.network;
    const before = [...tables];
    machine.flushFirewall();
    // Each table is put back by the next pass of its own charm.
    await waitUntil(world, "the firewall was not put back", () => before.every((table) => tables.has(table)));
    // That pass has yet to record its event, and a write that came later would count against the silence.
    await world.clock.advance(5000);
  },

  async "drop a node's pod traffic"(world, choose) {
    const { network } = anyMachine(world, choose);
    network.dropsPods = true;
    await world.clock.advance(aPass);
    await world.until(({ state }) => state !== "ready", 120_000);
    network.dropsPods = false;
  },

  async "misspell a flag"(world, choose) {
    const [group, option] = choose([
      ["control", "api-extra-args"],
      ["control", "kubelet-extra-args"],
      ["workers", "kubelet-extra-args"],
    ]);
    if (machinesIn(world, group).length === 0) return;
    for (const machine of world.machines.values()) machine.crashOn("--misspelt");
    await edit(world, ({ nodeGroups }) => Object.assign(nodeGroups[group].config, { [option]: "misspelt=1" }));
    await world.until(({ state }) => state === "failed");
    const service = option === "api-extra-args" ? "kube-apiserver" : "kubelet";
    const allRun = () => machinesIn(world, group).every((name) => world.machines.get(name).runs(service));
    await waitUntil(world, `${service} did not go back to its last settings`, allRun);
    await edit(world, ({ nodeGroups }) => delete nodeGroups[group].config[option]);
  },

  /** A worker is followed. A control plane cannot be, and the user gives it its address back. */
  async "change an address"(world, choose) {
    const machine = anyMachine(world, choose);
    const { name, address: old } = machine;
    const address = old.startsWith("192.0.2.")
      ? old.replace("192.0.2.", "198.51.100.")
      : old.replace("198.51.100.", "192.0.2.");
    if (world.state.cluster.spec.provider.type !== "ssh") return;
    world.promises.excused = true;
    machine.changeAddress(address);
    if (!machine.isControlPlane)
      return waitUntil(world, "it was not followed", () => world.state.get("machine", name).node.address === address);
    await world.until(({ state }) => state === "failed");
    machine.changeAddress(old);
  },

  async "lose a volume's directory"(world, choose) {
    const { storage } = world.kubernetes;
    const claim = await use(world, anyMachine(world, choose).name);
    storage.wipe(claim);
    await waitUntil(world, `${claim} was not given as lost`, () => storage.phaseOf(claim) === "Lost");
    // The cluster stays ready all the while, so nothing else waits for the leader to report the loss.
    const warnsOfIt = (status) => warningsIn(status).some(({ message }) => message.includes(`${claim} is Lost`));
    await world.until(warnsOfIt, 600_000);
    await world.clock.advance(1000);
  },
};

/** The last thing to happen to a cluster: too many members lose their data. It must say so, and take no write. */
export async function loseTheQuorumsData(world, choose) {
  const members = machinesIn(world, "control").map((name) => world.machines.get(name));
  const harm = choose([harms.data, harms.directory, harms.everything, harms.damage]);
  world.promises.excused = true;
  for (const machine of members.slice(0, choose([2, 3]))) harm(world.etcd, machine);
  await world.clock.advance(aPass);
  const saysSo = ({ state, applications }) =>
    state === "failed" &&
    applications.some(({ units }) =>
      units.some(({ status, hint }) => status === "blocked" && /keelson restore/.test(hint)),
    );
  await world.until(saysSo, 600_000);
  assert.ok(!members.some((machine) => world.etcd.write(machine)), "an etcd that had lost its data took a write");
}
