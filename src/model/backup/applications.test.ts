import fc from "fast-check";
import { expect, test } from "vitest";
import { deploy, removeApplication } from "../../controller/edits/applications.ts";
import { applySpec } from "../../controller/edits/edits.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { findRelease } from "../../releases/minors.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { charmMetaSchema } from "../charm-meta/charm-meta.ts";
import { applyCommit } from "../commits/commit.ts";
import { settle } from "../plan/lifecycle.ts";
import { createCluster } from "../plan/plan.ts";
import { Draft, Snapshot } from "../state/state.ts";
import { machineView } from "../views/visibility.ts";
import { applicationDataOf, applicationDataSchema, restoreApplicationData } from "./applications.ts";

const metas = {
  db: { endpoints: { sql: { interface: "sql", role: "provider" }, ring: { interface: "ring", role: "peer" } } },
  web: { endpoints: { sql: { interface: "sql", role: "requirer" } } },
  probe: { subordinate: true, endpoints: { host: { interface: "juju-info", role: "requirer", scope: "container" } } },
};
const charms = Object.fromEntries(
  Object.entries(metas).map(([name, meta]) => [
    name,
    {
      blob: { sha256: name, size: 1 },
      meta: charmMetaSchema.parse({ kind: "juju", name, options: {}, actions: {}, ...meta }),
    },
  ]),
);

/** A cluster whose applications' units and relations are numbered from `first`, as after many changes. */
function planned(workers, first = 0) {
  const draft = new Draft(new Snapshot(), 0);
  const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: workers } };
  const spec = parseSpec({ name: "test", version: "1.34.3", nodeGroups }, checkWithEngine);
  createCluster(draft, "uuid", spec, findRelease("1.34").upstream);
  const sequences = { relation: first, "unit:db": first, "unit:web": first, "unit:probe": first };
  draft.update("cluster", "", { sequences });
  applySpec(draft, spec, "file");
  const applications = Object.fromEntries(Object.keys(metas).map((name) => [name, { charm: name }]));
  const relations = [
    ["web", "db"],
    ["probe", "db"],
  ];
  deploy(draft, { applications, relations }, charms);
  return draft;
}

function bringUp(draft, network) {
  for (const { name, number } of draft.all("machine"))
    draft.update("machine", name, { node: { name, address: `${network}.${number}` } });
}

const viewOf = (state, unit) => machineView(state, state.get("unit", unit).machine).units[unit];
const relationOf = (state, unit, endpoint) =>
  Object.entries(viewOf(state, unit).relations).find(([, relation]) => relation.endpoint === endpoint);
const secretOf = (owner, grants = {}) => ({ owner, revision: 1, contents: { 1: { of: owner } }, grants });

function inUse(workers, first) {
  const draft = planned(workers, first);
  bringUp(draft, "192.0.2");
  const units = draft.unitsOf("db");
  draft.put("lease", "db", { holder: units.at(-1).name, term: 7 });
  for (const { name, machine } of units) {
    const [ring] = relationOf(draft, name, "ring");
    const secrets = [{ id: `own-${machine}`, secret: secretOf(name) }];
    applyCommit(draft, machine, { unit: name, secrets, relations: { [ring]: { unit: { of: name } } } });
  }
  const { name, machine } = units.at(-1);
  applyCommit(draft, machine, {
    unit: name,
    term: 7,
    settings: { password: "setting" },
    secrets: [{ id: "shared", secret: secretOf("db", { web: relationOf(draft, name, "sql")[0] }) }],
    relations: { [relationOf(draft, name, "ring")[0]]: { application: { password: "peers" } } },
  });
  return draft;
}

function restored(original, workers) {
  const draft = planned(workers);
  restoreApplicationData(draft, applicationDataSchema.parse(JSON.parse(JSON.stringify(applicationDataOf(original)))));
  bringUp(draft, "198.51.100");
  return draft;
}

test("each unit's first view has its secrets, settings and peer data, under the numbers that it had", () => {
  const original = inUse(2, 5);
  const state = restored(original, 2);
  expect(applicationDataOf(state)).toEqual(applicationDataOf(original));
  const view = viewOf(state, "db/5");
  expect(view.guest.settings).toEqual({ password: "setting" });
  expect(Object.values(view.secrets).map(({ owner }) => owner)).toEqual(["db/5", "db"]);
  const [, ring] = relationOf(state, "db/5", "ring");
  expect([ring.ownData, ring.applicationData]).toEqual([{ of: "db/5" }, { password: "peers" }]);
  expect(viewOf(state, "web/5").secrets.shared.contents).toEqual({ 1: { of: "db" } });
  expect(viewOf(state, "db/6").term).toBeDefined();
});

test("a peer joins only when it runs, and then with its new address", () => {
  const state = restored(inUse(2, 5), 2);
  const [id, before] = relationOf(state, "db/5", "ring");
  expect(before.members).toEqual({});
  applyCommit(state, "workers-1", { unit: "db/6", relations: { [id]: {} } });
  expect(relationOf(state, "db/5", "ring")[1].members["db/6"].data).toEqual({
    of: "db/6",
    "private-address": "198.51.100.2",
  });
});

test("a backup holds nothing of the built-in charms', or of an application that is being removed", () => {
  const state = inUse(1, 0);
  state.put("secret", "built-in", secretOf("workers"));
  removeApplication(state, "db", false);
  const { secrets, peerData } = applicationDataOf(state);
  expect([secrets, peerData]).toEqual([{}, []]);
});

test("onto any number of machines, the cluster is settled, reuses no number, and names the units that it leaves out", () => {
  const count = fc.integer({ min: 1, max: 4 });
  fc.assert(
    fc.property(count, count, fc.nat(12), (had, has, first) => {
      const state = restored(inUse(had, first), has);
      const next = new Draft(state, 0);
      applySpec(next, state.cluster.spec, "command");
      settle(next);
      expect(next.writes()).toEqual([]);
      const names = Array.from({ length: has }, (_, index) => `db/${first + index}`);
      expect(new Set(state.unitsOf("db").map(({ name }) => name))).toEqual(new Set(names));
      expect(new Set(state.unitsOf("probe").map(({ principal }) => principal))).toEqual(new Set(names));
      expect(state.all("secret")).toHaveLength(1 + Math.min(had, has));
      const warnings = state.events.filter(({ subject, level }) => subject === "db" && level === "warning");
      expect(warnings).toHaveLength(Math.max(0, had - has));
    }),
    { seed: 1, numRuns: 30 },
  );
});
