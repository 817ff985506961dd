/** `charts` and `manifests`, through the real controller, agents and installer, with a model of Helm. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { renderStatus } from "../../src/cli/output/render.ts";
import { accessNeeded } from "../../src/model/access/access.ts";
import { describeChange } from "../../src/model/plan/plan.ts";
import { sha256 } from "../../src/system/digest.ts";
import { pack } from "../../src/system/packed.ts";
import { FakeHelm } from "./helm.ts";
import { cluster, World } from "./world.ts";

let world;
let helm;

beforeEach(async () => {
  world = new World(1);
  helm = new FakeHelm(world);
  await world.clock.advance(1000);
});

afterEach(() => {
  world.close();
  expect(world.violations).toEqual([]);
});

const object = (kind, name, namespace, more = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name, namespace },
  ...more,
});
const claim = (name) => JSON.stringify(object("PersistentVolumeClaim", name));

/** `charts` has each release's values. */
function specOf({ charts = {}, objects = [], control = 1, version = "1.0.0", ...more }) {
  const each = (make) => Object.fromEntries(Object.entries(charts).map(([name, values]) => [name, make(name, values)]));
  const isEmpty = Object.keys(charts).length + objects.length === 0;
  const contents = {
    charts: each((name) => ({ name, version, digest: sha256(version), archive: "" })),
    manifests: objects.length > 0 ? pack(objects) : undefined,
  };
  return {
    name: cluster,
    nodeGroups: { control: { role: "control-plane", count: control } },
    charts: each((name, values) => ({ chart: `./${name}`, namespace: "shop", values })),
    manifests: objects.length > 0 ? ["./base"] : [],
    ...(!isEmpty && { contents }),
    ...more,
  };
}

const apply = (wanted) => world.change("Clusters.Apply", { spec: specOf(wanted) });
const failure = () => world.until(({ state }) => state === "failed");

async function plan(wanted) {
  const { changes } = await world.call("Clusters.Apply", { spec: specOf(wanted), dryRun: true });
  return changes
    .filter(({ kind }) => kind !== "setting")
    .map((change) => describeChange(change) + (change.confirm ? "!" : ""));
}

test("charts are installed in order, the cluster is then quiet, and a command's edit leaves them alone", async () => {
  const wanted = { charts: { second: { seconds: 3 }, first: {} }, objects: [object("ConfigMap", "colour", "shop")] };
  await world.up(specOf(wanted));
  const revision = world.revision;
  await world.clock.advance(90_000);
  expect(await apply(wanted)).toEqual([]);
  await world.ready();
  expect(world.revision).toBe(revision);
  await world.change("Clusters.Scale", { cluster, group: "control", count: 3 });
  expect((await world.ready()).installations.map(({ health }) => health)).toEqual(["healthy", "healthy", "healthy"]);
  expect(helm.runs).toEqual(["install second", "install first"]);
});

test("`status` lists each chart, and calls none healthy while the machine that watches it is off", async () => {
  await world.up(specOf({ charts: { shop: {} }, objects: [object("ConfigMap", "colour", "shop")] }));
  const render = (status) => renderStatus(status, (_, text) => text, false, world.clock.now());
  expect(render(await world.status())).toContain("Add-ons and charts\n  ✔ shop       chart in shop\n  ✔ manifests\n");
  await world.call("Machines.Power", { cluster, machine: "control-0", on: false });
  const status = await world.until(({ machines }) => machines[0].state !== "running");
  expect(render(status)).toContain("? shop       chart in shop\n      unknown: control-0, which watches it, is away");
});

test("Helm is fetched only for a cluster that has a chart", async () => {
  await world.up(specOf({ objects: [object("ConfigMap", "colour")] }));
  expect([...world.programs.values()].join()).not.toContain("helm");
});

