/** Follows the memory and the open files of Keelson's own processes. */
import { readdirSync, readFileSync } from "node:fs";
import { memoryOf } from "../figures.ts";
import { processesOf, programOf } from "../processes.ts";

interface Sample {
  /** The resident size would not do, since the kernel drops the pages of programs whenever it likes. */
  readonly memory: number;
  readonly files: number;
}

/** A heap settles into its size during the first third, so growth is what the last third has more than the second. */
const tolerance: Sample = { memory: 3, files: 2 };

const isKeelsons = (pid: string): boolean => /^(agent|keelson-.*)$/.test(programOf(pid));
const machineOf = (pid: string): string =>
  /keelson-\w+-([\w-]+)/.exec(readFileSync(`/proc/${pid}/cgroup`, "utf8"))?.[1] ?? "";

function byThirds(samples: readonly Sample[], field: keyof Sample): number[][] {
  const third = samples.length / 3;
  return [0, 1, 2].map((index) => samples.slice(index * third, (index + 1) * third).map((each) => each[field]));
}

/** Garbage and kept connections come and go, and only a leak raises the lowest value. */
function hasGrown(samples: readonly Sample[], field: keyof Sample): boolean {
  const [, second = [], last = []] = byThirds(samples, field);
  return Math.min(...last) - Math.min(...second) > tolerance[field];
}

const rangeOf = (values: readonly number[]): string =>
  `${Math.round(Math.min(...values))} to ${Math.round(Math.max(...values))}`;

export class Growth {
  private readonly processes = new Map<string, { name: string; samples: Sample[] }>();

  constructor(uuid: string, controller: number) {
    this.processes.set(`${controller}`, { name: "the controller", samples: [] });
    for (const pid of processesOf(uuid).filter(isKeelsons))
      this.processes.set(pid, { name: `${programOf(pid)} on ${machineOf(pid)}`, samples: [] });
  }

  /** A process that has ended is forgotten, since its successor starts small whatever it leaks. */
  sample(): void {
    for (const [pid, { samples }] of this.processes) {
      const memory = memoryOf(pid, "RssAnon");
      if (Number.isNaN(memory)) this.processes.delete(pid);
      else samples.push({ memory, files: readdirSync(`/proc/${pid}/fd`).length });
    }
  }

  /** Returns a table with the range in each third of the time, and the names of the processes that grew. */
  verdict(): { rows: string[][]; growing: string[] } {
    const rows = [["", "OWN MEMORY (MIB), BY THIRDS", "OPEN FILES"]];
    const growing: string[] = [];
    for (const { name, samples } of this.processes.values()) {
      const fields = ["memory", "files"] as const;
      rows.push([name, ...fields.map((field) => byThirds(samples, field).map(rangeOf).join(", "))]);
      if (fields.some((field) => hasGrown(samples, field))) growing.push(name);
    }
    return { rows, growing };
  }
}
