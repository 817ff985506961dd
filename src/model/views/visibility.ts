/** This file decides who reads what. An agent learns nothing but what `machineView` returns for its machine. */

import { providerTraits } from "../../providers/traits.ts";
import { baseImage, isPrivate, parseRepository } from "../../spec/operator-images.ts";
import { withSecretUris } from "../secrets/options.ts";
import { isOwnerOf, mayRead, revisionsInUse } from "../secrets/readers.ts";
import { withOwner } from "../state/access-list.ts";
import { buildOf } from "../state/builds.ts";
import { endedIn } from "../state/credential-list.ts";
import {
  type Action,
  type Bag,
  bagId,
  type Data,
  type Relation,
  type RelationEnd,
  type Secret,
  type Unit,
} from "../state/entities.ts";
import { hasRebootAhead } from "../state/reboots.ts";
import { restoreOrders } from "../state/restore.ts";
import type { State } from "../state/state.ts";
import { namespaceOf, nodeAt, operatedApplications, operatedAt } from "./placement.ts";
import { proxyOf } from "./proxy.ts";
import { resourcesView } from "./resources.ts";
import { releasedStoresView, storesView } from "./stores.ts";
import type {
  ActionView,
  MachineView,
  MemberView,
  RebootView,
  RelationView,
  SecretView,
  UnitStatuses,
  UnitView,
  UserCharmView,
  WorkloadView,
} from "./view.ts";

const nothing: Data = Object.freeze({});

/** Returns this application's end of a relation, and the other. Between peers they are the same. */
export function endsOf(relation: Relation, application: string): { own: RelationEnd; remote: RelationEnd } {
  const own = relation.ends.find((end) => end.application === application);
  if (!own) throw new Error(`${application} is not in relation ${relation.id}`);
  return { own, remote: relation.ends.find((end) => end !== own) ?? own };
}

/** Returns the units that `unit` meets over a relation. */
export function remoteUnits(state: State, relation: Relation, unit: Unit): Unit[] {
  const { application } = endsOf(relation, unit.application).remote;
  // Two principals meet by sharing a machine. A subordinate meets its own principal, and that one's other subordinates.
  const isBeside = (other: Unit): boolean =>
    !(other.principal ?? unit.principal) || (other.principal ?? other.name) === (unit.principal ?? unit.name);
  const candidates =
    relation.scope === "container" ? state.unitsOn(unit.machine).filter(isBeside) : state.unitsOf(application);
  return candidates.filter((other) => other.application === application && other.name !== unit.name);
}

/** A subordinate takes part in no container relation that leads to another principal than its own. */
export function relationsOfUnit(state: State, unit: Unit): Relation[] {
  const principal = unit.principal && state.get("unit", unit.principal)?.application;
  const isElsewhere = ({ scope, ends }: Relation): boolean =>
    scope === "container" &&
    !!principal &&
    ends.some(({ application }) => application !== principal && state.get("application", application)?.group);
  return state.relationsOf(unit.application).filter((relation) => !isElsewhere(relation));
}

/** A member that has not changed stays the same object, so that a view with thousands is quickly compared. */
const knownMembers = new WeakMap<Bag, MemberView>();

function memberView(state: State, { life, machine }: Unit, bag: Bag): MemberView | undefined {
  const node = nodeAt(state, machine);
  // A restored unit has its peer data from the start, and joins only when its own pass adds its address.
  if (!bag.data["private-address"] || !node) return;
  const { name: nodeName, address } = node;
  const lost = state.get("machine", machine)?.lostAt !== undefined;
  const known = knownMembers.get(bag);
  if (known?.life === life && known.nodeName === nodeName && known.address === address && known.lost === lost)
    return known;
  const member = { life, nodeName, address, lost, data: bag.data };
  knownMembers.set(bag, member);
  return member;
}

const goalOf = (units: readonly Unit[]): RelationView["goal"] =>
  Object.fromEntries(units.map(({ name, life }) => [name, life]));

/** The list of an application's units stays the same object until one of them changes, and so does their goal state. */
const knownGoals = new WeakMap<readonly Unit[], RelationView["goal"]>();

function sharedGoalOf(units: readonly Unit[]): RelationView["goal"] {
  const goal = knownGoals.get(units) ?? goalOf(units);
  knownGoals.set(units, goal);
  return goal;
}

