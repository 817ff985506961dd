import { isoTime } from "../../basics/duration.ts";
import { byName, plural } from "../../basics/names.ts";
import { mountsOf, providerTraits, publishedPortsOf } from "../../providers/traits.ts";
import { summarizeBackups } from "../backup/schedule.ts";
import { describeRestoring } from "../backup/volumes.ts";
import { unavailableIn } from "../plan/permits.ts";
import { relationKey } from "../plan/topology.ts";
import { statusOfClaims, worstOf } from "../state/application-status.ts";
import { isUpgrading } from "../state/components.ts";
import type { Machine, Unit, UnitStatus } from "../state/entities.ts";
import { installerName } from "../state/installations.ts";
import type { State } from "../state/state.ts";
import { operatedAt } from "../views/placement.ts";
import { endsOf, relationsOfUnit, remoteUnits } from "../views/visibility.ts";
import { conditionOf, withUpgrade, withUserApplications } from "./cluster-condition.ts";
import { clusterWarnings } from "./cluster-warnings.ts";
import { summarizeInstallations } from "./installations.ts";
import { conditionOfMachine, type Presence } from "./machine-condition.ts";
import { summarizeRestore } from "./restore.ts";
import { summarizeRotation } from "./rotation.ts";
import type { ApplicationSummary, ClusterCondition, ClusterStatus, MachineSummary, UnitSummary } from "./status.ts";
import { hasOwnTrouble, isAway, isHealthy } from "./status.ts";
import { summarizeResources, summarizeStores } from "./stores.ts";
import { summarizeUpgrade } from "./upgrade.ts";

/** A line of the checklist is done while all units of these applications are active, on machines that are there. */
export interface Milestone {
  readonly label: string;
  readonly applications: readonly string[];
}

export interface Observations {
  readonly now: number;
  presenceOf(machine: string): Presence;
  readonly activity: string;
  readonly milestones: readonly Milestone[];
}

/** Returns how many machines a unit lists as in its way. If each listed all, a large cluster's status would be huge. */
const mostAwaited = (machines: number): number => Math.min(50, Math.ceil(20_000 / machines));

function summarizeMachine(state: State, machine: Machine, seen: Observations): MachineSummary {
  const presence = seen.presenceOf(machine.name);
  return {
    name: machine.name,
    nodeGroup: machine.group,
    nodeName: machine.node?.name ?? null,
    address: machine.node?.address ?? null,
    publicAddress: machine.node?.publicAddress ?? null,
    host: machine.host ?? null,
    autoRepair:
      !!state.cluster.spec.nodeGroups[machine.group]?.autoRepair && machine.life === "alive" && !presence.spared,
    ...conditionOfMachine(state, machine, (name) => seen.presenceOf(name)),
    since: isoTime(
      machine.fault?.since ??
        (machine.node ? Math.min(presence.since, machine.lostAt ?? presence.since) : machine.createdAt),
    ),
  };
}

/** Returns the status that is shown for a unit whose operator is not connected. */
function operatorStatus(state: State, { machine: placement }: Unit, { obstacle, stuck }: Presence): UnitStatus {
  const hint = `See \`kubectl --namespace ${state.cluster.name} describe pod ${placement}-0\`.`;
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
  const lack = presence.connected ? `the agent on ${unit.machine} to start it` : `machine ${unit.machine}`;
  const createdAt = unit.createdAt ?? state.get("machine", unit.machine)?.createdAt;
  const unheard = operatedAt(unit.machine)
    ? operatorStatus(state, unit, presence)
    : ({ kind: "waiting", message: `waiting for ${lack}` } satisfies UnitStatus);
  const claims = unit.life === "alive" ? state.get("claims", unit.application) : undefined;
  const ofClaims = statusOfClaims(state.cluster.name, unit.name, claims);
  const status: UnitStatus = ofClaims ?? report?.status ?? unheard;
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
    since: isoTime(ofClaims?.since ?? report?.since ?? createdAt ?? presence.since),
    detail: status.detail ?? [],
    waitingOn: [
      ...awaited.flatMap((relation) => remoteUnits(state, relation, unit)),
      ...(report?.wantsPermit ? inTheWay(unit.machine).flatMap((name) => state.unitsOn(name)) : []),
    ].map(({ name }) => name),
    flags: report?.flags ?? [],
    warnings: report?.warnings ?? [],
    busy: ofClaims
      ? ofClaims.kind !== "blocked"
      : state.isUserApplication(unit.application) &&
        (!current || busy.includes(unit.name)) &&
        !(lacksOperator && presence.stuck),
  };
}

function withStatus(
  state: State,
  application: Omit<ApplicationSummary, "status" | "message" | "since">,
): ApplicationSummary {
  const own = state.get("applicationStatus", application.name);
  const standing = own
    ? { status: own.kind, message: own.message, since: isoTime(own.since) }
    : worstOf(application.units);
  return { ...application, status: "unknown", message: "", since: isoTime(state.cluster.createdAt), ...standing };
}

