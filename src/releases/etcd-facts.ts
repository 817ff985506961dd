/** What differs between the versions of etcd, and which of them can follow which. */
import { compareVersions } from "../basics/versions.ts";
import { strongCiphers } from "./kubernetes-facts.ts";

const isAtLeast = (version: string, lowest: string): boolean => compareVersions(version, lowest) >= 0;
const minorNumber = (version: string): number => Number(version.split(".")[1]);

/** Keelson's first release ran this version, and left no note of it in the data. */
export const firstEtcd = "3.4.16";

/** `etcdutl` works on files. It came with 3.5, and from 3.6 `etcdctl` can neither check nor restore a snapshot. */
export const hasEtcdutl = (version: string): boolean => isAtLeast(version, "3.5");

export function etcdPrograms(version: string): string[] {
  return hasEtcdutl(version) ? ["etcd", "etcdctl", "etcdutl"] : ["etcd", "etcdctl"];
}

/** The API server's streaming lists and consistent reads from its cache need an etcd that tells its progress when asked. */
export function etcdAnswersProgressRequests(version: string): boolean {
  return isAtLeast(version, isAtLeast(version, "3.5") ? "3.5.13" : "3.4.31");
}

/** A member replaces the part of its log that it has applied with a snapshot after this many entries. */
export const entriesPerRaftSnapshot = 10_000;

/**
 * The flags that every member has. Progress notifications keep the API server's caches of quiet kinds current, and the
 * initial check keeps a member whose data differs from the others' from serving it.
 */
export function etcdFlags(version: string): string[] {
  const renamed = isAtLeast(version, "3.6")
    ? ["--watch-progress-notify-interval=5s", "--feature-gates=InitialCorruptCheck=true"]
    : ["--experimental-watch-progress-notify-interval=5s", "--experimental-initial-corrupt-check"];
  // With a pre-vote, a member that returns does not force an election. Both of these are defaults from 3.5.
  const laterDefaults = isAtLeast(version, "3.5") ? [] : ["--pre-vote", "--logger=zap"];
  return [
    `--snapshot-count=${entriesPerRaftSnapshot}`,
    `--cipher-suites=${strongCiphers.join(",")}`,
    ...renamed,
    ...laterDefaults,
  ];
}

/** etcd 3.4 starts on arm64 only when told so, and ignores the variable elsewhere. Later versions warn of it. */
export function etcdEnvironment(version: string): string[] {
  return isAtLeast(version, "3.5") ? [] : ["ETCD_UNSUPPORTED_ARCH=arm64"];
}

/** What a member answers at `/version`. The last two have 0 for their patch, or are words while they are not known. */
export interface EtcdVersions {
  readonly etcdserver?: string;
  readonly etcdcluster?: string;
  readonly storage?: string;
}

export const isSameEtcdMinor = (one: string, other: string): boolean => minorNumber(one) === minorNumber(other);

/** The cluster's version follows once every member runs a minor, and from 3.6 each member's storage follows that. */
export function hasFollowed(version: string, { etcdserver, etcdcluster = "", storage = "" }: EtcdVersions): boolean {
  const hasStorageFollowed = !isAtLeast(version, "3.6") || isSameEtcdMinor(storage, version);
  return etcdserver === version && isSameEtcdMinor(etcdcluster, version) && hasStorageFollowed;
}

/** etcd 3.6 has no v2 store. It will not start on one that has keys, and panics on a v2 request in its log. */
export const dropsV2Store = (from: string, to: string): boolean => !isAtLeast(from, "3.6") && isAtLeast(to, "3.6");

/**
 * The lowest patch from which a minor may be left, as etcd's upgrade guides give it. 3.5.32 makes the two stores' lists
 * of members agree as it starts. Without that, 3.6 brings back members that were removed or that a 3.4 restore left.
 */
const lowestToLeave: Readonly<Record<number, string>> = { 5: "3.5.32", 6: "3.6.11" };

/** Says why members that run one version cannot be restarted on another, if they cannot. */
export function etcdStepProblem(from: string, to: string): string | undefined {
  if (!isAtLeast(to, from)) return `etcd cannot go down from ${from} to ${to}`;
  const minors = minorNumber(to) - minorNumber(from);
  if (minors > 1) return `etcd cannot skip a minor version, as it would from ${from} to ${to}`;
  const lowest = lowestToLeave[minorNumber(from)];
  if (minors === 1 && lowest && !isAtLeast(from, lowest))
    return `etcd ${from} must go to ${lowest} or a later patch before it goes to ${to}`;
}
