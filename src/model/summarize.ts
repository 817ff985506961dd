import { architecturesOf, isFetchedFor } from "./builds.ts";
import type { Machine, Unit, UnitStatus } from "./entities.ts";
import { holderOf } from "./lifecycle.ts";
import { byName, plural } from "./names.ts";
import { unavailableIn } from "./permits.ts";
import { operatedAt } from "./seats.ts";
import { releaseOf } from "./spec.ts";
import type { State } from "./state.ts";
import type { ApplicationSummary, ClusterCondition, ClusterStatus, MachineSummary, UnitSummary } from "./status.ts";
import { isAway, isHealthy } from "./status.ts";
import { relationKey } from "./topology.ts";
import { endsOf, relationsOfUnit, remoteUnits } from "./visibility.ts";

export type Power = "running" | "stopped" | "missing";

/** What the controller knows of a machine just now, and does not store. */
export interface Presence {
  readonly connected: boolean;
  /** When it last connected or disconnected. */
  readonly since: number;
  /** Its units have all run against the view as it stands, so their reports are not stale. */
  readonly current: boolean;
  /** The guests' units that are excepted from that. */
  readonly busy?: readonly string[];
  /** The provider's word, asked for when the agent is not connected. */
  readonly power?: Power;
  /** Why the provider could not reach it, when it was asked that. */
  readonly obstacle?: string;
  /** An operator's obstacle will not go by itself. */
  readonly stuck?: boolean;
}

/** One line of the checklist: it is done when all units of these applications are active. */
export interface Milestone {
  readonly label: string;
  readonly applications: readonly string[];
}

export interface Observations {
  presenceOf(machine: string): Presence;
  readonly activity: string;
  readonly milestones: readonly Milestone[];
}

/** A thousand units that each list a thousand would make a status of many megabytes. */
const mostAwaited = 50;

const iso = (time: number): string => new Date(time).toISOString();

function machineCondition(
  state: State,
  machine: Machine,
  presence: Presence,
): Pick<MachineSummary, "state" | "message" | "hint"> {
  const cluster = state.cluster.name;
  if (machine.fault) {
    const giveUp = ` To leave it as it is, run \`keelson remove-machine ${cluster} ${machine.name} --force\`.`;
    const hint = machine.fault.permanent
      ? "Mend the cause, then run `keelson up` again."
      : `Keelson keeps trying.${machine.host && machine.life === "dead" ? giveUp : ""}`;
    return { state: "failed", message: machine.fault.message, hint };
  }
  if (machine.life === "dead" || state.cluster.life !== "alive")
    return { state: "removing", message: machine.host ? `leaving ${machine.host}` : "being destroyed", hint: "" };
  if (!machine.node) {
    const holder = holderOf(state, machine);
    const doing = machine.host ? `installing the agent on ${machine.host}` : "being created";
    return {
      state: "pending",
      message: holder ? `waiting for ${holder.name} to leave ${machine.host}` : doing,
      hint: "",
    };
  }
  if (presence.connected) {
    return machine.life === "dying"
      ? { state: "removing", message: "its units are leaving", hint: "" }
      : { state: "running", message: "", hint: "" };
  }
  const remove = `keelson remove-machine ${cluster} ${machine.name} --force${machine.life === "alive" ? " --replace" : ""}`;
  if (presence.obstacle) {
    const replace = machine.host && machine.life === "alive" ? "take it out of the cluster file, and then " : "";
    const command = machine.host ? remove.replace(" --replace", "") : remove;
    return {
      state: "unreachable",
      message: presence.obstacle,
      hint: `If it is gone for good, ${replace}run \`${command}\`.`,
    };
  }
  if (presence.power === "missing") {
    const message = machine.host
      ? `Keelson is no longer installed on ${machine.host}`
      : "the provider no longer has it";
    return { state: "missing", message, hint: `Run \`${remove}\`.` };
  }
  if (presence.power === "stopped") {
    return {
      state: "stopped",
      message: "powered off",
      hint: `Run \`keelson local start ${cluster} ${machine.name}\`, or \`${remove}\`.`,
    };
  }
  const orForce = machine.life === "alive" ? "" : ` To remove it with no drain, run \`${remove}\`.`;
  const hint = `See \`keelson logs ${cluster} ${machine.name}\`.${orForce}`;
  const reported = state.unitsOn(machine.name).some((unit) => state.get("report", unit.name));
  return reported
    ? { state: "silent", message: "its agent is not connected", hint }
    : { state: "starting", message: "waiting for its agent to connect", hint };
}

