/**
 * Times `keelson up` of the local examples, from no controller and no machines, with a warm cache. Phases come from the
 * cluster's events. Run it with `npm run bench`, and `RUNS=9` for more runs.
 */

import { readdirSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { table } from "../src/cli/output.ts";
import { readIfPresent } from "../src/system/files.ts";
import { run } from "../src/system/run.ts";
import { spread } from "./figures.ts";

interface Event {
  readonly at: string;
  readonly subject: string;
  readonly message: string;
}

/** Each ends with the last event that matches. */
const phases: Readonly<Record<string, RegExp>> = {
  "controller started, plan stored": /^demo add cluster/,
  "machines booted": /^\S+ created, at/,
  "agents connected": /^containerd\S+ maintenance: starting containerd/,
  "etcd healthy": /^etcd\S+ active/,
  "images imported": /^containerd\S+ active/,
  "API server ready": /^control\S+ maintenance: starting kube-controller-manager/,
  "nodes Ready": /^(control|workers)\S+ active/,
  "DNS answers": /^coredns\S+ active/,
};
/** Long enough for every charm to have made one of its periodic passes. */
const idleTime = 35_000;

const root = process.env.KEELSON_TEST_ROOT;
if (!root) throw new Error("run this with `npm run bench`");

const rssOf = (pid: string | number): number =>
  Number(/^VmRSS:\s+(\d+)/m.exec(readIfPresent(`/proc/${pid}/status`) ?? "")?.[1]) / 1024;

function agentsOf(uuid: string): string[] {
  const says = (pid: string, file: string, text: string): boolean =>
    readIfPresent(`/proc/${pid}/${file}`)?.includes(text) ?? false;
  return readdirSync("/proc").filter(
    (pid) => /^\d+$/.test(pid) && says(pid, "cmdline", "agent.cjs") && says(pid, "cgroup", uuid.slice(0, 8)),
  );
}

async function measure(home: string, withMemory: boolean): Promise<Map<string, number>> {
  const keelson = async <T>(...args: string[]): Promise<T> =>
    JSON.parse(
      (await run(["bin/keelson", ...args, "--format", "json"], { env: { KEELSON_HOME: home }, timeout: 600_000 }))
        .stdout,
    ) as T;
  const figures = new Map<string, number>();
  const time = async (name: string, ...args: string[]): Promise<void> => {
    const start = Date.now();
    await keelson(...args);
    figures.set(`${name} (s)`, (Date.now() - start) / 1000);
  };

  const start = Date.now();
  await time("up", "up", "examples/kubernetes.yaml");
  const events = await keelson<Event[]>("events", "demo", "--lines", "10000");
  for (const [name, pattern] of Object.entries(phases)) {
    const end = events.findLast(({ subject, message }) => pattern.test(`${subject} ${message}`));
    if (!end) throw new Error(`no event ends the phase "${name}"`);
    figures.set(`  ${name}, at (s)`, (Date.parse(end.at) - start) / 1000);
  }
  await time("a second up", "up", "examples/kubernetes.yaml");
  if (withMemory) {
    await sleep(idleTime);
    const [{ pid }, { uuid }] = [
      await keelson<{ pid: number }>("controller", "status"),
      await keelson<{ uuid: string }>("status", "demo"),
    ];
    figures.set("idle controller, RSS (MiB)", rssOf(pid));
    figures.set("largest idle agent, RSS (MiB)", Math.max(...agentsOf(uuid).map(rssOf)));
  }
  await time("one more worker", "scale", "demo", "workers", "3");
  await time("down", "down", "demo", "--yes");
  await time("Swarm: up", "up", "examples/swarm.yaml");
  await time("Swarm: one more worker", "scale", "swarm", "workers", "3");
  await time("Swarm: down", "down", "swarm", "--yes");
  return figures;
}

const runs: Map<string, number>[] = [];
for (let index = 0; index < Number(process.env.RUNS ?? 5); index++) {
  runs.push(await measure(join(root, `run-${index}`, "home"), index === 0));
  console.error(`run ${index + 1}: up in ${runs[index]?.get("up (s)")} s`);
}
console.log(
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}, ${runs.length} runs\n`,
);
console.log(table(spread(runs)));
