/** What each test did on the present source, so that a later run takes only the tests that have not passed. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../src/system/digest.ts";
import { readIfPresent, writeAtomically } from "../../src/system/files.ts";
import { repository, succeed } from "../support/site.ts";

/** A change to the product, to how its programs are built or to the tests' images makes every result stale. */
const sources = [
  ...["bin", "src", "package-lock.json", "examples/kubernetes.yaml"],
  "test/mirror",
  ...["debian", "images", "recipes", "shell"].map((name) => `test/conformance/${name}.ts`),
  ":!*.test.ts",
];

export async function recordDirectory() {
  const listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ...sources];
  const names = (await succeed(listing, { cwd: repository })).split("\0").filter(Boolean).sort();
  const present = names.filter((name) => existsSync(join(repository, name)));
  const digest = sha256(present.map((name) => `${sha256(readFileSync(join(repository, name)))} ${name}\n`).join(""));
  return join(repository, "node_modules/.cache/conformance", digest.slice(0, 16));
}

/** Returns each test's last `seconds`, its `failure` and `log` if that run failed, and its count of `failedRuns`. */
export function readResults(directory) {
  return JSON.parse(readIfPresent(join(directory, "results.json")) ?? "{}");
}

export async function recordOutcomes(directory, outcomes) {
  const results = readResults(directory);
  for (const { name, seconds, failure, output } of outcomes) {
    const failedRuns = (results[name]?.failedRuns ?? 0) + (failure ? 1 : 0);
    const log = failure && join(directory, `${sha256(name).slice(0, 12)}.log`);
    if (log) await writeAtomically(log, `${name}\n\n${output}\n${failure}\n`, 0o644);
    results[name] = { seconds, failure, log, failedRuns };
  }
  await writeAtomically(join(directory, "results.json"), JSON.stringify(results, null, 2), 0o644);
}
