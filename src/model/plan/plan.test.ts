import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { configure, scale } from "../../controller/edits/edits.ts";
import { removeMachine } from "../../controller/edits/removals.ts";
import { applySpecAndVersions } from "../../controller/edits/versions.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { findRelease } from "../../releases/minors.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { applyCommit } from "../commits/commit.ts";
import { invalidationOf } from "../commits/invalidation.ts";
import { Draft, Snapshot } from "../state/state.ts";
import { machineView } from "../views/visibility.ts";
import { eraseMachine, machinesOf, settle } from "./lifecycle.ts";
import { confirmationsOf, createCluster } from "./plan.ts";

const specOf = ({ control = 1, groups = { workers: { count: 2 } }, ...more } = {}) =>
  parseSpec(
    {
      name: "demo",
      nodeGroups: {
        control: { role: "control-plane", count: control },
        ...Object.fromEntries(Object.entries(groups).map(([name, group]) => [name, { role: "worker", ...group }])),
      },
      ...more,
    },
    checkWithEngine,
  );

/** A store with no database, whose machines are made and destroyed at once. */
class Model {
  state = new Snapshot();
  lastWrites = [];

  constructor(spec = specOf()) {
    this.edit((draft) => createCluster(draft, "uuid", { ...spec, version: "1.34.3" }, findRelease("1.34").upstream));
    this.up(spec);
  }

  edit(change) {
    const draft = new Draft(this.state, 0);
    const result = change(draft);
    this.lastWrites = draft.writes();
    this.state.apply(this.lastWrites);
    return result;
  }

  up(spec) {
    const changes = this.edit((draft) => applySpecAndVersions(draft, spec, "file", { source: "upstream" }));
    const writes = this.lastWrites;
    this.edit((draft) => {
      for (const { name, number } of draft.all("machine"))
        draft.update("machine", name, { node: { name, address: `192.0.2.${number}` } });
      settle(draft);
    });
    this.lastWrites = writes;
    return changes;
  }

  commit(unit, commit) {
    this.edit((draft) => applyCommit(draft, this.state.get("unit", unit).machine, { unit, ...commit }));
  }

  finishRemovals() {
    for (
      let leaving = this.state.all("unit").find(({ life }) => life === "dying");
      leaving;
      leaving = this.state.all("unit").find(({ life }) => life === "dying")
    ) {
      this.commit(leaving.name, { status: { kind: "terminated", message: "" } });
    }
    for (const { name, life } of this.state.all("machine"))
      if (life === "dead") this.edit((draft) => eraseMachine(draft, name));
  }

  view(unit) {
    return machineView(this.state, this.state.get("unit", unit).machine).units[unit];
  }

  get kubeControl() {
    return this.state.all("relation").find((relation) => relation.interface === "kube-control").id;
  }
}

describe("plans", () => {
  test("after any chain of files the cluster matches the last, no number is reused, and planning again writes nothing", () => {
    const group = fc.record({ count: fc.nat(4) });
    const spec = fc.record({
      control: fc.constantFrom(1, 3, 5),
      groups: fc.record({ a: group, b: group }, { requiredKeys: [] }),
      network: fc.record({ cni: fc.constantFrom("bridge", "vxlan", ["vxlan", "bridge"]) }),
    });
    const property = fc.property(fc.array(spec, { minLength: 1, maxLength: 6 }), (chain) => {
      const model = new Model();
      const used = new Set(model.state.all("machine").map(({ name }) => name));
      for (const wanted of chain.map(specOf)) {
        const before = model.state.all("machine").map(({ name }) => name);
        const changes = model.up(wanted);
        model.finishRemovals();
        for (const { kind, action, name } of changes) {
          if (kind === "machine" && action === "add") expect(used.size).toBeLessThan(used.add(name).size);
        }
        const gone = before.filter((name) => !model.state.get("machine", name));
        expect(
          confirmationsOf(changes)
            .filter((text) => text.includes("machine"))
            .sort(),
        ).toEqual(gone.map((name) => `remove machine ${name}`).sort());
        for (const [name, { count }] of Object.entries(wanted.nodeGroups))
          expect(machinesOf(model.state, name)).toHaveLength(count);
        for (const { name, group } of model.state.all("machine")) {
          const expected = [
            group,
            "containerd",
            ...[wanted.network.cni].flat(),
            ...(group === "control" ? ["etcd", "coredns"] : []),
          ];
          expect(
            model.state
              .unitsOn(name)
              .map(({ application }) => application)
              .sort(),
          ).toEqual(expected.sort());
        }
        expect([model.up(wanted), model.lastWrites]).toEqual([[], []]);
      }
    });
    fc.assert(property, { seed: 3, numRuns: 60 });
  });

  test.each([
    [{ network: { podCidr: "10.1.0.0/16" } }, "network.podCidr cannot change"],
    [{ network: { cni: "none" } }, "network.cni cannot change"],
    [{ provider: { egress: false } }, "provider.egress cannot change"],
    [{ nodeGroups: { other: { role: "master" } } }, "cannot be renamed"],
  ])("%j is refused on a running cluster", (change, message) => {
    expect(() => new Model().up(specOf(change))).toThrow(message);
  });

  test("undoing a command's edit needs confirming, and an ordinary edit does not", () => {
    const model = new Model();
    model.edit((draft) => configure(draft, "workers", new Map([["gpu", "true"]])));
    const changes = model.up(specOf({ groups: { workers: { count: 2, labels: { a: "b" } } } }));
    expect(confirmationsOf(changes)).toEqual(['remove setting nodeGroups.workers.config.gpu ("true")']);
    expect(changes).toHaveLength(2);
  });

  test("commands are checked as files are", () => {
    const model = new Model();
    const refusal = (change) => expect(() => model.edit(change));
    refusal((draft) => scale(draft, "control", 2)).toThrow("odd count");
    refusal((draft) => scale(draft, "constructor", 2)).toThrow("not found");
    refusal((draft) => configure(draft, "workers", new Map([["labels", "bad!=x"]]))).toThrow(
      '"bad!" is not a valid key',
    );
    refusal((draft) => configure(draft, "workers", new Map([["version", "1.30.0"]]))).toThrow(
      "follows from the cluster file",
    );
    refusal((draft) => removeMachine(draft, { machine: "workers-7", force: true, replace: false })).toThrow(
      "not found",
    );
    refusal((draft) => removeMachine(draft, { machine: "control-0", force: false, replace: false })).toThrow(
      "must be odd",
    );
  });
});

