/**
 * Real clusters of growing size come up on the release before the newest, upgrade to the newest, and go down.
 * `SIZES=3,9` gives other numbers of nodes.
 */
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { table } from "../src/cli/output/output.ts";
import type { ClusterStatus } from "../src/model/status/status.ts";
import { releases } from "../src/releases/releases.ts";
import type { ControllerInfo } from "../src/rpc/session-methods.ts";
import { run } from "../src/system/processes/run.ts";
import { directoryOf, hardware, keelsonAt, memoryOf, secondsOf } from "./figures.ts";

const [from = "", to = ""] = releases.slice(-2).map(({ minor }) => minor);
const patience = ["--yes", "--timeout", "14m"];

async function writeClusterFile(size: number, version: string): Promise<string> {
  const directory = directoryOf(`size-${size}`);
  const path = join(directory, `${version}.json`);
  const workers = { role: "worker", count: size - 1, maxUnavailable: "25%" };
  await mkdir(directory, { recursive: true });
  await writeFile(
    path,
    JSON.stringify({ name: "big", version, nodeGroups: { control: { role: "control-plane" }, workers } }),
  );
  return path;
}

async function measure(size: number): Promise<Map<string, number>> {
  const keelson = keelsonAt(`size-${size}`);
  const figures = new Map<string, number>();
  const time = async (label: string, ...args: string[]): Promise<void> => {
    const seconds = await secondsOf(() => keelson(...args, ...patience));
    figures.set(`${label} (s)`, seconds).set(`  ${label}, for each node (s)`, seconds / size);
    console.error(`${size} nodes: ${label} in ${seconds.toFixed(1)} s`);
  };
  const requireReady = async (version: string): Promise<void> => {
    const status = await keelson<ClusterStatus>("status", "big");
    if (status.state !== "ready" || status.machines.length !== size || !status.version.startsWith(`${version}.`))
      throw new Error(`the cluster is ${status.state} at ${status.version}, with ${status.machines.length} machines`);
  };

  const first = await writeClusterFile(size, from);
  const second = await writeClusterFile(size, to);
  for (const file of [first, second]) await keelson("fetch", file);
  await run(["sync"]);
  await time("up", "up", first);
  await requireReady(from);
  await time("upgrade", "up", second);
  await requireReady(to);
  const { pid } = await keelson<ControllerInfo>("controller", "status");
  figures.set("controller's peak memory (MiB)", memoryOf(pid, "VmHWM"));
  await time("down", "down", "big");
  return figures;
}

const sizes = (process.env.SIZES ?? "5,13,25").split(",").map(Number);
const results: Map<string, number>[] = [];
for (const size of sizes) results.push(await measure(size));
const rows = [...(results[0]?.keys() ?? [])].map((label) => [
  label,
  ...results.map((figures) => figures.get(label)?.toFixed(1) ?? ""),
]);
console.log(
  `${hardware()}, from ${from} to ${to}\n\n${table([["", ...sizes.map((size) => `${size} NODES`)], ...rows])}`,
);