function nearestExpiry(state: State): ClusterStatus["nearestExpiry"] {
  let nearest: { unit: string; certificate: string; at: number } | undefined;
  for (const [unit, { profiles }] of state.entries("expiry")) {
    for (const [certificate, at] of Object.entries(profiles))
      if (!nearest || at < nearest.at) nearest = { unit, certificate, at };
  }
  return nearest ? { ...nearest, at: isoTime(nearest.at) } : null;
}

/** These follow from the store and the presences alone, and not from the time. They are most of the work of a status. */
export interface Parts {
  readonly machines: readonly MachineSummary[];
  readonly applications: readonly ApplicationSummary[];
  /** This is how the cluster itself stands, with no regard to the steps of an upgrade that are left. */
  readonly condition: ClusterCondition;
}

export function summarizeParts(state: State, seen: Observations): Parts {
  const unavailable = new Map<string, string[]>();
  const inTheWay = (machine: string): string[] => {
    const { group } = state.require("machine", machine);
    if (!unavailable.has(group))
      unavailable.set(group, unavailableIn(state, group).slice(0, mostAwaited(state.machineCount)));
    return unavailable.get(group)?.filter((other) => other !== machine) ?? [];
  };
  const machines = state
    .all("machine")
    .sort((a, b) => byName(a.name, b.name))
    .map((machine) => summarizeMachine(state, machine, seen));
  const applications = state
    .all("application")
    .sort((a, b) => byName(a.name, b.name))
    .map(({ name, charm, life, guest = false }) => ({
      name,
      charm,
      origin: state.get("charm", name)?.origin,
      guest,
      life,
      resources: summarizeResources(state, name),
      units: state
        .unitsOf(name)
        .map((unit) => summarizeUnit(state, unit, seen.presenceOf(unit.machine), inTheWay))
        .sort((a, b) => byName(a.name, b.name)),
    }))
    .map((application) => withStatus(state, application));
  const own = applications.filter(({ guest }) => !guest);
  return { machines, applications, condition: conditionOf(state, machines, own, seen) };
}

export const isReadyAsItIs = (state: State, seen: Observations): boolean =>
  summarizeParts(state, seen).condition === "ready";

/** Tells whether only its charts and manifests keep the cluster from being ready. */
export function awaitsOnlyInstaller(state: State, seen: Observations): boolean {
  if (!state.get("application", installerName) || isUpgrading(state.cluster)) return false;
  const { machines, applications } = summarizeParts(state, seen);
  const others = applications.filter(({ name, guest }) => !guest && name !== installerName);
  return conditionOf(state, machines, others, seen) === "ready";
}

export function summarize(state: State, seen: Observations, parts = summarizeParts(state, seen)): ClusterStatus {
  const { name, uuid, spec, fault, components, pause, life } = state.cluster;
  const { machines, applications, condition } = parts;
  const away = new Set(machines.filter((machine) => isAway(machine.state)).map((machine) => machine.name));
  const works = (unit: UnitSummary): boolean => isHealthy(unit) && !away.has(unit.machine);
  const isDone = (names: readonly string[]): boolean =>
    applications.every((application) => !names.includes(application.name) || application.units.every(works));
  const userApplications = applications.filter(({ guest }) => guest);
  const platform = withUpgrade(state.cluster, condition);
  const installations = summarizeInstallations(state, applications, away);
  const backups = spec.backups && summarizeBackups(spec.backups, state.cluster.backups);
  const mounts = mountsOf(spec);
  const ports = publishedPortsOf(spec);
  const machinesRun = {
    label: plural(machines.length, "machine"),
    done: machines.every((machine) => machine.state === "running"),
  };
  return {
    name,
    uuid,
    engine: spec.engine,
    version: spec.version ?? "",
    components: components?.running,
    upgrade: summarizeUpgrade(state.cluster),
    rotation: summarizeRotation(state.cluster),
    restore: summarizeRestore(state.cluster),
    ...(pause &&
      life === "alive" && { pause: { stage: pause.stage, since: isoTime(pause.since), frozen: !!pause.isFrozen } }),
    provider: spec.provider.type,
    ...(mounts.length > 0 && { mounts }),
    ...(ports.length > 0 && { ports }),
    state: platform === "ready" ? withUserApplications(userApplications) : platform,
    platformReady: platform === "ready",
    message: fault?.message ?? (seen.activity || describeRestoring(state.cluster)),
    fault: fault !== undefined,
    warnings: [...clusterWarnings(state.cluster, seen.now), ...(backups?.warnings ?? [])],
    backups,
    nearestExpiry: nearestExpiry(state),
    checklist: [
      ...(providerTraits(spec.provider.type).hasMachines ? [machinesRun] : []),
      ...seen.milestones.map(({ label, applications: names }) => ({ label, done: isDone(names) })),
      ...userApplications.map((guest) => ({
        label: guest.name,
        done: guest.life === "alive" && !hasOwnTrouble(guest) && guest.units.every((unit) => works(unit) && !unit.busy),
      })),
    ],
    nodeGroups: Object.entries(spec.nodeGroups).map(([name, { role, count }]) => ({ name, role, count })),
    machines,
    applications,
    ...(installations.length > 0 && { installations }),
    stores: summarizeStores(state),
    relations: state
      .all("relation")
      .map((relation) => ({ interface: relation.interface, ends: relationKey(relation).split(" ") })),
  };
}