describe("relation data", () => {
  const joined = () => {
    const model = new Model(
      specOf({ control: 3, groups: { workers: { count: 2, labels: { a: "b" }, config: { gpu: "true" } } } }),
    );
    for (const { name } of model.state.all("unit")) model.commit(name, { relations: {} });
    return [model, model.kubeControl];
  };

  test("addressed data reaches its reader and the leader, and wakes no other worker", () => {
    const [model, id] = joined();
    model.commit("control/0", { term: 1, relations: { [id]: { addressed: { "workers/0": { token: "secret" } } } } });
    const readers = model.state
      .all("machine")
      .filter(({ name }) => JSON.stringify(machineView(model.state, name)).includes("secret"));
    expect(readers.map(({ name }) => name)).toEqual(["control-0", "workers-0"]);
    expect(invalidationOf(model.state, model.lastWrites[0])).not.toContain("workers-1");
  });

  test("a worker does not see its siblings, and the control plane sees only the options that are shared", () => {
    const [model, id] = joined();
    expect(JSON.stringify(model.view("workers/0"))).not.toContain("workers/1");
    expect(model.view("control/1").relations[id].config).toEqual({ labels: "a=b", taints: "", "max-unavailable": 1 });
  });

  test("a unit cannot choose its address, write to another's relation, or write for its application unless it leads", () => {
    const [model, id] = joined();
    model.commit("workers/0", { relations: { [id]: { unit: { "private-address": "203.0.113.1" } } } });
    expect(model.view("control/0").relations[id].members["workers/0"].data).toEqual({ "private-address": "192.0.2.3" });
    expect(() => model.commit("workers/0", { relations: { 1: { unit: { a: "b" } } } })).toThrow("permission denied");
    expect(() => model.commit("control/1", { term: 1, relations: { [id]: { application: { a: "b" } } } })).toThrow(
      "does not lead",
    );
  });

  test("an old leader that comes back is refused, and what it addressed is kept", () => {
    const [model, id] = joined();
    const write = (token) => ({ [id]: { addressed: { "workers/0": { token } } } });
    model.commit("control/0", { term: 1, relations: write("first") });
    for (const lostAt of [1, undefined])
      model.edit((draft) => draft.update("machine", "control-0", { lostAt }) && settle(draft));
    expect(model.view("control/1")).toMatchObject({
      term: 2,
      relations: { [id]: { sent: { "workers/0": { token: "first" } } } },
    });
    expect(() => model.commit("control/0", { term: 1, relations: write("stale") })).toThrow("does not lead");
  });

  test("goal state lists a unit before it joins, and a departure stays until it is acknowledged", () => {
    const [model, id] = joined();
    model.edit((draft) => removeMachine(draft, { machine: "workers-1", force: true, replace: true }));
    model.finishRemovals();
    const seen = () => model.view("control/0").relations[id];
    expect([Object.keys(seen().goal), Object.keys(seen().members)]).toEqual([
      ["workers/0", "workers/2"],
      ["workers/0"],
    ]);
    expect(seen().departed).toEqual({ "workers/1": { nodeName: "workers-1" } });
    model.commit("control/0", { term: 1, relations: { [id]: { acknowledged: ["workers/1"] } } });
    expect(seen().departed).toEqual({});
  });
});

describe("permits", () => {
  const active = { status: { kind: "active", message: "" }, healthy: true, wantsPermit: false };
  const wanting = { status: { kind: "waiting", message: "" }, wantsPermit: true };
  const healthy = (workers) => {
    const model = new Model(specOf({ groups: { workers } }));
    for (const { name } of model.state.all("unit")) model.commit(name, active);
    return model;
  };
  const holders = (model) =>
    model.state
      .entries("permit")
      .map(([machine]) => machine)
      .sort();

  test("they are granted within the limit, and passed on when a unit is healthy again", () => {
    const model = healthy({ count: 5, maxUnavailable: "50%" });
    for (const { name } of model.state.unitsOf("workers")) model.commit(name, wanting);
    expect(holders(model)).toEqual(["workers-0", "workers-1"]);
    model.commit("workers/0", active);
    expect(holders(model)).toEqual(["workers-1", "workers-2"]);
  });

  test("an unhealthy machine counts against the limit, and waits for nobody itself", () => {
    const model = healthy({ count: 3 });
    for (const name of ["workers/1", "workers/2"])
      model.commit(name, { status: { kind: "error", message: "" }, healthy: false });
    for (const name of ["workers/0", "workers/2"]) model.commit(name, wanting);
    expect(holders(model)).toEqual(["workers-2"]);
  });

  test("a forced removal frees the permit", () => {
    const model = healthy({ count: 2 });
    for (const name of ["workers/0", "workers/1"]) model.commit(name, wanting);
    model.edit((draft) => removeMachine(draft, { machine: "workers-0", force: true, replace: false }));
    model.finishRemovals();
    expect(holders(model)).toEqual(["workers-1"]);
  });
});
