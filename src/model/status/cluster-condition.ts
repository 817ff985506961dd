/** Decides whether a cluster is ready, converging, degraded, failed, dying or stopped. */
import { releaseOf } from "../../spec/spec.ts";
import { architecturesOf, isFetchedFor } from "../state/builds.ts";
import { isUpgrading } from "../state/components.ts";
import type { Cluster, Machine } from "../state/entities.ts";
import { installerName } from "../state/installations.ts";
import { isRestoring } from "../state/restore.ts";
import type { State } from "../state/state.ts";
import { awaitsConfirmation, type Presence } from "./machine-condition.ts";
import type { ApplicationSummary, ClusterCondition, MachineSummary } from "./status.ts";
import { hasOwnTrouble, isAway, isHealthy } from "./status.ts";

export function conditionOf(
  state: State,
  machines: readonly MachineSummary[],
  applications: readonly ApplicationSummary[],
  seen: { presenceOf(machine: string): Presence },
): ClusterCondition {
  const { life, fault, readyVersion, spec, pause } = state.cluster;
  if (life !== "alive") return "dying";
  if (pause?.stage === "stopped") return "stopped";
  if (pause?.stage === "stopping") return "converging";
  // Removing a machine is one way to mend it, so the fault of one that is being destroyed fails nothing.
  const isStuck = (machine: Machine): boolean =>
    (machine.life !== "dead" && !!machine.fault?.permanent) || awaitsConfirmation(state, machine);
  if (fault?.permanent || state.all("machine").some(isStuck)) return "failed";
  if (machines.some(({ isAhead }) => isAhead)) return "failed";
  const units = applications.flatMap((application) => application.units);
  const presences = machines.map(({ name }) => seen.presenceOf(name));
  // A report made before the latest change says nothing about that change, whether good or bad.
  const current = presences.every((presence) => presence.current || !presence.connected);
  if (current && units.some(({ status, machine }) => status === "blocked" && seen.presenceOf(machine).connected))
    return "failed";
  const rolling = state.all("permit").length > 0 || state.all("report").some((report) => report.wantsPermit);
  const unfinished =
    !current ||
    pause?.isFrozen ||
    state.cluster.unaligned ||
    state.all("machine").some(({ reboot }) => reboot) ||
    isRestoring(state.cluster) ||
    state.cluster.restoringVolumes ||
    machines.some((machine) => ["pending", "starting", "removing"].includes(machine.state)) ||
    applications.some((application) => application.life !== "alive") ||
    architecturesOf(state).some((architecture) => !isFetchedFor(state, architecture)) ||
    state.all("departure").length > 0;
  const allRunning = machines.every((machine) => machine.state === "running");
  if (!unfinished && !fault && allRunning && units.every(isHealthy)) return "ready";
  const installing = applications.some(({ name, status }) => name === installerName && status === "maintenance");
  const changing =
    unfinished ||
    rolling ||
    installing ||
    isUpgrading(state.cluster) ||
    !!state.cluster.rotation ||
    readyVersion !== releaseOf(spec);
  const machineAway = machines.some((machine) => isAway(machine.state));
  if (pause) return "converging";
  return readyVersion && (machineAway || !changing) ? "degraded" : "converging";
}

/** A cluster that is ready between two steps of an upgrade, or two phases of a rotation, has not arrived yet. */
export function withUpgrade(cluster: Cluster, condition: ClusterCondition): ClusterCondition {
  if (condition === "dying" || condition === "stopped" || !(isUpgrading(cluster) || cluster.rotation)) return condition;
  if (cluster.components?.fault) return "failed";
  return condition === "ready" ? "converging" : condition;
}

/** Once the cluster itself is ready, the user applications decide. They can degrade it, and never fail it. */
export function withUserApplications(userApplications: readonly ApplicationSummary[]): ClusterCondition {
  const units = userApplications.flatMap((application) => application.units);
  const isLeaving = userApplications.some(({ life }) => life === "dead");
  if (isLeaving || units.some(({ busy }) => busy)) return "converging";
  return units.every(isHealthy) && !userApplications.some(hasOwnTrouble) ? "ready" : "degraded";
}