function summarizeMachine(state: State, machine: Machine, presence: Presence): MachineSummary {
  return {
    name: machine.name,
    nodeGroup: machine.group,
    nodeName: machine.node?.name ?? null,
    address: machine.node?.address ?? null,
    publicAddress: machine.node?.publicAddress ?? null,
    host: machine.host ?? null,
    autoRepair: state.cluster.spec.nodeGroups[machine.group]?.autoRepair ?? false,
    ...machineCondition(state, machine, presence),
    since: iso(
      machine.fault?.since ??
        (machine.node ? Math.min(presence.since, machine.lostAt ?? presence.since) : machine.createdAt),
    ),
  };
}

/** What stands in for the word of a unit whose operator is not connected. */
function operatorStatus(state: State, { machine: seat }: Unit, { obstacle, stuck }: Presence): UnitStatus {
  const hint = `See \`kubectl --namespace ${state.cluster.name} describe pod ${seat}-0\`.`;
  if (stuck) return { kind: "error", message: `its operator cannot run: ${obstacle}`, hint };
  return { kind: "waiting", message: `waiting for its operator${obstacle ? `: ${obstacle}` : ""}`, hint };
}

function summarizeUnit(
  state: State,
  unit: Unit,
  presence: Presence,
  inTheWay: (machine: string) => string[],
): UnitSummary {
  const { current, busy = [] } = presence;
  const lacksOperator = !!operatedAt(unit.machine) && !presence.connected;
  const report = lacksOperator ? undefined : state.get("report", unit.name);
  const unheard = operatedAt(unit.machine)
    ? operatorStatus(state, unit, presence)
    : ({ kind: "waiting", message: `waiting for machine ${unit.machine}` } satisfies UnitStatus);
  const status: UnitStatus = report?.status ?? unheard;
  const awaited = status.on
    ? relationsOfUnit(state, unit).filter((relation) => endsOf(relation, unit.application).own.endpoint === status.on)
    : [];
  return {
    name: unit.name,
    machine: unit.machine,
    life: unit.life,
    leader: state.get("lease", unit.application)?.holder === unit.name,
    status: status.kind,
    message: status.message,
    hint: status.hint ?? "",
    since: iso(report?.since ?? state.get("machine", unit.machine)?.createdAt ?? presence.since),
    detail: status.detail ?? [],
    waitingOn: [
      ...awaited.flatMap((relation) => remoteUnits(state, relation, unit)),
      ...(report?.wantsPermit ? inTheWay(unit.machine).flatMap((name) => state.unitsOn(name)) : []),
    ].map(({ name }) => name),
    flags: report?.flags ?? [],
    warnings: report?.warnings ?? [],
    busy:
      state.isGuest(unit.application) && (!current || busy.includes(unit.name)) && !(lacksOperator && presence.stuck),
  };
}

function conditionOf(
  state: State,
  machines: readonly MachineSummary[],
  applications: readonly ApplicationSummary[],
  seen: Observations,
): ClusterCondition {
  const { life, fault, readyVersion, spec } = state.cluster;
  if (life !== "alive") return "dying";
  if (fault?.permanent || state.all("machine").some((machine) => machine.fault?.permanent)) return "failed";
  const units = applications.flatMap((application) => application.units);
  const presences = machines.map(({ name }) => seen.presenceOf(name));
  // A report made before the latest change says nothing about that change, whether good or bad.
  const current = presences.every((presence) => presence.current || !presence.connected);
  if (current && units.some(({ status, machine }) => status === "blocked" && seen.presenceOf(machine).connected))
    return "failed";
  const rolling = state.all("permit").length > 0 || state.all("report").some((report) => report.wantsPermit);
  const unfinished =
    !current ||
    state.cluster.unaligned ||
    machines.some((machine) => ["pending", "starting", "removing"].includes(machine.state)) ||
    applications.some((application) => application.life !== "alive") ||
    architecturesOf(state).some((architecture) => !isFetchedFor(state, architecture)) ||
    state.all("departure").length > 0;
  const allRunning = machines.every((machine) => machine.state === "running");
  if (!unfinished && !fault && allRunning && units.every(isHealthy)) return "ready";
  const changing = unfinished || rolling || readyVersion !== releaseOf(spec);
  const machineAway = machines.some((machine) => isAway(machine.state));
  return readyVersion && (machineAway || !changing) ? "degraded" : "converging";
}

