/**
 * The simulation's long mode, with a process for each core. A seed that has passed on exactly this code is not run
 * again, so a run that was cut off goes on from where it stopped.
 */
import { fork } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { sha256 } from "../../src/system/digest.ts";
import { readIfPresent } from "../../src/system/files.ts";
import { seedsWanted, simulateEither } from "./seeds.ts";

/** This file runs as a bundle of all that it imports. */
const [, bundle] = process.argv;

/** Nearly all that a seed allocates dies young, and each core has a process already, so threads would only add work. */
const heapFlags = ["--min-semi-space-size=32", "--max-semi-space-size=64", "--single-threaded-gc"];

function serve() {
  process.on("message", async (seed: number) => {
    const failure = await simulateEither(seed).then(
      () => undefined,
      (error) => `${error.message}\n${error.stack.slice(error.stack.indexOf("\n    at "))}`,
    );
    process.send({ failure });
  });
}

async function direct() {
  const record = join(dirname(bundle), "simulation", sha256(readFileSync(bundle, "utf8")));
  mkdirSync(dirname(record), { recursive: true });
  const passed = new Set(readIfPresent(record)?.split("\n").filter(Boolean).map(Number));
  const seeds = seedsWanted(2000);
  const queue = seeds.filter((seed) => !passed.has(seed));
  const failed = [];

  async function work() {
    // With a terminal for its input, a step that needs confirming would ask whoever runs this.
    const child = fork(bundle, { execArgv: heapFlags, stdio: ["ignore", "inherit", "inherit", "ipc"] });
    let answer;
    child.on("message", (message) => answer(message));
    child.on("exit", (code) => answer?.({ failure: `the simulation's process ended with ${code}` }));
    for (let seed = queue.shift(); seed !== undefined; seed = child.connected ? queue.shift() : undefined) {
      child.send(seed);
      const { failure } = await new Promise((resolve) => {
        answer = resolve;
      });
      if (failure) {
        failed.push(seed);
        console.error(`SEEDS=${seed}-${seed} fails: ${failure}\n`);
      } else {
        passed.add(seed);
        appendFileSync(record, `${seed}\n`);
        if (passed.size % 100 === 0) console.error(`${passed.size} seeds have passed`);
      }
    }
    child.kill();
  }

  await Promise.all(Array.from({ length: Number(process.env.JOBS ?? availableParallelism()) }, work));
  const count = seeds.filter((seed) => passed.has(seed)).length;
  console.log(`${count} passed, ${failed.length} failed`);
  process.exitCode = count === seeds.length ? 0 : 1;
}

if (process.send) serve();
else await direct();
