import fc from "fast-check";
import { beforeEach, expect, test } from "vitest";
import { stringify } from "yaml";
import { checkWithEngine } from "../../engines/index.ts";
import { accessNeeded, layoutOf } from "../../model/access/access.ts";
import { readJujuMeta } from "../../model/charm-meta/juju-metadata.ts";
import { applyCommit } from "../../model/commits/commit.ts";
import { review } from "../../model/plan/confirmations.ts";
import { createCluster } from "../../model/plan/plan.ts";
import { planStores, removeStore } from "../../model/plan/store-changes.ts";
import { Draft, Snapshot } from "../../model/state/state.ts";
import { filesIn } from "../../model/views/resources.ts";
import { allStores } from "../../model/views/stores.ts";
import { machineView } from "../../model/views/visibility.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { namesUsedBy } from "../../store/blob-table.ts";
import { attachResource, deploy, removeApplication, removeRelation } from "./applications.ts";
import { applySpec, scale } from "./edits.ts";
import { adoptResources } from "./resources.ts";

const data = { type: "filesystem", location: "/srv/data/", "minimum-size": "1G" };
const logs = { type: "filesystem", location: "/srv/logs", multiple: { range: "0-2" } };
const db = { name: "db", storage: { data, logs }, resources: { code: { filename: "code.tgz" } } };
const host = { interface: "juju-info", scope: "container" };
const probe = { name: "probe", subordinate: true, requires: { host }, storage: { spool: { type: "filesystem" } } };

function charmOf(metadata) {
  const text = stringify(metadata);
  return { blob: { sha256: text, size: 1 }, meta: readJujuMeta(new Map([["metadata.yaml", text]])) };
}

let state;

/** Runs an edit as the controller does. Machines come up at once, and units leave as soon as it is committed. */
function edit(change) {
  const draft = new Draft(state, 0);
  const edits = change(draft) ?? [];
  const changes = [...edits, ...planStores(draft), ...(state.exists ? review(draft, edits, new Map()) : [])];
  for (const { name } of draft.all("machine")) draft.update("machine", name, { node: { name, address: "192.0.2.1" } });
  const leaving = () => draft.all("unit").find(({ life }) => life === "dying");
  for (let unit = leaving(); unit; unit = leaving())
    applyCommit(draft, unit.machine, { unit: unit.name, status: { kind: "terminated", message: "" } });
  state.apply(draft.writes());
  return changes;
}

function add(metadata, entry = {}, name = metadata.name, relations = []) {
  const applications = { [name]: { charm: "./charm", ...entry } };
  return edit((draft) => deploy(draft, { applications, relations }, { [name]: charmOf(metadata) }));
}
const say = (unit, stores) => edit((draft) => applyCommit(draft, draft.get("unit", unit).machine, { unit, stores }));
const volumesIn = (changes) => changes.filter(({ kind }) => kind === "volume").map(({ name }) => name);
const stores = () => allStores(state).map(({ store }) => store);
const attach = (sha256) => edit((draft) => attachResource(draft, "db", "code", "/code", { sha256, size: 0 }));

function reset() {
  state = new Snapshot();
  const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: 2 } };
  const spec = parseSpec({ name: "test", engine: "swarm", nodeGroups }, checkWithEngine);
  edit((draft) => [createCluster(draft, "uuid", spec), ...applySpec(draft, spec, "file")]);
  add(db, { scale: 1 });
}
beforeEach(reset);

const withStorage = (storage, name = "db") => ({ name, storage });

test.each([
  [() => add(db, { storage: { dat: "1" } }), 'db has no storage "dat"'],
  [() => add(db, { storage: { data: "2" } }), "exactly 1 of the storage data, and not 2"],
  [() => add(db, { storage: { logs: "3" } }), "from 0 to 2"],
  [() => add(db, { storage: { data: "100M" } }), "needs at least 1024M"],
  [() => add(db, { storage: { data: "ebs,10G" } }), 'no pool "ebs"'],
  [() => add(db, { storage: { data: "1,2" } }), "gives its count twice"],
  [() => add(db, { storage: { data: "1.5" } }), "is not a count"],
  [() => add(withStorage({ a: { type: "block" } }, "other")), "block storage (a)"],
  [() => add(withStorage({ a: { shared: true } }, "other")), "shared storage (a)"],
  [() => add(withStorage({ a: { location: "/var/lib/keelson/a" } }, "other")), "storage at"],
  [() => add(withStorage({ a: { location: "/srv/../etc" } }, "other")), "storage at"],
  [() => add(withStorage({ a: { location: "srv" } }, "other")), "storage at"],
  [() => add(withStorage({ a: { multiple: { range: "some" } } }, "other")), "storage.a.multiple.range: must be like"],
  [() => add(withStorage({ a: { location: "/srv" } }, "other")), "other/0's a at /srv would overlap db/0's data"],
  [() => add(withStorage({ logs })), "has no such filesystem storage"],
  [() => add(withStorage({ data: { location: "/srv/new" } })), "would move it from /srv/data"],
  [() => add(withStorage({ data: { ...data, "read-only": true } })), "whether it is read-only"],
  [() => say("db/0", { totals: { logs: 3 } }), "from 0 to 2"],
  [() => edit((draft) => removeStore(draft, "data/0")), "one of the stores that db/0 is to have"],
  [() => add(db, { resources: { cod: "/a" } }), 'db has no resource "cod"'],
  [() => add(db, { resources: { code: "12" } }), "no file has been uploaded"],
])("refusal %#", (attempt, message) => {
  expect(attempt).toThrow(message);
});

