/** What becomes of a running cluster when its controller has another Node.js for it. */
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Agent } from "../../src/agent/agent.ts";
import { KeelsonError } from "../../src/basics/errors.ts";
import { sha256 } from "../../src/system/digest.ts";
import { cluster, World } from "./world.ts";

const spec = { name: cluster, nodeGroups: { control: { role: "control-plane", count: 1 } } };
let world: World;

const runtime = () => world.state.get("artifact", "node").builds.amd64.sha256;

async function restartController() {
  await world.stopController();
  await world.resumeController(world.storeContent());
  await world.clock.advance(60_000);
}

beforeEach(() => {
  world = new World();
});

afterEach(() => {
  vi.restoreAllMocks();
  expect(world.violations).toEqual([]);
  world.close();
});

test("a cluster keeps its Node.js while the pinned one cannot be had, still grows, and gets that one later", async () => {
  await world.up(spec);
  const { fetch } = world.artifacts;
  let pinned;
  let tries = 0;
  world.artifacts.fetch = async (ids) => {
    if (!ids.includes("node")) return fetch(ids);
    tries++;
    if (!pinned) throw new KeelsonError("failed", "could not download it");
    return (await fetch(ids)).set("node", pinned);
  };
  await restartController();
  await world.up({ ...spec, nodeGroups: { ...spec.nodeGroups, workers: { role: "worker", count: 1 } } });
  expect([runtime(), world.state.cluster.fault, tries]).toEqual([sha256("node"), undefined, 1]);

  pinned = { sha256: sha256("pinned"), size: 1 };
  world.programs.set(pinned.sha256, "node");
  await restartController();
  expect(runtime()).toBe(pinned.sha256);
});

test("an agent that cannot be updated says so in the status, until its units run again", async () => {
  const run = vi.spyOn(Agent.prototype, "run");
  await world.up(spec);
  run.mock.contexts.at(-1).reportFailedUpdate("libatomic.so.1 is missing");
  const units = (status) => status.applications.flatMap(({ units }) => units);
  const status = await world.until((each) => units(each).every(({ status }) => status === "blocked"), 10_000);
  expect(status.state).not.toBe("ready");
  expect(units(status)[0].message).toBe("the agent cannot be updated: libatomic.so.1 is missing");
  await world.ready();
});
