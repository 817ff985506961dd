/** The oldest Keelson whose homes, clusters and backups must be taken over, built from this repository's history. */
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheDirectory } from "../../src/system/home.ts";
import { run } from "../../src/system/processes/run.ts";
import { repository, succeed } from "./site.ts";

const commit = "3f48932";
const checkout = join(cacheDirectory(), `keelson-${commit}`);

export const earlierCheckout = checkout;
export const earlierProgram = join(checkout, "bin/keelson");

/** That release's SQLite binding is compiled here, wherever no build of it can be had. */
async function installPackages() {
  await succeed(["npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"], { cwd: checkout });
  await succeed(["npm", "rebuild", "better-sqlite3"], { cwd: checkout });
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
  const complete = join(checkout, "built");
  if (existsSync(complete)) return;
  console.error(`setup: building commit ${commit} into ${checkout}`);
  await rm(checkout, { recursive: true, force: true });
  await mkdir(checkout, { recursive: true });
  await unpack();
  await installPackages();
  await succeed(["node", "scripts/build.mjs"], { cwd: checkout });
  for (const engine of ["kubernetes", "swarm"])
    await succeed([earlierProgram, "fetch", `examples/${engine}.yaml`], { cwd: checkout });
  await writeFile(complete, "");
}
