/** A node's health and its services' settings, played through the real controller, agents and charms. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { explain } from "../../src/model/status/why.ts";
import { cluster, World } from "./world.ts";

const specOf = (config = {}, more = {}) => ({
  name: cluster,
  nodeGroups: { masters: { role: "control-plane", count: 1 }, workers: { role: "worker", count: 2, config } },
  ...more,
});
let world: World;

const apply = (spec) => world.change("Clusters.Apply", { spec });
const workersOf = (status) => status.applications.find(({ name }) => name === "workers").units;
const kubelets = () =>
  ["workers-0", "workers-1"].map((name) => world.machines.get(name).system.systemd.running("kubelet"));

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

test("a flushed firewall is whole again within a pass", async () => {
  await world.up(specOf());
  const worker = world.machines.get("workers-0");
  const tables = new Set(worker.network.tables);
  worker.flushFirewall();
  await world.clock.advance(32_000);
  expect([worker.network.tables, (await world.status()).state]).toEqual([tables, "ready"]);
});

test("a node whose pods reach no Service is the one cause, and counts as unavailable", async () => {
  await world.up(specOf());
  const { network } = world.machines.get("workers-1");
  network.dropsPods = true;
  await world.clock.advance(80_000);
  expect(explain(await world.status())).toMatchObject([
    { subject: "workers/1", message: expect.stringContaining("its pods to reach the Service") },
  ]);
  expect(world.state.get("report", "workers/1").healthy).toBe(false);
  network.dropsPods = false;
  await world.ready();
});

test("while DNS has never had a pod, it is the cause and a change still rolls over every node", async () => {
  world.kubernetes.podFault = { reason: "FailedCreatePodSandBox", message: "no address left" };
  await apply(specOf());
  const isWaiting = (status) => workersOf(status).every(({ message }) => message.includes("a DNS pod to be ready"));
  expect(explain(await world.until(isWaiting)).map(({ subject }) => subject)).toEqual(["coredns/0"]);
  await apply(specOf({ "kubelet-extra-args": "v=2" }));
  await world.until(
    (status) => isWaiting(status) && kubelets().every((each) => each?.command.includes("--v=2")),
    120_000,
  );
  expect(world.state.all("permit")).toEqual([]);
});

test("a bad flag reaches one node, which goes back and keeps its permit until the flag is undone", async () => {
  await world.up(specOf());
  for (const machine of world.machines.values()) machine.crashOn("--misspelt");
  await apply(specOf({ "kubelet-extra-args": "misspelt=1" }));
  await world.until(({ state }) => state === "failed");
  for (const name of ["workers-0", "workers-1"]) world.machines.get(name).flushFirewall();
  await world.clock.advance(65_000);
  expect([...world.machines.values()].filter(({ network }) => !network.reachesServices)).toEqual([]);
  expect(
    kubelets()
      .map(({ starts }) => starts)
      .sort(),
  ).toEqual([1, 3]);
  expect(world.state.all("permit")).toHaveLength(1);
  await world.up(specOf());
  expect(
    kubelets()
      .map(({ starts }) => starts)
      .sort(),
  ).toEqual([1, 3]);
});

test("after an upgrade no machine keeps the programs of the version before", async () => {
  await world.up(specOf({}, { version: "1.33" }));
  await world.up(specOf({}, { version: "1.34" }));
  await world.clock.advance(35_000);
  const held = [...world.machines.values()].flatMap(({ system }) => [...system.files.values()]);
  const programs = held.flatMap((content) => world.programs.get(content) ?? []);
  expect(programs).toContain("kubelet@1.34.3");
  expect(programs.filter((id) => id.includes("@1.33"))).toEqual([]);
});
