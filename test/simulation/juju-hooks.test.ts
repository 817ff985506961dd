/** The hooks and commands of Juju's charms that depend on time, on reboots or on the machine alone. */
import { afterEach, expect, test, vi } from "vitest";
import { enqueueCommand } from "../../src/controller/agents/commands.ts";
import { editApplications } from "./application-steps.ts";
import { auditViews } from "./invalidation.ts";
import { SwarmWorld } from "./swarm/world.ts";
import { digestOf, userCharms } from "./user-charms.ts";

const minute = 60_000;
let world;
let hooks;

afterEach(() => {
  const { violations } = world;
  world.close();
  vi.restoreAllMocks();
  expect(violations).toEqual([]);
});

/** Deploys one unit whose hooks are these, on the control plane's group. */
async function deploy(handlers, managers = 1) {
  world = new SwarmWorld();
  world.clock.waitsForIo = false;
  hooks = [];
  auditViews(world);
  vi.spyOn(userCharms.teller, "hook").mockImplementation(async (tool, { event, secret, revision }) => {
    if (event !== "update-status") hooks.push([event, revision].join(" ").trim());
    await handlers[event]?.(tool, secret, revision);
  });
  await world.up({ engine: "swarm", nodeGroups: { control: { role: "control-plane", count: managers } } });
  await editApplications(world, (spec) => {
    spec.applications.teller = { charm: "./teller", scale: 1 };
    return { teller: digestOf("teller") };
  });
  await world.clock.advance(10_000);
}

async function hooksDuring(milliseconds) {
  hooks.length = 0;
  await world.clock.advance(milliseconds);
  return [...hooks];
}

test("rotation and expiry keep their times across restarts, are asked for again until done, and write nothing between", async () => {
  let isDiligent = false;
  await deploy({
    install: (tool) => tool("secret-add", "--rotate=hourly", "--expire=20m", "key=1"),
    "secret-expired": (tool, id) => isDiligent && tool("secret-set", id, "key=2"),
    "secret-remove": (tool, id, revision) => tool("secret-remove", id, `--revision=${revision}`),
    "secret-rotate": (tool, id) => isDiligent && tool("secret-set", id, "key=3"),
  });
  const [{ rotatesAt }] = world.state.all("secret");
  const restart = () => [world.machines.get("control-0").agent.kill(), world.controllerProcess.kill()];
  restart();
  expect(await hooksDuring(19 * minute)).toEqual([]);
  const { revision } = world;
  expect(await hooksDuring(7 * minute)).toEqual(["secret-expired 1", "secret-expired 1"]);
  expect(world.revision).toBe(revision);
  restart();
  expect(await hooksDuring(3 * minute)).toEqual([]);
  isDiligent = true;
  expect(await hooksDuring(2 * minute)).toEqual(["secret-expired 1", "secret-remove 1"]);
  isDiligent = false;
  expect(await hooksDuring(31 * minute)).toEqual(["secret-rotate"]);
  isDiligent = true;
  expect(await hooksDuring(10 * minute)).toEqual(["secret-rotate", "secret-remove 2"]);
  expect(world.state.all("secret")).toMatchObject([{ revision: 3, rotatesAt: rotatesAt + 60 * minute }]);
});

test("a charm's reboot goes through the roll, and its hooks wait for it", async () => {
  let isAsked = false;
  const asking = async (tool) => {
    if (!isAsked) await tool("juju-reboot");
    isAsked = true;
    hooks.push(`boot ${world.machines.get("control-0").boots}`);
  };
  await deploy({ start: asking }, 3);
  await world.ready();
  expect(hooks.slice(-4)).toEqual(["start", "boot 1", "start", "boot 2"]);
});

test("a charm cannot reboot the only control plane", async () => {
  await deploy({ install: (tool) => tool("juju-reboot") });
  expect(world.state.get("report", "teller/0").status.detail).toEqual([expect.stringContaining("keelson reboot sim")]);
  expect(world.machines.get("control-0").boots).toBe(1);
});

test("a command runs for a Juju unit, for a built-in one and for a machine", async () => {
  await deploy({});
  const receivers = ["teller/leader", "control/0", "control-0"];
  const enqueue = (draft) => receivers.map((receiver) => enqueueCommand(draft, receiver, { command: receiver }));
  const ids = await world.clock.settle(world.controller.deps.store.transact(world.state.cluster.uuid, "test", enqueue));
  await world.clock.advance(5000);
  expect(ids.map((id) => world.state.get("action", id))).toMatchObject(
    receivers.map((stdout) => ({ state: "completed", results: JSON.stringify({ "return-code": 0, stdout }) })),
  );
});

test("a command that is asked for while a unit installs runs as soon as it has started", async () => {
  const enqueue = (draft) => enqueueCommand(draft, "teller/0", { command: "early" });
  await deploy({
    async install() {
      await world.controller.deps.store.transact(world.state.cluster.uuid, "test", enqueue);
      await new Promise((end) => world.clock.after(1000, end));
    },
  });
  expect(world.state.all("action")).toMatchObject([{ state: "completed" }]);
});

test("a new unit on a machine that has long run waits for its agent, and only since it was made", async () => {
  await deploy({});
  await world.clock.advance(9 * minute);
  vi.spyOn(userCharms.probe, "hook").mockImplementation(() => new Promise((end) => world.clock.after(4000, end)));
  const madeAt = world.clock.now();
  await editApplications(world, (spec) => {
    spec.applications.probe = { charm: "./probe" };
    spec.relations = [["teller", "probe"]];
    return { probe: digestOf("probe") };
  });
  const [unit] = (await world.status()).applications.find(({ name }) => name === "probe").units;
  expect(unit.message).toBe("waiting for the agent on control-0 to start it");
  expect(Date.parse(unit.since)).toBeGreaterThanOrEqual(madeAt);
});