function relationView(state: State, relation: Relation, unit: Unit, leads: boolean): RelationView {
  const { own, remote } = endsOf(relation, unit.application);
  const bag = (owner: string, audience?: string): Data | undefined =>
    state.get("bag", bagId(relation.id, owner, audience))?.data;
  const isWhole = relation.scope !== "container" && own !== remote;
  const remotes = isWhole ? state.unitsOf(remote.application) : remoteUnits(state, relation, unit);
  const members: Record<string, MemberView> = {};
  const sent: Record<string, Data> = {};
  // Among peers the leader may address itself, like any other.
  const toSelf = leads && own === remote ? bag(unit.application, unit.name) : undefined;
  if (toSelf) sent[unit.name] = toSelf;
  for (const other of remotes) {
    for (const held of state.bagsOf(other.name)) {
      if (held.relation !== relation.id) continue;
      const member = held.owner === other.name ? memberView(state, other, held) : undefined;
      if (member) members[other.name] = member;
      if (leads && held.owner === unit.application) sent[other.name] = held.data;
    }
  }
  const config = Object.entries(state.get("application", remote.application)?.config ?? {});
  const departures = state
    .all("departure")
    .filter((each) => each.relation === relation.id && each.observer === unit.application);
  return {
    endpoint: own.endpoint,
    life: relation.life,
    application: remote.application,
    config: Object.fromEntries(config.filter(([key]) => remote.shares.includes(key))),
    goal: isWhole ? sharedGoalOf(remotes) : goalOf(remotes),
    members,
    departed: Object.fromEntries(departures.map(({ unit: name, nodeName }) => [name, { nodeName }])),
    applicationData: bag(remote.application) ?? nothing,
    received: bag(remote.application, unit.name) ?? nothing,
    ownData: bag(unit.name) ?? nothing,
    ownApplicationData: (leads || own === remote ? bag(unit.application) : undefined) ?? nothing,
    sent,
  };
}

function secretView(state: State, unit: Unit, secret: Secret): SecretView {
  const { owner, revision, contents, label, description, grants, expiries, rotation, rotatesAt, readers } = secret;
  const common = { owner, revision, contents, grants: nothing, tracked: readers?.[unit.name] };
  if (!isOwnerOf(unit, secret)) return common;
  return { ...common, label, description, grants, expiries, rotation, rotatesAt, inUse: revisionsInUse(state, secret) };
}

function secretsOf(state: State, unit: Unit): UnitView["secrets"] {
  const readable = state.entries("secret").filter(([, secret]) => mayRead(state, unit, secret));
  if (readable.length === 0) return;
  return Object.fromEntries(readable.map(([id, secret]) => [id, secretView(state, unit, secret)]));
}

/** Returns the oldest of some actions that has not ended. */
function nextAction(state: State, isWanted: (action: Action) => boolean): ActionView | undefined {
  const [action] = state
    .all("action")
    .filter((each) => isWanted(each) && (each.state === "pending" || each.state === "running"))
    .sort((a, b) => Number(a.id) - Number(b.id));
  if (!action) return;
  return { id: action.id, name: action.name, params: action.params, state: action.state, command: action.command };
}

/** Statuses change too often to be in a view, so a charm asks for them when it wants them. */
export function statusesKnownTo(state: State, unit: Unit): UnitStatuses {
  const leads = state.get("lease", unit.application)?.holder === unit.name;
  const related = relationsOfUnit(state, unit).flatMap((relation) => remoteUnits(state, relation, unit));
  const entries = [...state.unitsOf(unit.application), ...related].flatMap(({ name, application }) => {
    const report = state.get("report", name);
    if (!report) return [];
    const message = leads && application === unit.application ? report.status.message : "";
    return [[name, { kind: report.status.kind, message, since: report.since }]];
  });
  return Object.fromEntries(entries);
}

function workloadView(state: State, application: string): WorkloadView | undefined {
  const { operated, scale = 1 } = state.require("application", application);
  if (!operated) return;
  const repository = parseRepository(state.cluster.spec.operators?.imageRepository);
  return { namespace: namespaceOf(state), scale, baseImage: baseImage(repository), isPrivate: isPrivate(repository) };
}