test("a failure is rolled back, holds up the later charts, hides a referenced value, and is tried again only by `up`", async () => {
  await world.up(specOf({ charts: { db: {}, web: {} } }));
  const origins = [{ path: ["charts", "db", "values", "password"], reference: { env: "PASSWORD" } }];
  const bad = {
    charts: { db: { password: "hunter2", fails: "hunter2 is too weak" }, web: { colour: "red" } },
    origins,
  };
  expect(await plan(bad)).toEqual([
    "change chart db (changed values: password, fails)",
    "change chart web (changed values: colour)",
  ]);
  await apply(bad);
  expect((await failure()).installations).toMatchObject([
    { health: "failed", message: "[redacted] is too weak", revision: 3 },
    { health: "progressing", message: "waiting for chart db", revision: 1 },
  ]);
  world.machines.get("control-0").agent.kill();
  await world.clock.advance(120_000);
  expect(helm.statusesOf("db")).toEqual(["superseded", "failed", "deployed"]);

  const before = world.state.cluster.spec;
  expect((await apply(bad)).map(describeChange)).toEqual(["change chart db (another try, as it failed)"]);
  const needed = (spec) => accessNeeded({ spec: before, placements: [] }, { spec, placements: [] }, []).level;
  expect(needed(world.state.cluster.spec)).toBe("write");
  await failure();
  expect(helm.statusesOf("db")).toHaveLength(5);
  // Other files in a chart run as an admin, though no field has changed.
  await apply({ ...bad, version: "2.0.0" });
  expect(needed(world.state.cluster.spec)).toBe("superuser");
});

test("a failure that may pass is tried four times, and the cluster itself counts as having come up", async () => {
  await apply({ charts: { web: { fails: "failed calling webhook" } } });
  await failure();
  await world.clock.advance(120_000);
  expect(helm.runs).toEqual(Array(4).fill("install web"));
  expect(world.state.cluster.readyVersion).toBeDefined();
});

test("a new leader finishes what the last one left pending, and a corrected file does not wait for a timeout", async () => {
  await world.up(specOf({ control: 3, charts: { web: {} } }));
  const pending = () => world.clock.runUntil(() => helm.statusesOf("web").at(-1) === "pending-upgrade", 60_000);
  await apply({ control: 3, charts: { web: { seconds: 20 } } });
  await pending();
  await world.clock.advance(2000);
  expect((await world.status()).state).toBe("converging");
  const leader = world.state.get("unit", world.state.get("lease", "keelson-installer").holder);
  world.machines.get(leader.machine).powerOff();
  await world.until(({ installations }) => installations?.[0].revision === 3 && installations[0].health === "healthy");
  expect(helm.statusesOf("web")).toEqual(["superseded", "failed", "deployed"]);

  await apply({ control: 3, charts: { web: { seconds: 3600 } } });
  await pending();
  await apply({ control: 3, charts: { web: { colour: "red" } } });
  await world.until(({ installations }) => installations[0].health === "healthy", 30_000);
  expect(helm.runs.slice(-3)).toEqual(["upgrade web", "rollback web", "upgrade web"]);
});

test("data goes only once a plan has listed it, and a namespace stays while a chart is in it", async () => {
  const charts = { db: { manifest: claim("orders") } };
  await world.up(specOf({ charts, objects: [object("Namespace", "shop"), object("ConfigMap", "colour", "shop")] }));
  expect(await plan({ charts })).toEqual([
    "change object Namespace shop (leaves the manifests, and is kept)",
    "remove object ConfigMap shop/colour",
  ]);
  await world.up(specOf({ charts }));
  expect(world.kubernetes.applied.has("/api/v1/namespaces/shop/configmaps/colour")).toBe(false);
  expect(world.kubernetes.applied.has("/api/v1/namespaces/shop")).toBe(true);

  // This claim comes after the report that the plan is made from.
  await apply({ charts: { db: { manifest: `${claim("orders")}\n---\n${claim("stock")}` } } });
  await world.clock.runUntil(() => helm.statusesOf("db").length === 2, 10_000);
  world.machines.get("control-0").silenceAgent();
  expect(await plan({})).toEqual([
    "remove chart db (db 1.0.0 in shop)!",
    "remove object PersistentVolumeClaim shop/orders!",
    "remove object Namespace shop!",
  ]);
  await apply({});
  world.machines.get("control-0").resumeAgent();
  await failure();
  expect(await plan({})).toEqual(["remove object PersistentVolumeClaim shop/stock!"]);
  expect(world.kubernetes.applied.has("/api/v1/namespaces/shop")).toBe(true);
  await world.up(specOf({}));
  expect(helm.statusesOf("db")).toEqual([]);
  expect(world.kubernetes.applied.has("/api/v1/namespaces/shop")).toBe(false);
  expect(await plan({})).toEqual([]);
});

test("a spec that names a chart and does not bring it is refused", async () => {
  await expect(apply({ charts: { web: {} }, contents: undefined })).rejects.toThrow("charts.web came without");
  await expect(apply({ objects: [{}] })).rejects.toThrow("manifests came without");
});
