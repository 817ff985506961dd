/** Chooses the components of a new cluster, and the steps of one that runs. */
import { KeelsonError } from "../../basics/errors.ts";
import { compareVersions } from "../../basics/versions.ts";
import { wasFetched } from "../../model/state/builds.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Components, SourceChoice } from "../../releases/components.ts";
import { endOfLifeNotice, supportOf, wayBackIntoTable } from "../../releases/end-of-life.ts";
import {
  findRelease,
  hasLeftTable,
  minorOf,
  minorsBetween,
  minorsFrom,
  newestMinorFrom,
  oldestMinor,
} from "../../releases/minors.ts";
import { hostPackages, raised, stepsBetween } from "../../releases/steps.ts";

export function versionProblem(version: string): string | undefined {
  if (findRelease(version)) return;
  const problem = `Kubernetes ${version} is not supported. Choose from: ${minorsFrom("upstream").join(", ")}.`;
  return hasLeftTable(version) ? `${problem} To keep it in a cluster that runs it, leave \`version\` out.` : problem;
}

/** `remedy` is what the user can do without changing the source. */
function lacking(what: string, { source, reason, hint }: SourceChoice, remedy = ""): KeelsonError {
  return new KeelsonError(
    "refused",
    `${what} cannot be had from ${source}, which Keelson uses because ${reason}`,
    `${hint} ${remedy}`.trim(),
  );
}

/** Returns the source's components for a minor, or for an exact version. */
function componentsOf(version: string, choice: SourceChoice, remedy?: string): Components {
  const release = findRelease(version);
  if (!release) throw new KeelsonError("invalid", versionProblem(version) ?? "");
  const components = release[choice.source];
  if (!components) throw lacking(`Kubernetes ${version}`, choice, remedy);
  return version === release.minor ? components : { ...components, kubernetes: version };
}

export function componentsForNew(version: string | undefined, choice: SourceChoice): Components {
  const newest = newestMinorFrom(choice.source);
  return componentsOf(version ?? newest, choice, `Or set \`version: "${newest}"\`, the newest that they have.`);
}

/** A restore keeps the backup's Kubernetes, even one that has left the table. All else is as for a new cluster. */
export function componentsForRestore(version: string, etcd: string | undefined, choice: SourceChoice): Components {
  const components = { ...componentsOf(hasLeftTable(version) ? oldestMinor : version, choice), kubernetes: version };
  if (!etcd || compareVersions(etcd, components.etcd) <= 0) return components;
  // An older etcd may not read a newer one's snapshot. Upstream has every version, and packages have only one.
  if (choice.source !== "upstream") throw lacking(`etcd ${etcd}, which made this backup,`, choice);
  return { ...components, etcd };
}

/** Returns the cluster's components with the runtime that `up` has shown, or else with the source's for its minor. */
export function componentsForJoining({ running, ahead }: ComponentRecord, choice: SourceChoice): Components {
  const shown = ahead.find(({ containerd }) => containerd !== hostPackages);
  const { containerd, runc, cni, pause } = shown ?? componentsForRestore(running.kubernetes, undefined, choice);
  return { ...running, containerd, runc, cni, pause };
}

/** Tells the user of a new cluster that its release is at its end of life, why it got that one, and what to do. */
export function warningForNew(
  asked: string | undefined,
  { kubernetes }: Components,
  choice: SourceChoice,
  now: number,
): string | undefined {
  const release = findRelease(kubernetes);
  if (!release) return `Kubernetes ${minorOf(kubernetes)} is past its end of life. ${wayBackIntoTable(kubernetes)}`;
  if (supportOf(release, now) === "supported") return;
  const notice = endOfLifeNotice(release, now);
  const newest = newestMinorFrom(choice.source);
  if (asked && release.minor !== newest)
    return `${notice}. The cluster gets it because its \`version\` is ${asked}. The newest that can be had is ${newest}.`;
  if (newest === newestMinorFrom("upstream"))
    return `${notice}. It is the newest that this Keelson has. Update Keelson.`;
  return `${notice}. It is the newest that can be had from ${choice.source}, which Keelson uses because ${choice.reason}. ${choice.hint}`;
}

