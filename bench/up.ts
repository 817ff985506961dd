/** Keelson and kubeadm in turn, on the same machines and programs. Run it with `npm run bench`, and `RUNS=9` for more runs. */
import { table } from "../src/cli/output/output.ts";
import { run } from "../src/system/processes/run.ts";
import { hardware, runCount, spread } from "./figures.ts";
import { runKeelson } from "./race/keelson.ts";
import { runKubeadm } from "./race/kubeadm.ts";
import { artifacts } from "./race/programs.ts";

const busybox = await artifacts.blobs.addFile("node_modules/.cache/test-tools/busybox");
const races: Map<string, number>[] = [];
const details: Map<string, number>[] = [];
for (let index = 0; index < runCount; index++) {
  const race = new Map<string, number>();
  const detail = new Map<string, number>();
  const contenders = {
    Keelson: () => runKeelson(index, busybox, detail),
    kubeadm: () => runKubeadm(false, busybox),
    "kubeadm, tuned": () => runKubeadm(true, busybox),
  };
  for (const [name, contend] of Object.entries(contenders)) {
    // So that none pays for writing out what the last one left.
    await run(["sync"]);
    const { ready, resolved, joined, joinedAtOnce } = await contend();
    race.set(`${name} (s)`, resolved).set(`  ${name}: nodes Ready, at (s)`, ready);
    race.set(`  ${name}: one more node Ready (s)`, joined);
    if (joinedAtOnce) race.set(`  ${name}: the first two Ready, from the end of init (s)`, joinedAtOnce);
    console.error(`run ${index + 1}: ${name} in ${resolved.toFixed(1)} s`);
  }
  races.push(race);
  details.push(detail);
}

const median = (name: string): number =>
  races.map((race) => race.get(`${name} (s)`) ?? 0).sort((a, b) => a - b)[races.length >> 1] ?? 0;
const ratios = ["kubeadm", "kubeadm, tuned"].map(
  (name) => `${(median("Keelson") / median(name)).toFixed(2)} of ${name}`,
);
console.log(
  `${hardware()}, ${runCount} runs\n\n${table(spread(races))}\n\nKeelson takes ${ratios.join("; ")}.\n\n${table(spread(details))}`,
);
