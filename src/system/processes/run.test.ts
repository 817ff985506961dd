import { spawn } from "node:child_process";
import { once } from "node:events";
import { buildSync } from "esbuild";
import { expect, test, vi } from "vitest";
import { readIfPresent } from "../files.ts";
import { run } from "./run.ts";

const pipeline = ["sh", "-c", "sh -c 'echo $$ >&2; exec sleep 600' | cat"];
const isAlive = (pid) => /^State:\s+[^Z]/m.test(readIfPresent(`/proc/${Number(pid)}/status`) ?? "");
const untilEnded = (pid) => vi.waitFor(() => expect(isAlive(pid)).toBe(false), { timeout: 20_000 });

test("a timeout ends a whole pipeline", async () => {
  const { code, stderr } = await run(pipeline, { timeout: 1500, mayFail: true });
  expect([code, stderr]).toEqual([137, expect.stringMatching(/^\d+\n$/)]);
  await untilEnded(stderr);
});

test("a timeout is a failure though the shell has ended well, if what it started holds its output", async () => {
  await expect(run(["sh", "-c", "sleep 600 &"], { timeout: 200 })).rejects.toThrow("ran out of time");
});

test("an abort ends a whole pipeline", async () => {
  const stop = new AbortController();
  let pid;
  const onLine = (line) => {
    pid = line;
    stop.abort(new Error("stopped"));
  };
  await expect(run(pipeline, { signal: stop.signal, onLine })).rejects.toThrow("stopped");
  await untilEnded(pid);
});

test("a program that is not there is named", async () => {
  await expect(run(["no-such-program"])).rejects.toThrow("no-such-program is not installed");
});

test("Ctrl-C ends the program and the pipeline that it was waiting for", async () => {
  const script = `import { run } from "./run.ts";
    await run(${JSON.stringify(pipeline)}, { onLine: console.log });`;
  const stdin = { contents: script, resolveDir: import.meta.dirname };
  const [bundle] = buildSync({ stdin, bundle: true, platform: "node", format: "esm", write: false }).outputFiles;
  const parent = spawn(process.execPath, ["--input-type=module", "--eval", bundle.text]);
  const [pid] = await once(parent.stdout, "data");
  parent.kill("SIGINT");
  expect(await once(parent, "exit")).toEqual([null, "SIGINT"]);
  await untilEnded(pid);
});
