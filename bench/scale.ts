/** The real controller and command against 100 and 1,000 simulated machines. `SIZES=300` gives other sizes. */
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";
import { table } from "../src/cli/output/output.ts";
import type { ClusterStatus } from "../src/model/status/status.ts";
import type { Credentials } from "../src/rpc/dial.ts";
import type { ControllerInfo } from "../src/rpc/session-methods.ts";
import { directoryOf, hardware, keelsonAt, memoryOf, secondsOf } from "./figures.ts";
import { runController } from "./scale/controller.ts";
import type { Tally } from "./scale/fleet.ts";
import { Fleets, serveFleet } from "./scale/fleets.ts";

const idleSeconds = Number(process.env.IDLE ?? 60);

/** In seconds, at the usual 100 ticks to one. */
function processorTime(pid: number | undefined): number {
  const [user = 0, system = 0] =
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13).map(Number) ?? [];
  return (user + system) / 100;
}

async function startController(home: string, fleet: Fleets): Promise<ChildProcess> {
  const execArgv = process.env.PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${process.env.PROFILE}`] : [];
  const child = fork(process.argv[1] ?? "", ["controller"], {
    execArgv,
    env: { ...process.env, KEELSON_HOME: home },
  });
  await new Promise<void>((resolve) =>
    child.on("message", ({ name, credentials }: { name?: string; credentials: Credentials }) =>
      name ? fleet.start(name, credentials) : resolve(),
    ),
  );
  return child;
}

async function stop(child: ChildProcess): Promise<void> {
  child.kill();
  await once(child, "exit");
}

async function measure(size: number): Promise<Map<string, number>> {
  const name = `scale/${size}`;
  const fleet = new Fleets();
  const figures = new Map<string, number>();
  const keelson = keelsonAt(name);
  const home = join(directoryOf(name), "home");
  const file = join(directoryOf(name), "cluster.yaml");
  const note = (label: string, value: number): void =>
    console.error(`${size}: ${label}: ${figures.set(label, value).get(label)?.toFixed(2)}`);
  const most = (tallies: readonly Tally[], field: keyof Tally): number =>
    Math.max(...tallies.map((tally) => tally[field]));
  const revision = async (): Promise<number> => (await keelson<ControllerInfo>("controller", "status")).revision;
  const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: size - 1 } };
  mkdirSync(home, { recursive: true });
  writeFileSync(file, JSON.stringify({ name: "big", nodeGroups, network: { podCidr: "10.128.0.0/12" } }));
  let controller = await startController(home, fleet);

  note("from up to settled (s)", await secondsOf(() => keelson("up", file)));
  const statuses = [];
  for (let run = 0; run < 5; run++) statuses.push(await secondsOf(() => keelson("status", "big")));
  note("status (ms)", 1000 * (statuses.sort((a, b) => a - b)[2] ?? 0));

  const others = [...(await fleet.takeTallies()).keys()].filter((machine) => machine.startsWith("workers"));
  note("one more worker (s)", await secondsOf(() => keelson("scale", "big", "workers", `${size}`)));
  const tallies = [...(await fleet.takeTallies())].flatMap(([machine, tally]) =>
    others.includes(machine) ? tally : [],
  );
  note("  most view changes sent to another worker", most(tallies, "messages"));
  note("  the largest of those (bytes)", most(tallies, "largest"));
  note("  most services restarted on another worker", most(tallies, "starts"));

  const before = await revision();
  const spent = processorTime(controller.pid);
  await sleep(idleSeconds * 1000);
  note("idle controller (% of a core)", (100 * (processorTime(controller.pid) - spent)) / idleSeconds);
  note("  store transactions meanwhile", (await revision()) - before);
  note("controller's peak memory (MiB)", memoryOf(controller.pid ?? 0, "VmHWM"));

  await stop(controller);
  const reunion = await secondsOf(async () => {
    controller = await startController(home, fleet);
    while ((await keelson<ClusterStatus>("status", "big")).state !== "ready") await sleep(200);
  });
  note("settled after the controller restarts (s)", reunion);
  note("  most files written on a machine", most([...(await fleet.takeTallies()).values()], "writes"));
  note("  store transactions meanwhile ", (await revision()) - before);
  note("  controller's peak memory (MiB)", memoryOf(controller.pid ?? 0, "VmHWM"));
  await fleet.stop();
  await stop(controller);
  return figures;
}

if (!isMainThread) await serveFleet();
if (process.argv[2] === "controller") await runController();
const sizes = (process.env.SIZES ?? "100,1000").split(",").map(Number);
const results: Map<string, number>[] = [];
for (const size of sizes) results.push(await measure(size));
const rows = [...(results[0]?.keys() ?? [])].map((label) => [
  label,
  ...results.map((figures) => `${Number(figures.get(label)?.toFixed(1))}`),
]);
console.log(`${hardware()}\n\n${table([["", ...sizes.map((size) => `${size} MACHINES`)], ...rows])}`);
process.exit();