function userCharmView(state: State, unit: Unit): UserCharmView | undefined {
  const charm = state.get("charm", unit.application);
  if (!charm) return;
  const machine = state.get("machine", unit.machine);
  return {
    kind: charm.meta.kind,
    archive: charm.blob,
    options: Object.keys(charm.meta.options),
    endpoints: Object.keys(charm.meta.endpoints),
    machine: machine?.number ?? 0,
    principal: unit.principal,
    units: Object.fromEntries(state.unitsOf(unit.application).map(({ name, life }) => [name, life])),
    settings: state.get("settings", unit.application)?.data ?? nothing,
    status:
      state.get("lease", unit.application)?.holder === unit.name
        ? state.get("applicationStatus", unit.application)
        : undefined,
    action: nextAction(state, (action) => action.unit === unit.name && !action.machine),
    isRebooting: (machine && hasRebootAhead(machine)) || undefined,
    resolution: unit.resolution,
    resources: resourcesView(charm),
    stores: storesView(state, unit),
    workload: workloadView(state, unit.application),
  };
}

function restoredVolumesOf({ cluster: { restoringVolumes } }: State): UnitView["restoredVolumes"] {
  const entries = restoringVolumes
    ?.filter(({ saved }) => !saved.isStore)
    .map(({ saved: { volume, claim }, node }) => [volume, { claim, node }]);
  return entries && Object.fromEntries(entries);
}

function unitView(state: State, unit: Unit): UnitView {
  const { charm, config, certificates, guest } = state.require("application", unit.application);
  const lease = state.get("lease", unit.application);
  const term = lease?.holder === unit.name ? lease.term : undefined;
  const relations = relationsOfUnit(state, unit).map((relation) => [
    relation.id,
    relationView(state, relation, unit, term !== undefined),
  ]);
  // A certificate names its node's address, so a new address needs new ones.
  const node = state.get("machine", unit.machine)?.node;
  const newAddress = node?.moved ? [node.address] : [];
  const stamps = Object.entries(certificates).map(([name, profile]) => {
    const revision = state.get("authority", profile.authority)?.revision;
    return [name, JSON.stringify([state.cluster.epoch, profile, ...newAddress, ...(revision ? [revision] : [])])];
  });
  const servesApi = state.cluster.spec.nodeGroups[unit.application]?.role === "control-plane" && !guest;
  return {
    name: unit.name,
    application: unit.application,
    charm,
    life: unit.life,
    config: guest ? withSecretUris(state, unit.application, config) : config,
    term,
    permitted: !!guest || state.get("permit", unit.machine)?.holders[unit.name] !== undefined,
    certificates: Object.fromEntries(stamps),
    relations: Object.fromEntries(relations),
    secrets: secretsOf(state, unit),
    guest: userCharmView(state, unit),
    users: servesApi ? withOwner(state.get("access", "")?.users) : undefined,
    endedCredentials: servesApi ? endedIn(state.get("access", "")?.credentials) : undefined,
    restoredVolumes: servesApi ? restoredVolumesOf(state) : undefined,
  };
}

function rebootView(state: State, machine: string): RebootView | undefined {
  const reboot = state.get("machine", machine)?.reboot;
  if (!reboot || !["draining", "drained", "ordered"].includes(reboot.stage)) return;
  return { serial: reboot.serial, boot: reboot.boot, isOrdered: reboot.stage === "ordered" };
}

export function machineView(state: State, name: string): MachineView {
  const node = nodeAt(state, name);
  const architecture = state.get("machine", name)?.architecture;
  if (!node) return { units: {} };
  const units = state.unitsOn(name).filter(({ life }) => life !== "dead");
  const { name: cluster, uuid: clusterUuid, epoch, spec, confirmedLosses } = state.cluster;
  const common = {
    cluster,
    clusterUuid,
    epoch,
    confirmedLosses,
    machine: name,
    nodeName: node.name,
    address: node.address,
  };
  const views = Object.fromEntries(units.map((unit) => [unit.name, unitView(state, unit)]));
  if (operatedAt(name)) return { surroundings: { ...common, artifacts: {}, images: {} }, units: views };
  const artifacts = state
    .entries("artifact")
    .filter(([, { application }]) => !application || units.some((unit) => unit.application === application))
    .flatMap(([id, artifact]) => {
      const blob = buildOf(artifact, architecture);
      return blob ? [[id, blob] as const] : [];
    });
  return {
    surroundings: {
      ...common,
      generation: state.cluster.generation,
      watermark: state.cluster.watermark?.count,
      restore: restoreOrders(state.cluster),
      volume: node.volume,
      artifacts: Object.fromEntries(artifacts),
      images: Object.fromEntries(state.entries("image")),
      proxy: proxyOf(state),
      reboot: rebootView(state, name),
      releasedStores: releasedStoresView(state, name),
      relays: (providerTraits(spec.provider.type).usesTunnels && operatedApplications(state).length > 0) || undefined,
    },
    units: views,
    action: nextAction(state, ({ machine }) => machine === name),
  };
}
