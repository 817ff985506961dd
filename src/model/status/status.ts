/** What `status` prints as JSON. Fields and enum values may be added, and none removed. Times are ISO 8601. */

import type { Components } from "../../releases/components.ts";
import type { Mount } from "../../spec/sharing/mounts.ts";
import type { PublishedPort } from "../../spec/sharing/ports.ts";
import type { Spec } from "../../spec/spec.ts";
import type { BackupSummary } from "../backup/schedule.ts";
import type { CharmOrigin } from "../charm-meta/charm-origin.ts";
import type { RotationPhase } from "../state/authorities.ts";
import type { Life, Pause, RestoreStage, UnitStatus } from "../state/entities.ts";
import type { Installation } from "../state/installations.ts";

export type ClusterCondition = "ready" | "converging" | "degraded" | "failed" | "dying" | "stopped";

export type MachineCondition =
  "pending" | "starting" | "running" | "silent" | "unreachable" | "stopped" | "missing" | "failed" | "removing";

/** It once worked, and what its units last said is no longer news. */
export const isAway = (state: string): boolean => ["silent", "unreachable", "stopped", "missing"].includes(state);

export interface MachineSummary {
  /** This is set while the machine refuses the controller's record of the cluster as too old. */
  readonly isAhead?: true;
  readonly name: string;
  readonly nodeGroup: string;
  readonly nodeName: string | null;
  readonly address: string | null;
  /** Its floating IP, on a cloud. */
  readonly publicAddress: string | null;
  /** As the cluster file lists it, for an SSH host. */
  readonly host: string | null;
  /** If it dies it is replaced. This turns false when `autoRepair` finds that it must leave the machine. */
  readonly autoRepair: boolean;
  readonly state: MachineCondition;
  readonly message: string;
  readonly hint: string;
  readonly since: string;
}

export interface UnitSummary {
  readonly name: string;
  readonly machine: string;
  readonly life: Life;
  readonly leader: boolean;
  readonly status: UnitStatus["kind"];
  readonly message: string;
  readonly hint: string;
  readonly since: string;
  readonly detail: readonly string[];
  /** The units on the other side of the endpoint that it waits on, or in the way of its permit. */
  readonly waitingOn: readonly string[];
  readonly flags: readonly string[];
  readonly warnings: readonly string[];
  /** A user's charm has more to do about the latest change, so its status is not its last word. */
  readonly busy: boolean;
}

/** A charm that sets no status has nothing to complain of. */
export const isHealthy = ({ status, life }: Pick<UnitSummary, "status" | "life">): boolean =>
  (status === "active" || status === "unknown") && life === "alive";

export interface ResourceSummary {
  readonly name: string;
  /** The size is null until the resource is given a file. */
  readonly bytes: number | null;
  /** A file from Charmhub has its revision there. */
  readonly revision?: number;
}

export interface StoreSummary {
  readonly id: string;
  readonly unit: string;
  readonly machine: string;
  readonly location: string;
  /** One that is `kept` has outlasted its unit. */
  readonly state: "pending" | "attached" | "lost" | "detaching" | "erasing" | "kept";
}

export interface ApplicationSummary {
  readonly name: string;
  readonly charm: string;
  /** Only a charm from Charmhub has this. */
  readonly origin?: CharmOrigin;
  /** It is the user's own, and not part of the cluster itself. */
  readonly guest: boolean;
  readonly life: Life;
  /** What its charm has set for the whole application, or else the worst that one of its units says. */
  readonly status: UnitStatus["kind"];
  readonly message: string;
  readonly since: string;
  readonly units: readonly UnitSummary[];
  /** This is left out unless its charm declares resources. */
  readonly resources?: readonly ResourceSummary[];
}

/** Each warning once, with the cluster or the first unit that gave it. */
export function warningsIn(status: ClusterStatus): { subject: string; message: string }[] {
  const subjects = new Map(status.warnings.map((message) => [message, status.name]));
  for (const { name, warnings } of status.applications.flatMap(({ units }) => units))
    for (const message of warnings) if (!subjects.has(message)) subjects.set(message, name);
  return [...subjects].map(([message, subject]) => ({ subject, message }));
}
/** Its charm says something of the whole application that none of its units says. */
export const speaksForItself = ({ status, message, units }: ApplicationSummary): boolean =>
  status !== "unknown" && !units.some((unit) => unit.status === status && unit.message === message);

/** It is not well, for a reason that none of its units gives. */
export const hasOwnTrouble = (application: ApplicationSummary): boolean =>
  speaksForItself(application) && application.status !== "active";

/** A state with its message, without saying "waiting" twice. */
export function inWords(state: string, message: string): string {
  return message.startsWith(state) ? message : [state, message].filter(Boolean).join(": ");
}

/** Its health is `unknown` while the machine that watches it is away. */
export interface InstallationSummary extends Omit<Installation, "health"> {
  readonly health: Installation["health"] | "unknown";
}

