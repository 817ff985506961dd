import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { checkWithEngine } from "../../engines/index.ts";
import { charmMetaSchema } from "../../model/charm-meta/charm-meta.ts";
import { applyCommit } from "../../model/commits/commit.ts";
import { createCluster } from "../../model/plan/plan.ts";
import { Draft, Snapshot } from "../../model/state/state.ts";
import { machineView } from "../../model/views/visibility.ts";
import { findRelease } from "../../releases/minors.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { deploy, editApplication, removeApplication, removeRelation } from "./applications.ts";
import { applySpec, scale } from "./edits.ts";

const side = (name, role, more) => ({ interface: name, role, ...more });
const metas = {
  db: { endpoints: { sql: side("sql", "provider"), admin: side("sql", "provider") } },
  web: { endpoints: { sql: side("sql", "requirer", { limit: 1 }) }, options: { port: { type: "int", default: 80 } } },
  probe: { subordinate: true, endpoints: { host: side("juju-info", "requirer", { scope: "container" }) } },
};
const spare = { pool: { endpoints: { sql: side("sql", "requirer") } } };
const charmOf = (name) => ({
  blob: { sha256: name, size: 1 },
  meta: charmMetaSchema.parse({ kind: "juju", name, options: {}, actions: {}, ...(metas[name] ?? spare[name]) }),
});

let state;
function edit(change) {
  const draft = new Draft(state, 0);
  change(draft);
  // Machines come up, and units leave, at once.
  for (const { name } of draft.all("machine")) draft.update("machine", name, { node: { name, address: "192.0.2.1" } });
  const leaving = () => draft.all("unit").find(({ life }) => life === "dying");
  for (let unit = leaving(); unit; unit = leaving())
    applyCommit(draft, unit.machine, { unit: unit.name, status: { kind: "terminated", message: "" } });
  const writes = draft.writes();
  state.apply(writes);
  return writes;
}
const add = (name, entry = {}, charm = name) =>
  edit((draft) =>
    deploy(draft, { applications: { [name]: { charm, ...entry } }, relations: [] }, { [name]: charmOf(charm) }),
  );
const relate = (...pair) => edit((draft) => deploy(draft, { applications: {}, relations: [pair] }, {}));
const say = (unit, commit) => edit((draft) => applyCommit(draft, draft.get("unit", unit).machine, { unit, ...commit }));
const viewOf = (unit) => machineView(state, state.get("unit", unit).machine).units[unit];

function reset() {
  state = new Snapshot();
  const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: 2 } };
  const spec = parseSpec({ name: "test", version: "1.34.3", nodeGroups }, checkWithEngine);
  edit((draft) => [createCluster(draft, "uuid", spec, findRelease("1.34").upstream), applySpec(draft, spec, "file")]);
  for (const name of Object.keys(metas)) add(name);
}
beforeEach(reset);

test.each([
  [() => relate("web", "db"), "match in several ways", "db:sql web:sql; db:admin web:sql"],
  [() => relate("web", "control"), "do not match", "db:sql web:sql"],
  [() => relate("web:sq", "db"), 'web has no endpoint "sq"', "sql"],
  [() => [relate("web", "db:sql"), relate("web", "db:admin")], "takes 1 at most", ""],
  [() => add("web", { options: { port: "eighty" } }), "port must be a whole number", ""],
  [() => add("web", { options: { prot: "1" } }), 'no option "prot"', "port"],
  [() => add("web", { scale: 3 }), "workers has 2", ""],
  [() => add("web", {}, "db"), "not a version of that charm", ""],
  [() => add("etcd", {}, "db"), "built-in application", ""],
  [() => add("probe", { to: "workers" }), "is a subordinate", ""],
  [() => edit((draft) => removeApplication(draft, "workers", true)), "part of the cluster itself", ""],
])("refusal %#", (attempt, message, hint) => {
  expect(attempt).toThrow(
    expect.objectContaining({ message: expect.stringContaining(message), hint: expect.stringContaining(hint) }),
  );
});

test("where several pairs could match, the one that is related is removed", () => {
  const unrelate = () => edit((draft) => removeRelation(draft, "web", "db"));
  relate("web", "db:admin");
  unrelate();
  expect(state.relationsOf("web")).toEqual([]);
  expect(unrelate).toThrow("web and db are not related");
  add("pool", {}, "pool");
  relate("pool", "db:sql");
  relate("pool", "db:admin");
  expect(() => edit((draft) => removeRelation(draft, "db", "pool"))).toThrow("related in several ways");
});

test("a subordinate has a unit for each principal, meets only that one, and leaves with the relation", () => {
  relate("probe", "web");
  relate("db", "probe");
  const met = state
    .unitsOf("probe")
    .map(({ name }) => Object.values(viewOf(name).relations).flatMap(({ goal }) => Object.keys(goal)));
  expect(met).toEqual([["web/0"], ["web/1"], ["db/0"], ["db/1"]]);
  edit((draft) => removeRelation(draft, "web", "probe"));
  expect(state.unitsOf("probe").map(({ principal }) => principal)).toEqual(["db/0", "db/1"]);
});

