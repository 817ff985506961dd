import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { readIfPresent } from "./files.ts";

test("a file of a process that ends while it is being read is absent", async () => {
  const child = spawn("sleep", ["600"]);
  const folder = openSync(`/proc/${child.pid}`, "r");
  onTestFinished(() => closeSync(folder));
  const read = () => readIfPresent(`/proc/self/fd/${folder}/cmdline`);
  const whileRunning = read();

  child.kill();
  await once(child, "exit");

  expect([whileRunning, read()]).toEqual([expect.any(String), undefined]);
});

test("a file that is there and cannot be read is an error", () => {
  expect(() => readIfPresent("/proc")).toThrow("EISDIR");
});