/** Says what sort of thing it is and where, as in `chart 1.2.0 in shop`. */
export function describeInstallation({ kind, version, namespace }: InstallationSummary): string {
  const noun = { addon: "add-on", chart: "chart", manifests: "" }[kind];
  return [noun, version, namespace && `in ${namespace}`].filter(Boolean).join(" ");
}

export interface ChecklistItem {
  readonly label: string;
  readonly done: boolean;
}

/** One of the controller's workers for the cluster has thrown, and has not done its job since. */
export interface WorkerFailure {
  readonly name: string;
  readonly message: string;
  readonly hint: string;
  readonly since: string;
}

export interface UpgradeSummary {
  /** The step that is under way, or else the next. */
  readonly step: string;
  /** A step is `waiting` for its programs or for the cluster to be ready, and has `failed` if a download has. */
  readonly stage: "waiting" | "snapshot" | "moving" | "failed";
  readonly message: string;
  readonly hint: string;
  /** These steps come after it. */
  readonly remaining: readonly string[];
}

export interface RotationSummary {
  readonly phase: RotationPhase;
  readonly since: string;
  readonly message: string;
  readonly hint: string;
}

export interface RestoreSummary {
  readonly source: string;
  /** It has ended if this is `done` or `refused`. */
  readonly stage: RestoreStage;
  readonly message: string;
  readonly hint: string;
  readonly since: string;
  /** The home keeps the state from just before the restore under this name. */
  readonly saved?: string;
}

export const isUnderWay = (restore: RestoreSummary | undefined): boolean =>
  restore !== undefined && restore.stage !== "done" && restore.stage !== "refused";

export interface ClusterStatus {
  readonly name: string;
  readonly uuid: string;
  readonly engine: Spec["engine"];
  /** During an upgrade, this is the version that the cluster is on its way to. */
  readonly version: string;
  /** The machines run these, or are moving to them in the present step. Swarms and existing clusters have none. */
  readonly components?: Components;
  /** This is left out unless an upgrade is under way. */
  readonly upgrade?: UpgradeSummary;
  /** This is left out unless the authorities are being replaced. */
  readonly rotation?: RotationSummary;
  /** This is the latest restore in place, if there has been one. */
  readonly restore?: RestoreSummary;
  /** This is left out unless the whole cluster is being stopped, is stopped, or is being started. */
  readonly pause?: { readonly stage: Pause["stage"]; readonly since: string; readonly frozen: boolean };
  readonly provider: Spec["provider"]["type"];
  /** What a local cluster has of the controller's machine. Each is left out if there are none. */
  readonly mounts?: readonly Mount[];
  readonly ports?: readonly PublishedPort[];
  readonly state: ClusterCondition;
  /** The cluster itself is ready, however the user's applications stand. */
  readonly platformReady: boolean;
  /** What the controller itself is doing or failing to do, such as a download. */
  readonly message: string;
  /** The message is of a failure: of the provider, say, or of a cloud's API. Running machines may be well all the same. */
  readonly fault: boolean;
  /** This is left out while every worker is well. */
  readonly failingWorkers?: readonly WorkerFailure[];
  /** About the cluster as a whole. Units have their own. */
  readonly warnings: readonly string[];
  /** This is left out unless the cluster's file has `backups`. */
  readonly backups?: BackupSummary;
  readonly nearestExpiry: { readonly unit: string; readonly certificate: string; readonly at: string } | null;
  readonly checklist: readonly ChecklistItem[];
  readonly nodeGroups: readonly { readonly name: string; readonly role: string; readonly count: number }[];
  readonly machines: readonly MachineSummary[];
  readonly applications: readonly ApplicationSummary[];
  /** The charts, manifests and add-ons. This is left out if there are none. */
  readonly installations?: readonly InstallationSummary[];
  /** The stores of machine charms. This is left out if there are none. */
  readonly stores?: readonly StoreSummary[];
  /** Each end is `application:endpoint`, the provider first. Peers have one. */
  readonly relations: readonly { readonly interface: string; readonly ends: readonly string[] }[];
}

/** A status whose size does not grow with its cluster's. */
export interface ClusterGlance
  extends Pick<ClusterStatus, "name" | "engine" | "version" | "provider" | "state" | "checklist"> {
  readonly machines: { readonly running: number; readonly all: number };
  readonly units: { readonly active: number; readonly all: number };
}

export function glanceAt({
  name,
  engine,
  version,
  provider,
  state,
  checklist,
  machines,
  applications,
}: ClusterStatus): ClusterGlance {
  const away = new Set(machines.filter((machine) => machine.state !== "running").map((machine) => machine.name));
  const units = applications.flatMap((application) => application.units);
  return {
    name,
    engine,
    version,
    provider,
    state,
    checklist,
    machines: { running: machines.length - away.size, all: machines.length },
    units: {
      active: units.filter(({ status, machine }) => status === "active" && !away.has(machine)).length,
      all: units.length,
    },
  };
}
