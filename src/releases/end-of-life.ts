/** What to tell a user whose Kubernetes gets no more fixes, or soon will not. */
import { findRelease, hasLeftTable, minorOf, nextMinor, oldestMinor } from "./minors.ts";
import type { Release } from "./releases.ts";

const day = 86_400_000;
const notice = 60 * day;

export type Support = "supported" | "ending" | "ended";

/** A release is supported to the end of its last day, in UTC. */
export function supportOf({ endOfLife }: Release, now: number): Support {
  const lastDay = Date.parse(endOfLife);
  if (now >= lastDay + day) return "ended";
  return now >= lastDay - notice ? "ending" : "supported";
}

/** Returns a sentence without its full stop, or nothing while the end is far off. */
export function endOfLifeNotice(release: Release, now: number): string | undefined {
  const { minor, endOfLife } = release;
  const support = supportOf(release, now);
  if (support === "ended")
    return `Kubernetes ${minor} reached its end of life on ${endOfLife}, and gets no more security fixes`;
  if (support === "ending") return `Kubernetes ${minor} reaches its end of life on ${endOfLife}`;
}

/** Says how a cluster gets back into the table once its minor has left it. */
export function wayBackIntoTable(version: string): string {
  return nextMinor(version) === oldestMinor
    ? `Set \`version: "${oldestMinor}"\` in its file and run \`keelson up\`.`
    : `Upgrade it to ${oldestMinor} with an earlier Keelson, one minor version at a time.`;
}

/** Returns the warning for a cluster that runs this version, if one is due. */
export function endOfLifeWarning(cluster: string, version: string, now: number): string | undefined {
  if (hasLeftTable(version))
    return `Kubernetes ${minorOf(version)} is past its end of life, and this Keelson no longer offers it. ${wayBackIntoTable(version)}`;
  const release = findRelease(version);
  const warning = release && endOfLifeNotice(release, now);
  if (!warning) return;
  const remedy = findRelease(nextMinor(version))
    ? `\`keelson versions ${cluster}\` shows the way up.`
    : "A newer Keelson has newer releases.";
  return `${warning}. ${remedy}`;
}
