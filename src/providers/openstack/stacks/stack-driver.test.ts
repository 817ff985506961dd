import fc from "fast-check";
import { expect, test } from "vitest";
import { KeelsonError } from "../../../basics/errors.ts";
import { pause } from "../../../system/clock.ts";
import { FakeClock } from "../../../testing/fake-clock.ts";
import { StackDriver } from "./stack-driver.ts";

/** Each change takes five seconds. Some calls fail, before or after they have taken effect. */
function fakeHeat(clock, faults) {
  const heat = { stack: undefined, changes: [], outcome: "COMPLETE" };
  const begin = (verb, request) => {
    heat.changes.push(heat.stack?.stack_status.endsWith("PROGRESS") ? `${verb} while busy` : verb);
    const stack = {
      id: "1",
      stack_name: "s",
      stack_status: `${verb}_IN_PROGRESS`,
      stack_status_reason: "quota",
      parameters: request?.parameters ?? {},
    };
    heat.stack = stack;
    clock.after(5000, () => {
      heat.stack =
        verb === "DELETE" && heat.outcome === "COMPLETE"
          ? undefined
          : { ...stack, stack_status: `${verb}_${heat.outcome}` };
    });
  };
  const calls = {
    find: () => heat.stack,
    show: () => heat.stack,
    events: () => [],
    resources: () => [],
    create: (_, request) => begin("CREATE", request),
    update: (_, request) => begin("UPDATE", request),
    delete: () => begin("DELETE"),
  };
  for (const [name, call] of Object.entries(calls)) {
    heat[name] = async (...args) => {
      const fault = faults.shift();
      const result = fault === "before" ? undefined : call(...args);
      if (fault) throw new KeelsonError("unavailable", "Heat answered 500");
      return result;
    };
  }
  return heat;
}

function driverOf(heat, clock) {
  const cluster = { signal: new AbortController().signal, record: async () => undefined };
  const rest = () => pause(clock, 1000, cluster.signal);
  const around = { ...heat, cluster, clock, timeout: 3_600_000, heat: () => heat, rest, report: () => undefined };
  return new StackDriver({ name: "s", find: heat.find }, around);
}

const blueprint = (revision) => async () => ({ parameters: { revision }, timeout_mins: 60 });

test("whichever calls fail, each change is asked for once, and none while another is under way", async () => {
  const faults = fc.array(fc.constantFrom(undefined, undefined, undefined, undefined, "before", "after"), {
    maxLength: 60,
    size: "max",
  });
  await fc.assert(
    fc.asyncProperty(faults, async (list) => {
      const clock = new FakeClock();
      const heat = fakeHeat(clock, [...list]);
      // At its deadline it gives up, and the next `up` starts another.
      const until = (step) =>
        clock
          .settle(step(driverOf(heat, clock)))
          .catch((error) => (error.message.includes("failing for") ? until(step) : Promise.reject(error)));
      for (const revision of ["a", "a", "b"])
        expect((await until((driver) => driver.apply(blueprint(revision)))).parameters).toEqual({ revision });
      await until((driver) => driver.remove());
      for (const revision of ["c", "d"])
        expect((await until((driver) => driver.build(blueprint(revision)))).parameters).toEqual({ revision: "c" });
      expect(heat.changes).toEqual(["CREATE", "UPDATE", "DELETE", "CREATE"]);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("a failure is reported and not repeated, and the next call tries once more", async () => {
  const clock = new FakeClock();
  const heat = Object.assign(fakeHeat(clock, []), { outcome: "FAILED" });
  const driver = () => driverOf(heat, clock);
  for (const step of [1, 2])
    await expect(clock.settle(driver().apply(blueprint("a"))), `${step}`).rejects.toThrow("the stack s failed: quota");
  await expect(clock.settle(driver().remove())).rejects.toThrow("quota");
  expect(heat.changes).toEqual(["CREATE", "UPDATE", "DELETE"]);
});

test("a stack that is never updated is deleted and made again once it has failed", async () => {
  const clock = new FakeClock();
  const heat = Object.assign(fakeHeat(clock, []), { outcome: "FAILED" });
  const build = () => clock.settle(driverOf(heat, clock).build(blueprint("a")));
  await expect(build()).rejects.toThrow("the stack s failed: quota");
  heat.outcome = "COMPLETE";
  expect((await build()).stack_status).toBe("CREATE_COMPLETE");
  expect(heat.changes).toEqual(["CREATE", "DELETE", "CREATE"]);
});
