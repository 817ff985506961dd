import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { readIfPresent } from "../src/system/files.ts";
import { run } from "../src/system/processes/run.ts";

/** Rows for a table: each figure's median and range over the runs that have it. */
export function spread(runs: readonly ReadonlyMap<string, number>[]): string[][] {
  const rows = [...(runs[0]?.keys() ?? [])].map((name) => {
    const values = runs.flatMap((figures) => figures.get(name) ?? []).sort((a, b) => a - b);
    const [lowest, median, highest] = [0, values.length >> 1, -1].map((index) => values.at(index)?.toFixed(1) ?? "");
    return [name, median ?? "", values.length > 1 ? `${lowest} to ${highest}` : "one run"];
  });
  return [["", "MEDIAN", "RANGE"], ...rows];
}

export const runCount = Number(process.env.RUNS ?? 5);

export function directoryOf(name: string): string {
  const root = process.env.KEELSON_TEST_ROOT;
  if (!root) throw new Error("run this with `npm run bench`");
  return join(root, name);
}

export type Keelson = <T>(...args: string[]) => Promise<T>;

/** The command, with a home of this name. */
export function keelsonAt(name: string, program = "bin/keelson"): Keelson {
  const env = { KEELSON_HOME: join(directoryOf(name), "home") };
  return async (...args) =>
    JSON.parse((await run([program, ...args, "--format", "json"], { env, timeout: 900_000 })).stdout);
}

/** In MiB. `VmHWM` is the highest that it has been, and `RssAnon` leaves out the pages of files, such as its program. */
export function memoryOf(pid: string | number, field: "VmRSS" | "VmHWM" | "RssAnon" = "VmRSS"): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, "m").exec(readIfPresent(`/proc/${pid}/status`) ?? "")?.[1]) / 1024;
}

/** In MiB. A page that several processes have in memory is divided among them. */
export const proportionalMemoryOf = (pid: string | number): number =>
  Number(/^Pss:\s+(\d+)/m.exec(readIfPresent(`/proc/${pid}/smaps_rollup`) ?? "")?.[1]) / 1024;

export async function secondsOf(task: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await task();
  return (performance.now() - start) / 1000;
}

export const hardware = (): string =>
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}`;