/** Once the cluster itself is ready, its guests decide. They can degrade it, and never fail it. */
function withGuests(guests: readonly ApplicationSummary[]): ClusterCondition {
  const units = guests.flatMap((application) => application.units);
  const isLeaving = guests.some(({ life }) => life === "dead");
  if (isLeaving || units.some(({ busy }) => busy)) return "converging";
  return units.every(isHealthy) ? "ready" : "degraded";
}

function nearestExpiry(state: State): ClusterStatus["nearestExpiry"] {
  let nearest: { unit: string; certificate: string; at: number } | undefined;
  for (const [unit, { profiles }] of state.entries("expiry")) {
    for (const [certificate, at] of Object.entries(profiles))
      if (!nearest || at < nearest.at) nearest = { unit, certificate, at };
  }
  return nearest ? { ...nearest, at: iso(nearest.at) } : null;
}

export function summarize(state: State, seen: Observations): ClusterStatus {
  const { name, uuid, spec, fault } = state.cluster;
  const unavailable = new Map<string, string[]>();
  const inTheWay = (machine: string): string[] => {
    const { group } = state.require("machine", machine);
    if (!unavailable.has(group)) unavailable.set(group, unavailableIn(state, group).slice(0, mostAwaited));
    return unavailable.get(group)?.filter((other) => other !== machine) ?? [];
  };
  const machines = state
    .all("machine")
    .sort((a, b) => byName(a.name, b.name))
    .map((machine) => summarizeMachine(state, machine, seen.presenceOf(machine.name)));
  const applications = state
    .all("application")
    .sort((a, b) => byName(a.name, b.name))
    .map(({ name, charm, life, guest = false }) => ({
      name,
      charm,
      guest,
      life,
      units: state
        .unitsOf(name)
        .map((unit) => summarizeUnit(state, unit, seen.presenceOf(unit.machine), inTheWay))
        .sort((a, b) => byName(a.name, b.name)),
    }));
  const isDone = (names: readonly string[]): boolean =>
    applications.every((application) => !names.includes(application.name) || application.units.every(isHealthy));
  const guests = applications.filter(({ guest }) => guest);
  const platform = conditionOf(
    state,
    machines,
    applications.filter(({ guest }) => !guest),
    seen,
  );
  return {
    name,
    uuid,
    engine: spec.engine,
    version: spec.version ?? "",
    provider: spec.provider.type,
    state: platform === "ready" ? withGuests(guests) : platform,
    platformReady: platform === "ready",
    message: fault?.message ?? seen.activity,
    fault: fault !== undefined,
    nearestExpiry: nearestExpiry(state),
    checklist: [
      ...(spec.provider.type === "existing"
        ? []
        : [
            {
              label: plural(machines.length, "machine"),
              done: machines.every((machine) => machine.state === "running"),
            },
          ]),
      ...seen.milestones.map(({ label, applications: names }) => ({ label, done: isDone(names) })),
      ...guests.map(({ name: label, units, life }) => ({
        label,
        done: life === "alive" && units.every((unit) => isHealthy(unit) && !unit.busy),
      })),
    ],
    nodeGroups: Object.entries(spec.nodeGroups).map(([name, { role, count }]) => ({ name, role, count })),
    machines,
    applications,
    relations: state
      .all("relation")
      .map((relation) => ({ interface: relation.interface, ends: relationKey(relation).split(" ") })),
  };
}
