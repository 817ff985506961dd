/** The oldest Keelson whose homes, clusters and backups must be taken over, built from this repository's history. */
import { existsSync, readFileSync } from "node:fs";
import { mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheDirectory } from "../../src/system/home.ts";
import { run } from "../../src/system/processes/run.ts";
import { repository, succeed } from "./site.ts";

const commit = "3f48932";
const checkout = join(cacheDirectory(), `keelson-${commit}`);

export const earlierProgram = join(checkout, "bin/keelson");

const lockedIn = (directory) => JSON.parse(readFileSync(join(directory, "package-lock.json"), "utf8")).packages;

/** Today's packages serve for as long as they include those that it imports, at the same versions. That saves compiling SQLite. */
async function providePackages() {
  const modules = join(checkout, "node_modules");
  const today = lockedIn(repository);
  const then = lockedIn(checkout);
  const isCovered = Object.keys(then[""].dependencies)
    .map((name) => `node_modules/${name}`)
    .every((path) => today[path]?.version === then[path].version);
  const marker = join(modules, ".own");
  if (existsSync(marker)) return;
  // A link may lead into another checkout that shares the cache, so it is made afresh.
  await rm(modules, { recursive: true, force: true });
  if (isCovered) return symlink(join(repository, "node_modules"), modules);
  await succeed(["npm", "ci", "--include=dev", "--no-audit", "--no-fund"], { cwd: checkout });
  await writeFile(marker, "");
}

async function unpack() {
  const archive = `${checkout}.tar`;
  const { code, stderr } = await run(["git", "archive", `--output=${archive}`, commit], {
    cwd: repository,
    mayFail: true,
  });
  if (code !== 0)
    throw new Error(`the tests need commit ${commit}; in a shallow clone, run \`git fetch --unshallow\`: ${stderr}`);
  await succeed(["tar", "--extract", `--file=${archive}`, `--directory=${checkout}`]);
  await rm(archive);
}

/** It also fetches what that release builds clusters from, so it needs an uplink. */
export async function prepareEarlierRelease() {
  const complete = join(checkout, "complete");
  if (existsSync(complete)) return providePackages();
  console.error(`setup: building commit ${commit} into ${checkout}`);
  await rm(checkout, { recursive: true, force: true });
  await mkdir(checkout, { recursive: true });
  await unpack();
  await providePackages();
  await succeed(["node", "scripts/build.mjs"], { cwd: checkout });
  for (const engine of ["kubernetes", "swarm"])
    await succeed([earlierProgram, "fetch", `examples/${engine}.yaml`], { cwd: checkout });
  await writeFile(complete, "");
}
