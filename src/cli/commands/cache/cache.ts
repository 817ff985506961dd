import { existsSync, lstatSync, renameSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../../basics/errors.ts";
import { plural } from "../../../basics/names.ts";
import { formatSize } from "../../../basics/size.ts";
import { tryLock } from "../../../system/file-lock.ts";
import { cacheDirectory } from "../../../system/home.ts";
import { run } from "../../../system/processes/run.ts";
import { confirm } from "../../input/confirm.ts";
import type { Consent } from "../../output/file.ts";
import { type Formatted, note, print, printable, table } from "../../output/output.ts";
import { type Item, inventoryOf, kinds } from "./inventory.ts";
import { needsOf, unclaimedMachine } from "./needs.ts";

type Measured = Item & { readonly bytes: number };

async function measure(items: readonly Item[]): Promise<Measured[]> {
  const measured: Measured[] = [];
  for (const item of items) {
    const stats = lstatSync(item.path, { throwIfNoEntry: false });
    const usage = stats?.isDirectory() && (await run(["du", "-skx", item.path], { mayFail: true })).stdout;
    measured.push({ ...item, bytes: usage ? 1024 * Number.parseInt(usage, 10) : (stats?.size ?? 0) });
  }
  return measured;
}

const bytesOf = (items: readonly Measured[]): number => items.reduce((sum, { bytes }) => sum + bytes, 0);
const sizeOf = (items: readonly Measured[]): string => (items.length > 0 ? formatSize(bytesOf(items)) : "-");
const useOf = ({ neededBy, isCurrent }: Item): string =>
  neededBy.length > 0 ? "needed" : isCurrent ? "current" : "old";

function asResult(item: Measured): object {
  const { kind, name, path, bytes, neededBy } = item;
  return { kind, name, path, bytes, use: useOf(item), neededBy };
}

export async function show(options: Formatted): Promise<void> {
  const cache = cacheDirectory();
  const items = await measure(inventoryOf(cache, needsOf(cache)));
  await print(options, { cache, bytes: bytesOf(items), items: items.map(asResult) }, () => {
    if (items.length === 0) return printable(`${cache} holds nothing of Keelson's.`);
    const rows = kinds.map((kind) => [
      kind,
      ...["needed", "current", "old"].map((use) =>
        sizeOf(items.filter((item) => item.kind === kind && useOf(item) === use)),
      ),
    ]);
    const clusters = [...new Set(items.flatMap(({ neededBy }) => neededBy))];
    return [
      printable(`${cache} holds ${sizeOf(items)}.`),
      "",
      table([["KIND", "CLUSTERS NEED", "FOR THE NEXT CLUSTER", "OLD"], ...rows]),
      "",
      printable(clusters.length > 0 ? `It is used by ${clusters.join(", ")}.` : "No cluster uses it."),
      ...(items.some((item) => useOf(item) === "old") ? ["Next: keelson cache clean"] : []),
    ].join("\n");
  });
}

function removableIn(cache: string, all: boolean): Item[] {
  const needs = needsOf(cache);
  const stranger = unclaimedMachine(cache, needs);
  if (stranger) {
    throw new KeelsonError(
      "refused",
      `the machine ${stranger} runs from this cache, and its controller has not said what it needs`,
      "With that cluster's KEELSON_HOME, run `keelson controller stop` and then `keelson controller start`.",
    );
  }
  return inventoryOf(cache, needs).filter(({ neededBy, isCurrent }) => neededBy.length === 0 && (all || !isCurrent));
}

async function withCacheToItself<T>(cache: string, task: () => Promise<T>): Promise<T> {
  const releases = ["downloads.lock", "machines.lock"].map((name) => tryLock(join(cache, name)));
  try {
    if (releases.every(Boolean)) return await task();
    throw new KeelsonError("locked", "something is being downloaded or built in the cache", "Try again afterwards.");
  } finally {
    for (const release of releases) release?.();
  }
}

/** Everything goes out of use in one stroke, and an image that is half deleted never has its own name. */
async function remove(items: readonly Item[]): Promise<void> {
  const folders: string[] = [];
  for (const { kind, path, entries } of items) {
    for (const entry of entries) rmSync(entry, { force: true });
    if (kind === "unfinished work") folders.push(path);
    else if (kind !== "machine image") rmSync(path, { force: true });
    else {
      rmSync(`${path}.removing`, { recursive: true, force: true });
      renameSync(path, `${path}.removing`);
      folders.push(`${path}.removing`);
    }
  }
  for (const folder of folders) await rm(folder, { recursive: true, force: true });
}

export async function clean(options: Formatted & Consent & { all?: boolean }): Promise<void> {
  const cache = cacheDirectory();
  const { all = false } = options;
  const listed = await measure(existsSync(cache) ? removableIn(cache, all) : []);
  let removed: Measured[] = [];
  if (listed.length > 0) {
    note(printable(listed.map(({ kind, name, bytes }) => `  - ${kind} ${name} (${formatSize(bytes)})`).join("\n")));
    if (!options.yes) await confirm([`remove ${plural(listed.length, "item")} from ${cache}`]);
    removed = await withCacheToItself(cache, async () => {
      // A cluster may have been made while the user was reading.
      const stillRemovable = new Set(removableIn(cache, all).map(({ path }) => path));
      const items = listed.filter(({ path }) => stillRemovable.has(path));
      await remove(items);
      return items;
    });
  }
  await print(options, { cache, bytes: bytesOf(removed), removed: removed.map(asResult) }, () =>
    printable(
      removed.length > 0 ? `Freed ${sizeOf(removed)} in ${cache}.` : `There is nothing to remove from ${cache}.`,
    ),
  );
}
