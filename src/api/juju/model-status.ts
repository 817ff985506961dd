/** A cluster in Juju's terms. `FullStatus` and the `AllWatcher` are two spellings of this. */

import type { Application, Machine, Relation, Unit } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { type ClusterStatus, isAway, type MachineSummary, type UnitSummary } from "../../model/status/status.ts";
import { charmUrlOf } from "../../model/views/charm-info.ts";
import { operatedAt } from "../../model/views/placement.ts";
import { providerTraits } from "../../providers/traits.ts";
import { type Base, baseOf, baseOfApplication } from "./bases.ts";

export interface StatusInfo {
  readonly status: string;
  readonly message: string;
  readonly since: string;
}

export interface JujuUnitStatus extends Unit {
  readonly leader: boolean;
  readonly machineId: string;
  readonly base: Base;
  readonly address: string;
  readonly workload: StatusInfo;
  readonly agent: StatusInfo;
  readonly version: string;
  /** Each port is written as `8080/tcp` or `1-9/udp`. */
  readonly ports: readonly string[];
}

export interface JujuApplicationStatus extends Application {
  readonly url: string;
  readonly base: Base;
  readonly subordinate: boolean;
  readonly statusInfo: StatusInfo;
  readonly units: readonly JujuUnitStatus[];
}

export interface ModelStatus {
  readonly statusInfo: StatusInfo;
  readonly machines: readonly (Machine & { readonly agent: StatusInfo; readonly instance: StatusInfo })[];
  readonly applications: readonly JujuApplicationStatus[];
}

export const jujuOwner = "admin";

const worstFirst = ["error", "blocked", "waiting", "maintenance", "unknown", "active", "terminated"];

export const unitTag = (name: string): string => `unit-${name.replace("/", "-")}`;
export const unitOfTag = (tag: string): string => tag.replace(/^unit-(.*)-(\d+)$/, "$1/$2");
export const applicationOfTag = (tag: string): string => tag.replace(/^application-/, "");
export const timeOf = (time: number): string => new Date(time).toISOString();

export function modelFacts({ cluster: { name, uuid, life, spec } }: State): {
  name: string;
  uuid: string;
  life: string;
  type: string;
  "cloud-tag": string;
} {
  return {
    name,
    uuid,
    life,
    type: providerTraits(spec.provider.type).hasMachines ? "iaas" : "caas",
    "cloud-tag": `cloud-${spec.provider.type}`,
  };
}

export function endpointsOf(
  relation: Relation,
): { application: string; name: string; role: string; interface: string; optional: false; limit: 0; scope: string }[] {
  // Juju has the requirer first.
  return relation.ends.toReversed().map(({ application, endpoint: name, role }) => ({
    application,
    name,
    role,
    interface: relation.interface,
    scope: relation.scope,
    ...({ optional: false, limit: 0 } as const),
  }));
}

export const keyOf = (relation: Relation): string =>
  endpointsOf(relation)
    .map(({ application, name }) => `${application}:${name}`)
    .join(" ");

function machineStatusInfo({ state, message, since }: MachineSummary): { agent: StatusInfo; instance: StatusInfo } {
  const agent =
    state === "running" || state === "removing"
      ? "started"
      : isAway(state)
        ? "down"
        : state === "failed"
          ? "error"
          : "pending";
  const instance = { pending: "allocating", failed: "provisioning error", stopped: "stopped", missing: "unknown" };
  return {
    agent: { status: agent, message, since },
    instance: { status: Reflect.get(instance, state) ?? "running", message, since },
  };
}

function portrayUnit(state: State, summary: UnitSummary, away: ReadonlySet<string>): JujuUnitStatus {
  const { name, machine: placement, status, message, since, leader, flags, busy } = summary;
  const machine = state.get("machine", placement);
  const flagged = (prefix: string): string[] =>
    flags.flatMap((flag) => (flag.startsWith(prefix) ? flag.slice(prefix.length) : []));
  const doing = !state.get("report", name) ? "allocating" : status === "error" ? status : busy ? "executing" : "idle";
  return {
    ...state.require("unit", name),
    leader,
    machineId: operatedAt(placement) ? "" : `${machine?.number}`,
    address: machine?.node?.address ?? "",
    base: baseOf(machine),
    workload: away.has(placement)
      ? { status: "unknown", message: "its machine is away", since }
      : { status, message, since },
    agent: { status: away.has(placement) ? "lost" : doing, message: status === "error" ? message : "", since },
    version: flagged("version:")[0] ?? "",
    ports: flagged("port:"),
  };
}

export function modelStatusOf(state: State, status: ClusterStatus): ModelStatus {
  const since = timeOf(state.cluster.createdAt);
  const away = new Set(status.machines.filter((machine) => isAway(machine.state)).map(({ name }) => name));
  const applications = status.applications.map((summary): JujuApplicationStatus => {
    const application = state.require("application", summary.name);
    const charm = state.get("charm", summary.name);
    const units = summary.units.map((unit) => portrayUnit(state, unit, away));
    const [worst] = units
      .map(({ workload }) => workload)
      .sort((a, b) => worstFirst.indexOf(a.status) - worstFirst.indexOf(b.status));
    const own = { status: summary.status, message: summary.message, since: summary.since };
    const url = charm ? charmUrlOf(charm) : `local:${application.charm}-0`;
    return {
      ...application,
      url,
      units,
      subordinate: !application.group && !application.operated,
      base: baseOfApplication(state, summary.name),
      statusInfo: (state.get("applicationStatus", summary.name) ? own : worst) ?? {
        status: "unknown",
        message: "",
        since,
      },
    };
  });
  return {
    statusInfo: { status: status.state === "dying" ? "destroying" : "available", message: status.message, since },
    machines: status.machines.map((summary) => ({
      ...state.require("machine", summary.name),
      ...machineStatusInfo(summary),
    })),
    applications,
  };
}
