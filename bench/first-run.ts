/**
 * Times what `npm start` does in a fresh clone with empty caches, for the last commit and for the first release.
 * Each first installs and downloads, and then brings its cluster up in a network namespace with no uplink.
 * So `fetch` does here what `up` would begin with, on both sides. The system's own packages are installed already.
 * The present code runs with compilers that only fail. Both take Kubernetes from packages, as the first release must.
 */
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { table } from "../src/cli/output/output.ts";
import { run } from "../src/system/processes/run.ts";
import { pathWithoutCompilers } from "../test/support/no-compiler.ts";
import { hardware, secondsOf, spread } from "./figures.ts";

interface Contender {
  readonly label: string;
  readonly commit: string;
  readonly hasCompiler: boolean;
}

const contenders: Contender[] = [
  { label: "this commit", commit: "HEAD", hasCompiler: false },
  { label: "the first release", commit: "3f48932", hasCompiler: true },
];
const file = "examples/kubernetes.yaml";
const timeout = 3_600_000;

/** The time of `up` is what the script prints, and the cluster goes down however that ended. */
const upAndDown = `ip link set lo up
trap 'bin/keelson down demo --yes >&2; bin/keelson controller stop >&2' EXIT
start=$(date +%s.%N)
bin/keelson up ${file} >&2
echo "$start $(date +%s.%N)"`;

async function measure({ label, commit, hasCompiler }: Contender, figures: Map<string, number>): Promise<void> {
  const work = await mkdtemp("/var/tmp/keelson-first-run.");
  try {
    const cwd = join(work, "clone");
    await run(["git", "clone", "--quiet", ".", cwd]);
    await run(["git", "checkout", "--quiet", commit], { cwd });
    const { scripts } = JSON.parse(await readFile(join(cwd, "package.json"), "utf8")) as { scripts: { start: string } };
    if (scripts.start !== `scripts/setup && bin/keelson up ${file}`)
      throw new Error(`at ${commit}, \`npm start\` does not do what this benchmark times`);
    const env = {
      KEELSON_HOME: join(work, "home"),
      KEELSON_CACHE: join(work, "cache"),
      KEELSON_SOURCE: "packages",
      npm_config_cache: join(work, "npm"),
      ...(!hasCompiler && { PATH: await pathWithoutCompilers(join(work, "bin")) }),
    };
    await run(["sync"]);
    const setup = await secondsOf(() => run(["scripts/setup"], { cwd, env, timeout }));
    const fetch = await secondsOf(() => run(["bin/keelson", "fetch", file], { cwd, env, timeout }));
    const { stdout } = await run(["unshare", "--net", "--mount", "sh", "-ec", upAndDown], { cwd, env, timeout });
    const [start = 0, end = 0] = stdout.split(" ").map(Number);
    figures.set(`${label} (s)`, setup + fetch + end - start);
    figures.set(`  ${label}: npm's packages and the build (s)`, setup);
    figures.set(`  ${label}: downloads and the machine image (s)`, fetch);
    figures.set(`  ${label}: up (s)`, end - start);
    console.error(`${label} in ${figures.get(`${label} (s)`)?.toFixed(0)} s`);
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}

const runs: Map<string, number>[] = [];
for (let index = 0; index < Number(process.env.RUNS ?? 3); index++) {
  const figures = new Map<string, number>();
  for (const contender of contenders) await measure(contender, figures);
  runs.push(figures);
}
console.log(`${hardware()}, ${runs.length} runs\n\n${table(spread(runs))}`);
