import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { auditLineOf } from "./audit-log.ts";
import { RotatedLog } from "./rotated-log.ts";

/** A log on this machine's disk, which is written and rotated as the API server does that. */
function newLog(beforeCommand = () => undefined) {
  const directory = mkdtempSync(join(tmpdir(), "keelson-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const path = join(directory, "audit.log");
  let rotations = 100;
  writeFileSync(path, "");
  const run = async ([program, ...words]) => {
    beforeCommand(words);
    return execFileSync(program, words);
  };
  return {
    log: new RotatedLog(run, path),
    write: (text) => appendFileSync(path, text),
    rotate(isCompressed = true) {
      const rotated = join(directory, `audit-${rotations++}.log`);
      renameSync(path, rotated);
      writeFileSync(path, "");
      if (isCompressed) execFileSync("gzip", [rotated]);
    },
  };
}

test("a follower gets every line once and in order, however the log is rotated between its looks", async () => {
  const steps = fc.array(fc.constantFrom("write", "write", "rotate", "compress", "look"), {
    minLength: 8,
    maxLength: 12,
  });
  const property = fc.asyncProperty(steps, fc.integer({ min: 12, max: 60 }), async (chosen, budget) => {
    const { log, write, rotate } = newLog();
    const written = [];
    const read = [];
    let { cursor } = await log.latest(10, budget);
    const look = async () => {
      const part = await log.after(cursor, budget);
      const hasMoved = part.cursor !== cursor;
      ({ cursor } = part);
      read.push(...part.lines);
      return hasMoved;
    };
    for (const step of chosen) {
      if (step === "write") write(`${written[written.push(`línea ${written.length}`) - 1]}\n`);
      else if (step === "look") await look();
      else rotate(step === "compress");
    }
    while (await look());
    expect(read).toEqual(written);
  });
  await fc.assert(property, { seed: 1, numRuns: 6 });
});

test("the latest lines reach back into rotated files, and half a line is left for the next look", async () => {
  const { log, write, rotate } = newLog();
  write("one\ntwo\n");
  rotate();
  write("three\n");
  rotate(false);
  write("four\nfi");
  const { lines, cursor } = await log.latest(3, 1000);
  expect(lines).toEqual(["two", "three", "four"]);
  expect((await log.latest(0, 1000)).lines).toEqual([]);
  expect((await log.latest(100, 13)).lines).toEqual(["three", "four"]);
  expect(await log.after(cursor, 1000)).toEqual({ lines: [], cursor });
  write("ve\n");
  expect((await log.after(cursor, 1000)).lines).toEqual(["five"]);
});

test("a rotation between the listing and the reading loses nothing", async () => {
  let isDue = false;
  const { log, write, rotate } = newLog(([, script]) => {
    if (!isDue || !script.includes("tail")) return;
    isDue = false;
    rotate();
    write("new\n");
  });
  const { cursor } = await log.latest(1, 1000);
  write("old\n");
  isDue = true;
  const first = await log.after(cursor, 1000);
  expect([first.lines, (await log.after(first.cursor, 1000)).lines]).toEqual([["old"], ["new"]]);
});

test("an audit line keeps a client's text on one line, gives its real address, and drops what is no event", () => {
  const event = {
    stageTimestamp: "2026-01-01T00:00:00.000000Z",
    verb: "create",
    requestURI: "/api/v1/namespaces/a/pods?dryRun=All",
    user: { username: "ann\nbob" },
    impersonatedUser: { username: "cy" },
    objectRef: { name: "web" },
    sourceIPs: ["claimed", "192.0.2.1"],
    responseStatus: { code: 201 },
  };
  expect(auditLineOf("control-0", JSON.stringify(event))).toMatchObject([
    { event, message: "ann\uFFFDbob as cy create /api/v1/namespaces/a/pods/web 201 from 192.0.2.1" },
  ]);
  expect(["null", "3", 'ut": 1}', "{}"].flatMap((line) => auditLineOf("control-0", line))).toEqual([]);
});