test("a secret is read only by whom it was granted to, while the relation lasts, and written only by its owner", () => {
  relate("web", "db:sql");
  const [relation] = Object.keys(viewOf("db/0").relations);
  const secret = {
    owner: "db",
    label: "mine",
    revision: 1,
    contents: { 1: { key: "value" } },
    grants: { "web/1": relation, workers: relation },
  };
  const secrets = [{ id: "s", secret }];
  expect(() => say("db/1", { term: 1, secrets })).toThrow("does not lead");
  say("db/0", { term: 1, secrets });
  expect(["db/1", "web/0", "web/1", "workers/0"].map((unit) => !!viewOf(unit).secrets)).toEqual([
    true,
    false,
    true,
    false,
  ]);
  expect(viewOf("web/1").secrets.s.label).toBeUndefined();
  for (const write of [{ id: "s" }, { id: "s", secret: { ...secret, owner: "web/1" } }])
    expect(() => say("web/1", { secrets: [write] })).toThrow("permission denied");
  edit((draft) => removeRelation(draft, "web", "db:sql"));
  expect(viewOf("web/1").secrets).toBeUndefined();
  edit((draft) => removeApplication(draft, "db", false));
  expect([state.all("secret"), state.get("charm", "db")]).toEqual([[], undefined]);
});

const bulky = (id, owner, grants = {}) => ({
  id,
  secret: { owner, revision: 1, contents: { 1: { text: "é".repeat(500_000) } }, grants },
});
const four = (owner, grants) => [1, 2, 3, 4].map((number) => bulky(`${owner}-${number}`, owner, grants));

test("a worker's secrets never reach the control plane's view", () => {
  const { id } = state.relationsOf("workers").find(({ ends }) => ends.some((end) => end.application === "control"));
  const before = machineView(state, "control-0");
  say("workers/0", { secrets: four("workers/0", { control: id, "control/0": id }) });
  expect(machineView(state, "control-0")).toEqual(before);
});

test("a worker that leads its group can put little into the control plane's view", () => {
  const { id } = state.relationsOf("workers").find(({ ends }) => ends.some((end) => end.application === "control"));
  const publish = (unit, relation) =>
    say(unit, { term: 1, relations: { [relation]: { application: { text: "é".repeat(200_000) } } } });
  expect(() => publish("workers/0", id)).toThrow("workers may keep at most 262144 bytes");
  publish("control/0", id);
  relate("web", "db:sql");
  publish("db/0", Object.keys(viewOf("db/0").relations)[0]);
});

test("each owner's secrets have a budget in bytes, and those that an application grants share another", () => {
  relate("web", "db:sql");
  const grants = { web: Object.keys(viewOf("db/0").relations)[0] };
  say("db/0", { secrets: four("db/0", grants) });
  expect(() => say("db/0", { secrets: [bulky("more", "db/0")] })).toThrow("the secrets of db/0 may hold at most 4 MiB");
  say("db/1", { secrets: four("db/1", grants) });
  expect(() => say("db/0", { term: 1, secrets: [bulky("more", "db", grants)] })).toThrow(
    "grant may hold at most 8 MiB",
  );
  say("db/0", { term: 1, secrets: [bulky("more", "db")] });
});

test("an owner that is over its budget already can still remove secrets", () => {
  edit((draft) => {
    for (let number = 0; number < 8; number++) draft.put("secret", `old-${number}`, bulky("", "db/0").secret);
  });
  say("db/0", { secrets: [{ id: "old-0" }] });
  expect(state.all("secret")).toHaveLength(7);
});

test("after any edits an application has its scale on its group, and planning again writes nothing", () => {
  const step = fc.record({
    count: fc.integer({ min: 1, max: 4 }),
    units: fc.nat(4),
    to: fc.constantFrom("control", "workers"),
  });
  const property = fc.property(fc.array(step, { maxLength: 4 }), (steps) => {
    reset();
    for (const { count, units, to } of steps) {
      edit((draft) => scale(draft, "workers", count));
      const wanted = Math.min(units, to === "control" ? 1 : count);
      edit((draft) => editApplication(draft, "web", (entry) => ({ ...entry, to, scale: wanted })));
      const places = state
        .unitsOf("web")
        .filter(({ life }) => life === "alive")
        .map(({ machine }) => machine);
      expect(new Set(places.filter((machine) => machine.startsWith(to))).size).toBe(wanted);
      expect(places).toHaveLength(wanted);
      expect(edit((draft) => applySpec(draft, draft.cluster.spec, "command"))).toEqual([]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});
