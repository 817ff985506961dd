import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { artifactPath, machinePaths } from "../host/paths.ts";
import { sha256 } from "../system/digest.ts";
import { FakeClock } from "../testing/fake-clock.ts";
import { SelfUpdate } from "./self-update.ts";

const blobOf = (name) => ({ sha256: sha256(name), size: 1 });
const viewOf = (runtime, bundle) => ({ artifacts: { node: blobOf(runtime), "keelson-agent": blobOf(bundle) } });
const runtimeAt = (name) => artifactPath("node", blobOf(name));
const bundleAt = (name) => artifactPath("keelson-agent", blobOf(name));
const missingLibrary = new Error("libatomic.so.1: cannot open shared object file");

let system;
let restart;
let onFailure;
let update;

beforeEach(() => {
  system = { clock: new FakeClock(), install: vi.fn(), link: vi.fn(), run: vi.fn() };
  restart = vi.fn();
  onFailure = vi.fn();
  const running = { runtime: runtimeAt("node 1"), bundle: bundleAt("agent 1") };
  update = new SelfUpdate({ system, running, runtimeFlags: ["--no-opt"], restart, onFailure });
});

test("an agent of the controller's version is left alone", async () => {
  expect([update.follow(viewOf("node 1", "agent 1")), update.follow({ artifacts: {} })]).toEqual([false, false]);
  await system.clock.advance(1000);
  expect([system.install.mock.calls, restart.mock.calls]).toEqual([[], []]);
});

test("a new runtime is tried with the bundle and the flags that it will have, and only then linked", async () => {
  system.run.mockImplementation(() => expect(system.link).not.toHaveBeenCalled());
  expect([update.follow(viewOf("node 2", "agent 1")), update.follow(viewOf("node 2", "agent 1"))]).toEqual([
    true,
    true,
  ]);
  await system.clock.advance(1000);
  expect(system.run.mock.calls.map(([command]) => command)).toEqual([
    [runtimeAt("node 2"), "--no-opt", bundleAt("agent 1"), "trial"],
  ]);
  expect(system.link.mock.calls).toEqual([[machinePaths.agentRuntime, runtimeAt("node 2")]]);
  expect(restart).toHaveBeenCalledOnce();
});

test.each([
  ["run", missingLibrary, `its replacement does not run on this machine: ${missingLibrary.message}`],
  ["install", new Error("no space left"), "no space left"],
])(
  "parts that fail to %s are not linked, and are reported and tried again until they work",
  async (step, error, message) => {
    system[step].mockRejectedValue(error);
    update.follow(viewOf("node 2", "agent 2"));
    await system.clock.advance(600_000);
    expect(update.follow(viewOf("node 2", "agent 2"))).toBe(true);
    expect([system.link.mock.calls, restart.mock.calls]).toEqual([[], []]);
    expect(onFailure).toHaveBeenLastCalledWith(message);
    system[step].mockReset();
    await system.clock.advance(60_000);
    expect(system.link.mock.calls).toEqual([
      [machinePaths.agentRuntime, runtimeAt("node 2")],
      [machinePaths.agentBundle, bundleAt("agent 2")],
    ]);
    expect(restart).toHaveBeenCalledOnce();
  },
);

test("an agent takes up its work again if the controller goes back to the parts that it runs", async () => {
  system.run.mockRejectedValue(missingLibrary);
  update.follow(viewOf("node 2", "agent 1"));
  await system.clock.advance(500);
  expect(update.follow(viewOf("node 1", "agent 1"))).toBe(false);
  await system.clock.advance(600_000);
  expect(onFailure).toHaveBeenCalledOnce();
});

test("the real bundle passes its trial, and ends by itself", () => {
  const bundle = join(import.meta.dirname, "../../dist/keelson-agent.cjs");
  expect(execFileSync(process.execPath, [bundle, "trial"], { encoding: "utf8", timeout: 100_000 })).toBe("");
});
