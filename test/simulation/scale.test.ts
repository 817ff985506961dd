/** What a change costs in a large cluster, counted in entities read and not in time. */
import { expect, test, vi } from "vitest";
import { applySpecAndVersions } from "../../src/controller/edits/versions.ts";
import { checkWithEngine } from "../../src/engines/index.ts";
import { applyCommit } from "../../src/model/commits/commit.ts";
import { electLeaders } from "../../src/model/plan/lifecycle.ts";
import { createCluster } from "../../src/model/plan/plan.ts";
import { Draft, Snapshot } from "../../src/model/state/state.ts";
import { machineView } from "../../src/model/views/visibility.ts";
import { findRelease } from "../../src/releases/minors.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { World } from "./world.ts";

function specOf(counts, podCidr = "10.128.0.0/11") {
  const groups = counts.map((count, index) => [`workers${index || ""}`, { role: "worker", count }]);
  const nodeGroups = { control: { role: "control-plane", count: 3 }, ...Object.fromEntries(groups) };
  return parseSpec({ name: "big", nodeGroups, network: { podCidr } }, checkWithEngine);
}

const active = { kind: "active", message: "" };

/** A cluster whose units have all joined and are well. */
function settled(workers) {
  const state = new Snapshot();
  const edit = (change) => {
    const draft = new Draft(state, 0);
    change(draft);
    state.apply(draft.writes());
  };
  const commit = (unit, fields) =>
    edit((draft) => applyCommit(draft, state.get("unit", unit).machine, { unit, status: active, ...fields }));
  const spec = specOf([workers]);
  edit((draft) => createCluster(draft, "uuid", { ...spec, version: "1.34.3" }, findRelease("1.34").upstream));
  edit((draft) => applySpecAndVersions(draft, spec, "file", { source: "upstream" }));
  edit((draft) => {
    for (const { name, number } of draft.all("machine"))
      draft.update("machine", name, { node: { name, address: `192.0.2.${number}` } });
  });
  for (const { name } of state.all("unit")) commit(name, { relations: {}, healthy: true });
  return { state, edit, commit };
}

function entitiesRead(state, task) {
  const spies = ["get", "all", "entries", "lookUp"].map((method) => vi.spyOn(state, method));
  task();
  const results = spies.flatMap((spy) => spy.mock.results.map(({ value }) => value));
  for (const spy of spies) spy.mockRestore();
  return results.reduce((sum, value) => sum + (Array.isArray(value) ? value.length : 1), 0);
}

test("a worker's view, a new machine's election, and a commit in a roll read no more of a large cluster than of a small one", () => {
  const costs = [10, 200].map((workers) => {
    const { state, edit, commit } = settled(workers);
    const wait = (unit) => commit(unit, { status: { kind: "waiting", message: "its turn" }, wantsPermit: true });
    wait("workers/0");
    return [
      () => machineView(state, "workers-5"),
      () => edit(electLeaders),
      () => wait("workers/1"),
      () => commit("workers/0", { status: { kind: "maintenance", message: "restarting" }, wantsPermit: true }),
    ].map((task) => entitiesRead(state, task));
  });
  expect(costs[1]).toEqual(costs[0]);
});

test("what has not changed in the control plane's view stays the same object", () => {
  const { state, commit } = settled(10);
  const { id } = state.all("relation").find((relation) => relation.interface === "kube-control");
  const look = () => machineView(state, "control-0").units["control/0"].relations[id];
  const before = look();
  commit("workers/3", { relations: { [id]: { unit: { gpu: "True" } } } });
  const after = look();
  expect(after.goal).toBe(before.goal);
  expect(Object.keys(after.members).filter((name) => after.members[name] !== before.members[name])).toEqual([
    "workers/3",
  ]);
});

test("a cluster file can describe 5,000 workers if its pod range has room, and no more", () => {
  expect(specOf([5000]).nodeGroups.workers.count).toBe(5000);
  expect(() => specOf([5000], "10.128.0.0/12")).toThrow("has 4096 subnets of /24, and 5003 nodes need one each");
  expect(() => specOf([5000, 1])).toThrow("5001 workers in all, and a cluster may have 5000");
});

test("a settled cluster's machines are summarized once, and again as soon as the agents are asked to check", async () => {
  const world = new World();
  await world.up({ nodeGroups: { control: { role: "control-plane" } } });
  await world.clock.advance(60_000);
  const { statuses, agents } = world.controller;
  const { machines } = statuses.look(world.state);
  await world.clock.advance(60_000);
  expect(statuses.look(world.state).machines).toBe(machines);
  agents.recheck(world.state.cluster.uuid);
  expect(statuses.look(world.state).state).toBe("converging");
  await world.ready();
  world.close();
});
