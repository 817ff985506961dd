/** Finds releases by their minor version. */
import { compareVersions } from "../basics/versions.ts";
import type { Source } from "./components.ts";
import { type Release, releases } from "./releases.ts";

export const minorOf = (version: string): string => version.split(".").slice(0, 2).join(".");

export function nextMinor(version: string): string {
  const [major, minor] = version.split(".");
  return `${major}.${Number(minor) + 1}`;
}

/** Both ends are included. It counts, and does not look in the table, which a running cluster's minor may have left. */
export function minorsBetween(from: string, to: string): string[] {
  const [major, first] = from.split(".");
  const steps = Number(to.split(".")[1]) - Number(first);
  return Array.from({ length: steps + 1 }, (_, step) => `${major}.${Number(first) + step}`);
}

export const findRelease = (version: string): Release | undefined =>
  releases.find(({ minor }) => minor === minorOf(version));

/** Returns the minors that a source has, oldest first. Upstream has them all. */
export const minorsFrom = (source: Source): string[] =>
  releases.filter((release) => release[source]).map(({ minor }) => minor);

export const oldestMinor = minorsFrom("upstream")[0] ?? "";

export const newestMinorFrom = (source: Source): string => minorsFrom(source).at(-1) ?? "";

/** Tells whether this version's minor is older than any that the table still has. */
export const hasLeftTable = (version: string): boolean => compareVersions(minorOf(version), oldestMinor) < 0;
