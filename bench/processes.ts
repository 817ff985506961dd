/** The processes of a local cluster, and the processor time that they have used. */
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { readIfPresent } from "../src/system/files.ts";

const ticksPerSecond = 100;

/** A process may end at any moment, and then has no files. */
function fileOf(pid: string | number, name: string): string {
  try {
    return readIfPresent(`/proc/${pid}/${name}`) ?? "";
  } catch {
    return "";
  }
}

/** Lists the processes on a local cluster's machines, those of its pods included. */
export const processesOf = (uuid: string): string[] =>
  readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && fileOf(pid, "cgroup").includes(uuid.slice(0, 8)));

/** A script is named after its file, since all that Node.js runs would otherwise have one name. */
export function programOf(pid: string | number): string {
  const [first = "", ...others] = fileOf(pid, "cmdline").split("\0");
  const program = basename(first.split(" ")[0] ?? "");
  const script = program === "node" ? others.find((word) => !word.startsWith("-")) : undefined;
  return script ? basename(script, ".cjs") : program;
}

/** Returns the seconds that a process has used itself, and those of its children that have ended. */
function timesOf(pid: string | number): { own: number; children: number } {
  const stat = fileOf(pid, "stat");
  const [user = 0, system = 0, childUser = 0, childSystem = 0] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 15)
    .map(Number);
  return { own: (user + system) / ticksPerSecond, children: (childUser + childSystem) / ticksPerSecond };
}

/** Returns the seconds by program, the largest first. */
export function processorTimeOf(uuid: string, controller: number): [string, number][] {
  const totals = new Map<string, number>();
  const add = (name: string, seconds: number): unknown => totals.set(name, (totals.get(name) ?? 0) + seconds);
  for (const pid of [controller, ...processesOf(uuid)]) {
    const name = pid === controller ? "the controller" : programOf(pid);
    const { own, children } = timesOf(pid);
    add(name, own);
    add(`what ${name} ran`, children);
  }
  return [...totals].sort(([, a], [, b]) => b - a);
}