test("stores have Juju's ids and locations, and a repeated request for one adds no other", () => {
  add(probe, {}, "probe", [["probe", "db"]]);
  say("db/0", { totals: { logs: 1 } });
  say("db/0", { totals: { logs: 1 } });
  expect(stores().map(({ id, location }) => `${id} ${location}`)).toEqual([
    "data/0 /srv/data",
    "spool/1 /var/lib/juju/storage/spool/1",
    "logs/2 /srv/logs/logs/2",
  ]);
});

test("a store that is kept outlasts its application, and is listed with its machine or by name", () => {
  expect(volumesIn(edit((draft) => removeApplication(draft, "db", true, true)))).toEqual([]);
  const released = () => machineView(state, "workers-0").surroundings.releasedStores;
  expect(released()).toEqual({ "data/0": { location: "/srv/data", erase: false } });
  const draft = new Draft(state, 0);
  expect(volumesIn(review(draft, scale(draft, "workers", 0), new Map()))).toEqual(["data/0"]);
  expect(volumesIn(edit((draft) => removeStore(draft, "data/0")))).toEqual(["data/0"]);
  expect(released()["data/0"].erase).toBe(true);
});

test("after any edits, a store has left its unit exactly if one plan has listed it", () => {
  const steps = fc.oneof(
    fc.tuple(fc.nat(2), fc.nat(2)).map(([units, count]) => () => {
      const room = state.cluster.spec.nodeGroups.workers.count;
      return add(db, { scale: Math.min(units, room), storage: { logs: `${count}` } });
    }),
    fc.constant(() => (state.get("application", "db") ? add(probe, {}, "probe", [["probe", "db"]]) : [])),
    fc.constant(() => (state.cluster.spec.relations ? edit((draft) => removeRelation(draft, "probe", "db")) : [])),
    fc.nat(2).map((count) => () => edit((draft) => scale(draft, "workers", count))),
    fc
      .boolean()
      .map((force) => () => edit((draft) => state.get("charm", "db") && removeApplication(draft, "db", force))),
  );
  const property = fc.property(fc.array(steps, { maxLength: 6 }), (chain) => {
    reset();
    const listed = chain.flatMap((step) => volumesIn(step()));
    const gone = stores().filter(({ life }) => life !== "alive");
    expect([...new Set(listed)].sort()).toEqual(gone.map(({ id }) => id).sort());
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test("a resource is kept while the spec names it, and only the machines of its units may read it", () => {
  const before = layoutOf(state);
  const changes = attach("first");
  expect(accessNeeded(before, layoutOf(state), changes).what).toBe("Changing the resource db/code");
  expect(attach("first")).toEqual([]);
  expect(attach("second")).toEqual([{ action: "change", kind: "resource", name: "db/code", detail: "first → second" }]);
  add({ ...db, summary: "A new version." });

  const readable = (machine) =>
    Object.values(machineView(state, machine).units).flatMap(({ guest }) => (guest ? filesIn(guest) : []));
  expect(readable("workers-0")).toContainEqual({ sha256: "second", size: 0 });
  expect([readable("workers-1"), readable("control-0")]).toEqual([[], []]);
  expect(namesUsedBy([state]).slice(1)).toEqual(["charms/second"]);

  const without = { applications: { db: { charm: "./charm" } } };
  expect(edit((draft) => adoptResources(draft, without))).toMatchObject([{ action: "remove", name: "db/code" }]);
  expect(namesUsedBy([state]).slice(1)).toEqual([]);
});
