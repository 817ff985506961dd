import { expect, onTestFinished, test, vi } from "vitest";
import { Mutex } from "../../../system/concurrency.ts";
import { CommandQueue, reportOf } from "../../unit-runtime/commands.ts";
import { parseExec } from "./command-line.ts";
import { placeOf } from "./place.ts";
import { runOutsideContext } from "./shell.ts";

test.each([
  [["db/0", "a; b"], { unit: "db/0", command: { text: "a; b" } }],
  [["unit-my-db-10", "--", "A=b", "ls", "-l", "a $b"], { unit: "my-db/10", command: { text: 'A=b ls -l "a \\$b"' } }],
  [["-u", "db/0", "web/0"], { unit: "db/0", command: { text: "web/0" } }],
  [["-u", "", "true"], { unit: undefined, command: { text: "true" } }],
  [
    ["-r", "db:3", "--remote-unit=pg/1", "--remote-app=pg", "--force-remote-unit", "true"],
    { command: { relation: "db:3", remoteUnit: "pg/1", remoteApplication: "pg", forcesRemoteUnit: true } },
  ],
])("juju-exec %j", (args, request) => {
  expect(parseExec(args).request).toMatchObject(request);
});

test.each([
  ["db/0", "missing commands"],
  ["--no-context -u db/0 true", "--no-context cannot be passed with -u"],
  ["--remote-unit pg/0 db/0 true", "--remote-unit provided without a relation"],
  ["--operator db/0 true", "--operator is only for Kubernetes charms"],
  ["-u db true", '"db" is not a valid unit name'],
])("juju-exec %s is refused", (line, message) => {
  expect(() => parseExec(line.split(" "))).toThrow(message);
});

test("a remote unit is inferred only if there is one, and checked unless it is forced", () => {
  const remoteOf = (units, command) => {
    const members = Object.fromEntries(units.map((name) => [name, {}]));
    const context = { relation: () => ({ id: "3", endpoint: "db", application: "pg", members }) };
    return placeOf(context, { relation: "3", ...command }).unit;
  };
  expect(remoteOf(["pg/0"], {})).toBe("pg/0");
  expect(remoteOf([], { remoteUnit: "pg/9", forcesRemoteUnit: true })).toBe("pg/9");
  expect(remoteOf(["pg/0", "pg/1"], { remoteApplication: "pg" })).toBeUndefined();
  expect(() => remoteOf(["pg/0", "pg/1"], {})).toThrow("ambiguous remote unit");
  expect(() => remoteOf(["pg/0"], { remoteUnit: "pg/9" })).toThrow("unknown remote unit pg/9");
  expect(() => remoteOf(["pg/0"], { remoteApplication: "web" })).toThrow("not with web");
});

test("as an action, a command gives its output and code, and fails only if it does not end", async () => {
  const report = async (command) => reportOf("1", await runOutsideContext(new Mutex(), command));
  const { state, results } = await report({ text: "cat; echo out; printf '\\377' >&2; exit 3" });
  expect([state, JSON.parse(results)]).toEqual([
    "completed",
    { "return-code": 3, stdout: "out\n", stderr: "/w==", "stderr-encoding": "base64" },
  ]);
  expect(await report({ text: "sleep 600", timeout: 50 })).toMatchObject({
    state: "failed",
    message: expect.stringContaining("timed out"),
  });
  expect((await report({ text: "head -c 20000000 /dev/zero" })).results.length).toBeLessThan(2 ** 20);
});

test("a command waits for a long hook, but not for an agent that runs no unit, nor for a caller that has left", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const queue = new CommandQueue(() => undefined);
  const caller = new AbortController();
  void queue.during(() => new Promise((resolve) => setTimeout(resolve, 600_000)));
  const waiting = queue.run({ text: "first" }, new AbortController().signal);
  await vi.advanceTimersByTimeAsync(590_000);
  expect(queue.isEmpty).toBe(false);
  await vi.advanceTimersByTimeAsync(100_000);
  expect((await waiting).failure).toContain("no connection to the controller");
  void queue.run({ text: "second" }, caller.signal);
  caller.abort();
  expect(queue.take()).toBeUndefined();
});
