/**
 * The real controller, command and dashboard against 1,000 and 5,000 simulated machines. `SIZES=300,600` gives other
 * sizes, and `IDLE=10` a shorter rest. `PROFILE=DIRECTORY` writes there a CPU profile of each thread during `up`.
 */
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
import { run } from "../src/system/processes/run.ts";
import { directoryOf, hardware, keelsonAt, memoryOf, secondsOf } from "./figures.ts";
import { runController } from "./scale/controller.ts";
import { timeDashboard } from "./scale/dashboard.ts";
import type { Tally } from "./scale/fleet.ts";
import { Fleets, serveFleet } from "./scale/fleets.ts";

const idleSeconds = Number(process.env.IDLE ?? 60);

/** In seconds, at the usual 100 ticks to one. */
function processorTime(pid: number | undefined): number {
  const [user = 0, system = 0] =
    readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11, 13).map(Number) ?? [];
  return (user + system) / 100;
}

async function startController(home: string, size: number, fleet: Fleets): Promise<ChildProcess> {
  const child = fork(process.argv[1] ?? "", ["controller", `${size}`], { env: { ...process.env, KEELSON_HOME: home } });
  await new Promise<void>((resolve) =>
    child.on("message", ({ name, credentials }: { name?: string; credentials: Credentials }) =>
      name ? fleet.start(name, credentials) : resolve(),
    ),
  );
  return child;
}

const repeats = 5;
const medianOf = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

async function millisecondsOf(task: () => Promise<unknown>): Promise<number> {
  const times = [];
  for (let repeat = 0; repeat < repeats; repeat++) times.push(await secondsOf(task));
  return 1000 * medianOf(times);
}

async function stop(child: ChildProcess): Promise<void> {
  child.kill();
  await once(child, "exit");
}

async function measure(size: number): Promise<Map<string, number>> {
  const name = `scale/${size}`;
  const fleet = new Fleets(`${size}`);
  const figures = new Map<string, number>();
  const keelson = keelsonAt(name);
  const home = join(directoryOf(name), "home");
  const file = join(directoryOf(name), "cluster.yaml");
  const note = (label: string, value: number): void =>
    console.error(`${size}: ${label}: ${figures.set(label, value).get(label)?.toFixed(2)}`);
  const most = (tallies: readonly Tally[], field: keyof Tally): number =>
    Math.max(...tallies.map((tally) => tally[field]));
  const mean = (tallies: readonly Tally[], field: keyof Tally): number =>
    tallies.reduce((sum, tally) => sum + tally[field], 0) / tallies.length;
  const revision = async (): Promise<number> => (await keelson<ControllerInfo>("controller", "status")).revision;
  const nodeGroups = { control: { role: "control-plane" }, workers: { role: "worker", count: size - 1 } };
  mkdirSync(home, { recursive: true });
  writeFileSync(file, JSON.stringify({ name: "big", nodeGroups, network: { podCidr: "10.128.0.0/11" } }));
  let controller = await startController(home, size, fleet);

  const agentsBefore = processorTime(process.pid);
  note("from up to settled (s)", await secondsOf(() => keelson("up", file)));
  note("  processor time of the controller (s)", processorTime(controller.pid));
  note("  processor time of all the agents (s)", processorTime(process.pid) - agentsBefore);
  note("  controller's peak memory so far (MiB)", memoryOf(controller.pid ?? 0, "VmHWM"));
  note("  memory of all the agents (MiB)", memoryOf(process.pid));
  const first = await fleet.takeTallies();
  note("  calls from a machine", mean([...first.values()], "calls"));
  note("  view changes sent to a machine", mean([...first.values()], "messages"));
  note("  connections from a machine", mean([...first.values()], "connections"));
  if (process.env.PROFILE) {
    controller.send("end profile");
    await Promise.all([once(controller, "message"), fleet.endProfiles()]);
  }

  note(
    "status (ms)",
    await millisecondsOf(() => run(["bin/keelson", "status", "big"], { env: { KEELSON_HOME: home } })),
  );
  note("status as JSON (ms)", await millisecondsOf(() => keelson("status", "big")));
  const { url } = await keelson<{ url: string }>("dashboard");
  note("the dashboard shows the machines (ms)", 1000 * medianOf(await timeDashboard(url, "big", size - 1, repeats)));

  const others = new Set([...(await fleet.takeTallies()).keys()].filter((machine) => machine.startsWith("workers")));
  note("one more worker (s)", await secondsOf(() => keelson("scale", "big", "workers", `${size}`)));
  const tallies = [...(await fleet.takeTallies())].flatMap(([machine, tally]) => (others.has(machine) ? tally : []));
  note("  most view changes sent to another worker", most(tallies, "messages"));
  note("  the largest of those (bytes)", most(tallies, "largest"));
  note("  most services restarted on another worker", most(tallies, "starts"));

  const before = await revision();
  const spent = processorTime(controller.pid);
  const spentByAgents = processorTime(process.pid);
  await sleep(idleSeconds * 1000);
  note("idle controller (% of a core)", (100 * (processorTime(controller.pid) - spent)) / idleSeconds);
  note("  all the agents meanwhile (% of a core)", (100 * (processorTime(process.pid) - spentByAgents)) / idleSeconds);
  note("  store transactions meanwhile", (await revision()) - before);
  note("controller's peak memory (MiB)", memoryOf(controller.pid ?? 0, "VmHWM"));

  await stop(controller);
  const reunion = await secondsOf(async () => {
    controller = await startController(home, size, fleet);
    // Each look costs in proportion to the size, and must not take the cores from the agents.
    for (const start = Date.now(); ; await sleep(size)) {
      const { state, machines } = await keelson<ClusterStatus>("status", "big");
      if (state === "ready") return;
      const back = machines.filter((machine) => machine.state === "running").length;
      console.error(`${size}: ${back} machines are back after ${Math.round((Date.now() - start) / 1000)} s`);
    }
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
const sizes = (process.env.SIZES ?? "1000,5000").split(",").map(Number);
const results: Map<string, number>[] = [];
for (const size of sizes) results.push(await measure(size));
const rows = [...(results[0]?.keys() ?? [])].map((label) => [
  label,
  ...results.map((figures) => `${Number(figures.get(label)?.toFixed(1))}`),
]);
console.log(`${hardware()}\n\n${table([["", ...sizes.map((size) => `${size} MACHINES`)], ...rows])}`);
process.exit();
