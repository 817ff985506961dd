/** Stopping and starting a whole cluster, with the controller killed on the way. */
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { afterEach, expect, test } from "vitest";
import { renderPlan, renderStatus } from "../../src/cli/output/render.ts";
import { enqueueCommand } from "../../src/controller/agents/commands.ts";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { explain } from "../../src/model/status/why.ts";
import { SwarmWorld } from "./swarm/world.ts";
import { cluster, World } from "./world.ts";

let world: World;
let routes;

afterEach(() => {
  const { violations } = world;
  world.close();
  expect(violations).toEqual([]);
});

const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: 2, autoRepair: true } };

/** A command that ends well at once. */
function spawnNothing() {
  const child = Object.assign(new EventEmitter(), {
    stdin: new PassThrough(),
    stdout: new PassThrough(),
    stderr: (async function* () {})(),
  });
  return child.once("newListener", () => world.clock.after(10, () => child.emit("close", 0)));
}

function up(spec = {}, provider = {}) {
  world = spec.engine === "swarm" ? new SwarmWorld() : new World();
  world.clock.waitsForIo = false;
  Object.assign(world.provider, {
    shutDown: world.provider.stop,
    // The cluster must also start again when nothing could be done to prepare it for that.
    spawn: () => Promise.reject(new Error("no command runs here")),
    async publish(_, wanted) {
      routes = wanted;
    },
    ...provider,
  });
  return world.up({ nodeGroups, ...spec });
}

const power = (on) => world.call("Clusters.Power", { cluster, on, powerOff: true });
const stopped = () => world.until(({ state }) => state === "stopped");
const boots = () => [...world.machines.values()].map((machine) => (machine.powered ? machine.boots : "off"));
const plain = (_, text) => text;

test.each(["kubernetes", "swarm"])(
  "%s: a stopped cluster is left alone for minutes, and starts with no alarm",
  async (engine) => {
    await up({ engine });
    const { id: after } = (await world.call("Clusters.Events", { cluster, limit: 1 })).events[0];
    await power(false);
    world.controllerProcess.kill();
    const status = await stopped();
    expect(explain(status)).toMatchObject([{ state: "stopped", hint: "Run `keelson start sim`." }]);
    await power(false);

    const { revision } = world;
    await world.clock.advance(600_000);
    world.controllerProcess.kill();
    await world.clock.advance(600_000);
    expect([boots(), world.revision]).toEqual([["off", "off", "off"], revision]);
    await expect(world.change("Clusters.Scale", { cluster, group: "workers", count: 3 })).rejects.toThrow(
      "sim is stopped",
    );
    // A command that was queued now would run unasked when the cluster is next started.
    const draft = world.controller.deps.store.dryRun(status.uuid);
    expect(() => enqueueCommand(draft, "workers-0", { command: "reboot" })).toThrow("sim is stopped");

    await power(true);
    expect(await world.status()).toMatchObject({ state: "converging", pause: { stage: "starting" } });
    expect(await world.ready()).not.toHaveProperty("pause");
    expect(boots()).toEqual([2, 2, 2]);
    const { events } = await world.call("Clusters.Events", { cluster, after, limit: 1000 });
    expect(events.filter(({ level }) => level !== "info")).toEqual([]);
  },
);

test("a start that overtakes a stop ends with the cluster running, and a stopped cluster can be taken down", async () => {
  await up();
  await power(false);
  await power(true);
  await world.ready();
  expect(boots()).toEqual([2, 2, 2]);
  await power(false);
  await stopped();
  await world.down();
  expect([world.state, world.machines.size]).toEqual([undefined, 0]);
});

test("a frozen cluster is thawed and not booted, unless it has been powered off meanwhile", async () => {
  const frozen = new Set();
  await up(
    {},
    {
      freeze: async (_, { name }, isFrozen) => void (isFrozen ? frozen.add(name) : frozen.delete(name)),
      spawn: async () => spawnNothing(),
    },
  );
  const freeze = () => world.call("Clusters.Power", { cluster, on: false });
  await freeze();
  expect([(await stopped()).pause.frozen, frozen.size]).toEqual([true, 3]);
  await power(true);
  world.controllerProcess.kill();
  await world.ready();
  expect([frozen.size, boots()]).toEqual([0, [1, 1, 1]]);

  await freeze();
  await power(false);
  await stopped();
  await freeze();
  expect([(await stopped()).pause.frozen, frozen.size, boots()]).toEqual([false, 0, ["off", "off", "off"]]);
});

test("a machine that was off before the stop stays off, and the cluster is then degraded as before", async () => {
  await up({ nodeGroups: { ...nodeGroups, workers: { role: "worker", count: 2 } } });
  await world.call("Machines.Power", { cluster, machine: "workers-1", on: false });
  await power(false);
  await stopped();
  await power(true);
  await world.until(({ state }) => state === "degraded");
  expect(world.machines.get("workers-1").powered).toBe(false);
});

test("ports follow the machines, and are given back by a stop; a new mount restarts the cluster once", async () => {
  const provider = { ports: ["0.0.0.0:8080:30080"] };
  const changes = await up({ provider });
  const status = await world.status();
  const shown = renderPlan({ cluster, changes }, plain) + renderStatus(status, plain, true, world.clock.now());
  expect(shown).not.toMatch(/\b(charm|application|unit|relation)s?\b/i);
  expect(status.warnings).toContain("other machines can reach the cluster at 0.0.0.0:8080, as provider.ports allows");
  await world.change("Clusters.Scale", { cluster, group: "workers", count: 1 });
  const { machines } = await world.ready();
  expect(routes[0].targets).toEqual(machines.map(({ address }) => ({ address, port: 30_080 })));

  const smaller = { ...nodeGroups, workers: { ...nodeGroups.workers, count: 1 } };
  const spec = { name: cluster, nodeGroups: smaller, provider: { ...provider, mounts: ["/srv/src:/src"] } };
  const byColleague = { actor: "user-colleague", levelOn: asSuperuser, confirmed: true, dryRun: true };
  await expect(world.clock.settle(world.controller.clusters.apply(spec, byColleague))).rejects.toMatchObject({
    hint: "Only the controller's owner may set provider.mounts.",
  });
  expect(await world.up(spec)).toContainEqual(
    expect.objectContaining({ kind: "restart", confirm: expect.any(String) }),
  );
  expect(await world.up(spec)).toEqual([]);
  expect([boots(), routes.length]).toEqual([[2, 2], 1]);
  await power(false);
  await stopped();
  expect(routes).toEqual([]);
});
