import { expect, test } from "vitest";
import { active, defineCharm } from "../../../sdk/index.ts";
import { Harness } from "../../../testing/harness.ts";
import { dropInPath, hookPath, keepDropIn } from "./start-hook.ts";

const charm = defineCharm({
  name: "docker",
  options: {},
  endpoints: {},
  async reconcile({ host }) {
    await keepDropIn(host);
    return active();
  },
});

test.each([
  ["a worker that has no drop-in", undefined],
  ["a manager that has its script", "guard"],
])("%s is given time to start dockerd, with one reload of systemd and no restart", async (_, script) => {
  const harness = new Harness(charm);
  const { system } = harness;
  if (script) system.files.set(hookPath, script);
  const commands = [];
  const run = system.run.bind(system);
  system.run = (command, options) => {
    commands.push(command.join(" "));
    return run(command, options);
  };
  await harness.pass();
  await harness.pass();
  expect(system.files.get(dropInPath)).toContain("\nTimeoutStartSec=15min\n");
  expect(system.files.get(hookPath)).toBe(script ?? "");
  expect(commands).toEqual(["systemctl daemon-reload"]);
});
