/**
 * Times `up` of the shortest cluster file, and of that file with every add-on. They take turns, so that a slow spell of
 * the machine costs each the same. With `AGAINST=DIRECTORY`, the second is instead the shortest file under
 * another checkout, which must have been built.
 */
import { readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { table } from "../src/cli/output/output.ts";
import { run } from "../src/system/processes/run.ts";
import { directoryOf, hardware, keelsonAt, runCount, secondsOf, spread } from "./figures.ts";

interface Contender {
  readonly label: string;
  readonly file: string;
  readonly program?: string;
}

const shortest = "examples/kubernetes.yaml";

async function fileWithEveryAddon(): Promise<string> {
  const path = join(directoryOf("files"), "addons.yaml");
  await mkdir(directoryOf("files"), { recursive: true });
  await writeFile(
    path,
    `${readFileSync(shortest, "utf8")}addons: {metrics: true, loadBalancer: true, ingress: true}\n`,
  );
  return path;
}

/** Returns how long all cores together have been busy since the machine started. The kernel counts in hundredths. */
function processorSeconds(): number {
  const [user = 0, nice = 0, system = 0, , , irq = 0, softirq = 0] = readFileSync("/proc/stat", "utf8")
    .split(/\s+/)
    .slice(1, 8)
    .map(Number);
  return (user + nice + system + irq + softirq) / 100;
}

async function measure({ label, file, program }: Contender, home: string, figures: Map<string, number>): Promise<void> {
  const keelson = keelsonAt(home, program);
  await keelson("fetch", file);
  // No contender pays for writing out what the last one left.
  await run(["sync"]);
  const busyBefore = processorSeconds();
  const seconds = await secondsOf(() => keelson("up", file));
  figures.set(`${label} (s)`, seconds).set(`  ${label}: processor time (s)`, processorSeconds() - busyBefore);
  console.error(`${home}: ${label} in ${seconds.toFixed(1)} s`);
  await keelson("down", "demo", "--yes");
  await keelson("controller", "stop");
}

const other = process.env.AGAINST;
const contenders: Contender[] = [
  { label: "the shortest file", file: shortest },
  other
    ? { label: "the same, under the other checkout", file: shortest, program: join(other, "bin/keelson") }
    : { label: "with every add-on", file: await fileWithEveryAddon() },
];

const runs: Map<string, number>[] = [];
for (let index = 0; index < runCount; index++) {
  const figures = new Map<string, number>();
  // Each goes first as often as the other.
  const order = index % 2 === 0 ? contenders : contenders.toReversed();
  for (const [place, contender] of order.entries()) await measure(contender, `run-${index}-${place}`, figures);
  runs.push(figures);
}
console.log(`${hardware()}, ${runCount} runs\n\n${table(spread(runs))}`);