export interface Standing {
  /** The highest version that any machine may be running. */
  readonly reached: string;
  /** The lowest version that any machine may be running. */
  readonly settled?: string;
  /** The version that an earlier `up` has set the cluster on its way to. */
  readonly intended?: string;
}

/**
 * Returns the version that a running cluster is to have, which is a bare minor if the table is to give the patch.
 * Leaving the version out, or naming only the minor that is running, never upgrades.
 */
export function resolveVersion(wanted: string | undefined, standing: Standing): string {
  const { reached, settled = reached, intended = reached } = standing;
  if (wanted === undefined || wanted === minorOf(intended)) return intended;
  if (wanted === minorOf(reached)) return reached;
  if (compareVersions(wanted, reached) < 0) {
    throw new KeelsonError(
      "refused",
      `Kubernetes cannot be downgraded from ${reached} to ${wanted}`,
      `Keep ${reached}, or restore a backup that was made at ${wanted}.`,
    );
  }
  if (minorOf(settled) !== minorOf(reached) && minorOf(wanted) !== minorOf(reached)) {
    throw new KeelsonError(
      "refused",
      `the upgrade from ${settled} to ${reached} has not finished`,
      `Finish it with version ${minorOf(reached)} first.`,
    );
  }
  const path = minorsBetween(reached, wanted);
  if (path.length > 2) {
    throw new KeelsonError(
      "refused",
      `an upgrade from ${reached} to ${wanted} would skip a minor version`,
      hasLeftTable(reached) ? wayBackIntoTable(reached) : `Go one step at a time: ${path.join(" → ")}.`,
    );
  }
  return wanted;
}

/** Returns the steps to a version. A cluster keeps any component that is newer than the source's. */
function stepsTo(version: string, { running, joining = running }: ComponentRecord, choice: SourceChoice): Components[] {
  const isOnOffer = findRelease(version)?.[choice.source] !== undefined;
  if (version === running.kubernetes && !isOnOffer) return [];
  const wanted = componentsOf(version, choice, `Or keep \`version: "${minorOf(running.kubernetes)}"\`.`);
  return stepsBetween(running, raised(raised(running, joining), wanted));
}

/** No machine starts before all the programs have been fetched. A restore is bound to its snapshot's versions. */
function hasNeverRun(state: State): boolean {
  const isRestored = state.all("artifact").some(({ application }) => application);
  // Any version counts, since a step names its programs before the cluster has them.
  const hasPrograms = state
    .entries("artifact")
    .some(([id, artifact]) => id.startsWith("kube-apiserver@") && wasFetched(artifact));
  return !state.cluster.readyVersion && !isRestored && !hasPrograms;
}

export function reviseRecord(
  state: State,
  record: ComponentRecord,
  wanted: string | undefined,
  choice: SourceChoice,
): ComponentRecord {
  const { running, previous, snapshot, fault } = record;
  // No machine runs a runtime that was never fetched, so it can be chosen again, from the source as that is now.
  const isJoined = wasFetched(state.get("artifact", `containerd@${record.joining?.containerd}`));
  const joining = isJoined ? record.joining : undefined;
  if (hasNeverRun(state)) return { running: componentsForNew(wanted, choice), ahead: [] };
  const version = resolveVersion(wanted, {
    reached: running.kubernetes,
    settled: previous?.kubernetes,
    // A version that could not be fetched, such as a mistyped one, must not hold up its correction.
    intended: fault ? undefined : record.ahead.at(-1)?.kubernetes,
  });
  const ahead = stepsTo(version, { ...record, joining }, choice);
  return { running, previous, ahead, joining, snapshot: previous || ahead.length > 0 ? snapshot : undefined };
}
