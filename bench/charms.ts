/** Times the deployment of users' charms, and a hook tool's call, on a running local swarm. Run it with `npm run bench:charms`. */
import { join } from "node:path";
import { table } from "../src/cli/output.ts";
import { run } from "../src/system/run.ts";
import { spread } from "./figures.ts";

const root = process.env.KEELSON_TEST_ROOT;
if (!root) throw new Error("run this with `npm run bench:charms`");
const env = { KEELSON_HOME: join(root, "charms", "home") };

async function keelson<T>(...args: string[]): Promise<T> {
  return JSON.parse((await run(["bin/keelson", ...args, "--format", "json"], { env, timeout: 600_000 })).stdout) as T;
}

async function measure(): Promise<Map<string, number>> {
  const figures = new Map<string, number>();
  for (const charm of ["examples/charms/motd", "test/charms/journal"]) {
    const start = Date.now();
    await keelson("deploy", "swarm", charm, "--scale", "2");
    figures.set(`deploy ${charm} (s)`, (Date.now() - start) / 1000);
  }
  const { results } = await keelson<{ results: { microseconds: string } }>(
    "run",
    "swarm",
    "journal/leader",
    "time-tool",
  );
  figures.set("a hook tool's call (ms)", Number(results.microseconds) / 1000);
  for (const name of ["motd", "journal"]) await keelson("remove-application", "swarm", name, "--yes");
  return figures;
}

await keelson("up", "examples/swarm.yaml");
const runs: Map<string, number>[] = [];
for (let index = 0; index < Number(process.env.RUNS ?? 5); index++) runs.push(await measure());
console.log(table(spread(runs)));
