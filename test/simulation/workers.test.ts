/** The controller's workers under supervision, as a user sees them. */
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Provisioner } from "../../src/controller/provisioner/provisioner.ts";
import { explain } from "../../src/model/status/why.ts";
import { OperatorWorker } from "../../src/operators/worker.ts";
import { cluster, World } from "./world.ts";

const spec = { name: cluster, nodeGroups: { control: { role: "control-plane", count: 1 } } };
let world: World;

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  vi.restoreAllMocks();
  expect(world.violations).toEqual([]);
  world.close();
});

const statusOf = async (name) => (await world.call("Clusters.Status", { cluster: name })).status;
const expectOneLogged = (message) => expect(world.violations.splice(0)).toEqual([expect.stringContaining(message)]);

test.each([
  ["provisioner", Provisioner],
  ["operators", OperatorWorker],
])("`why` shows the %s worker for as long as it fails, and no longer", async (name, { prototype }) => {
  const broken = vi.spyOn(prototype, "run").mockRejectedValue(new Error("a bug"));
  await world.change("Clusters.Apply", { spec });
  await world.clock.advance(60_000);
  expectOneLogged("a bug");
  expect(broken.mock.calls.length).toBeLessThan(12);
  expect(explain(await world.status())).toContainEqual(
    expect.objectContaining({
      subject: `the controller's ${name} worker`,
      state: "error",
      message: "a bug",
      hint: expect.stringContaining(`keelson report ${cluster}`),
    }),
  );

  broken.mockRestore();
  await world.clock.advance(15_000);
  const status = await world.ready();
  expect(status).not.toHaveProperty("failingWorkers");
  expect(explain(status)).toEqual([]);
});

test("a cluster comes up and goes down while another's provisioner fails", async () => {
  const { run } = Provisioner.prototype;
  vi.spyOn(Provisioner.prototype, "run").mockImplementation(function (signal) {
    return this.cluster.state.cluster.name === "ill" ? Promise.reject(new Error("a bug")) : run.call(this, signal);
  });
  await world.change("Clusters.Apply", { spec: { ...spec, name: "ill" } });
  await world.clock.advance(100);
  expectOneLogged("a bug");

  await world.up(spec);
  expect(await world.status()).not.toHaveProperty("failingWorkers");
  await world.down();
  expect(world.state).toBeUndefined();
  expect((await statusOf("ill")).failingWorkers).toMatchObject([{ name: "provisioner", message: "a bug" }]);
});

test("a cluster can be removed while its operators worker fails", async () => {
  vi.spyOn(OperatorWorker.prototype, "run").mockRejectedValue(new Error("a bug"));
  await world.change("Clusters.Apply", { spec });
  await world.clock.advance(100);
  expectOneLogged("a bug");
  await world.ready();
  await world.down();
  expect(world.state).toBeUndefined();
});
