import { expect, test, vi } from "vitest";
import { KeelsonError } from "../../basics/errors.ts";
import { FakeClock } from "../../testing/fake-clock.ts";
import { Supervisor } from "./supervisor.ts";
import { repeat } from "./worker.ts";

function supervise(...workers) {
  const clock = new FakeClock();
  const shown = new Map();
  const logger = { error: vi.fn() };
  const statuses = {
    setWorkerFailure: (_, name, failure) => (failure ? shown.set(name, failure) : shown.delete(name)),
  };
  const supervisor = new Supervisor({ deps: { clock, logger }, statuses }, { cluster: { uuid: "uuid", name: "demo" } });
  const ended = supervisor.run(workers);
  return { clock, shown, logger, supervisor, ended };
}

/** A worker that does `round` every second. */
const repeating = (name, round) => ({
  name,
  run: (cluster, signal) => repeat(cluster, signal, 1000, async () => round(cluster)),
});

function fail() {
  throw new Error("a bug");
}

const gapsIn = (times) => times.slice(1).map((time, index) => time - times[index]);

test("a worker that keeps failing is started ever more slowly, and its failure is logged once", async () => {
  const starts = [];
  const { clock, shown, logger } = supervise(
    repeating("ill", ({ deps }) => {
      starts.push(deps.clock.now());
      fail();
    }),
  );
  await clock.advance(40_000);
  expect(gapsIn(starts)).toEqual([500, 1000, 2000, 4000, 8000, 10_000, 10_000]);
  expect(logger.error).toHaveBeenCalledTimes(1);
  expect(shown.get("ill")).toEqual({
    name: "ill",
    message: "a bug",
    hint: expect.stringContaining("keelson report demo"),
    since: new Date(starts[0]).toISOString(),
  });
});

test("one good round takes the failure away, and the next failure starts from the shortest delay", async () => {
  const starts = [];
  const outcomes = [fail, fail, fail, () => undefined, fail];
  const { clock, shown } = supervise(
    repeating("fitful", ({ deps }) => {
      starts.push(deps.clock.now());
      outcomes.shift()?.();
    }),
  );
  await clock.advance(3499);
  expect([...shown.keys()]).toEqual(["fitful"]);
  await clock.advance(1);
  expect(shown.size).toBe(0);
  await clock.advance(1500);
  expect(gapsIn(starts)).toEqual([500, 1000, 2000, 1000, 500]);
});

test("an error's own remedy is shown", async () => {
  const { clock, shown } = supervise({
    name: "ill",
    run: () => Promise.reject(new KeelsonError("unavailable", "the disk is full", "Free some space.")),
  });
  await clock.advance(0);
  expect(shown.get("ill")).toMatchObject({ message: "the disk is full", hint: "Free some space." });
});

test("a worker that fails or hangs holds up no other", async () => {
  const round = vi.fn();
  const hung = { name: "hung", run: () => new Promise(() => undefined) };
  const { clock, shown } = supervise(repeating("ill", fail), hung, repeating("well", round));
  await clock.advance(5000);
  expect(round).toHaveBeenCalledTimes(6);
  expect([...shown.keys()]).toEqual(["ill"]);
});

test("the others wait for the first try of a worker that runs first, even if that try fails", async () => {
  const round = vi.fn();
  const first = {
    name: "first",
    runsFirst: true,
    run: ({ deps }) => new Promise((resolve) => deps.clock.after(100, resolve)).then(fail),
  };
  const { clock } = supervise(first, repeating("second", round));
  await clock.advance(99);
  expect(round).not.toHaveBeenCalled();
  await clock.advance(1);
  expect(round).toHaveBeenCalledTimes(1);
});

test("a worker that has finished is not started again", async () => {
  const run = vi.fn(async () => undefined);
  const { clock, ended } = supervise({ name: "once", run });
  await clock.settle(ended);
  await clock.advance(60_000);
  expect(run).toHaveBeenCalledTimes(1);
});

test("stopping ends every worker at once, and leaves no failure shown", async () => {
  const { clock, shown, supervisor, ended } = supervise(repeating("ill", fail), repeating("well", vi.fn()));
  await clock.advance(20_000);
  expect(shown.size).toBe(1);
  supervisor.stop();
  await clock.settle(ended, 0);
  expect(shown.size).toBe(0);
});
