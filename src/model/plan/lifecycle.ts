/** How entities follow one another into and out of a cluster. */

import { byName } from "../../basics/names.ts";
import { forgetParty } from "../secrets/readers.ts";
import { hasLostItsStorage } from "../state/application-status.ts";
import { type Application, bagId, departureId, type Machine, type Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { operatedAt, operatorOf } from "../views/placement.ts";
import { endsOf } from "../views/visibility.ts";
import { grantPermits, returnPermit } from "./permits.ts";
import { unconfirmedOn } from "./situation.ts";
import { settleStores } from "./stores.ts";

export function machinesOf(state: State, group: string): Machine[] {
  return state
    .all("machine")
    .filter((machine) => machine.group === group && machine.life === "alive")
    .sort((a, b) => a.number - b.number);
}

export function addMachine(draft: Draft, group: string, host?: string): string {
  const name = `${group}-${draft.next(`machine:${group}`)}`;
  draft.put("machine", name, { name, number: draft.next("machine"), group, host, life: "alive", createdAt: draft.now });
  return name;
}

/** Returns the applications that a subordinate is attached to. */
function principalsOf(state: State, subordinate: string): string[] {
  return state
    .relationsOf(subordinate)
    .filter(({ scope, life }) => scope === "container" && life === "alive")
    .map((relation) => endsOf(relation, subordinate).remote.application)
    .filter((application) => state.get("application", application)?.group);
}

function preferredFirst(machines: readonly Machine[], { machines: preferred }: Application): readonly Machine[] {
  if (!preferred) return machines;
  const first = preferred.flatMap((name) => machines.find((machine) => machine.name === name) ?? []);
  return [...new Set([...first, ...machines])];
}

function missingUnits(state: State, application: Application): Pick<Unit, "machine" | "principal">[] {
  const { name, group, scale, operated } = application;
  if (operated) return state.unitsOf(name).length > 0 ? [] : [{ machine: operatorOf(name) }];
  const places: Pick<Unit, "machine" | "principal">[] = group
    ? preferredFirst(machinesOf(state, group), application).map((machine) => ({ machine: machine.name }))
    : [...new Set(principalsOf(state, name))]
        .flatMap((principal) => state.unitsOf(principal).filter(({ life }) => life === "alive"))
        .map((unit) => ({ machine: unit.machine, principal: unit.name }));
  const units = state.unitsOf(name);
  const taken = new Set(units.map((unit) => unit.principal ?? unit.machine));
  const room =
    scale === undefined ? undefined : Math.max(0, scale - units.filter(({ life }) => life === "alive").length);
  return places.filter(({ machine, principal }) => !taken.has(principal ?? machine)).slice(0, room);
}

function addUnits(draft: Draft): void {
  const applications = draft.all("application").filter(({ life }) => life === "alive");
  for (const application of applications.sort((a, b) => Number(!a.group) - Number(!b.group))) {
    for (const place of missingUnits(draft, application)) {
      const name = `${application.name}/${draft.next(`unit:${application.name}`)}`;
      const createdAt = draft.get("machine", place.machine)?.createdAt === draft.now ? undefined : draft.now;
      draft.put("unit", name, { name, application: application.name, life: "alive", createdAt, ...place });
    }
  }
}

/** A user's unit has lost its relation to its principal, or its group, or is the newest of too many. */
function isMisplaced(state: State, unit: Unit): boolean {
  const { name, group, scale } = state.require("application", unit.application);
  if (unit.principal) return !principalsOf(state, name).includes(state.get("unit", unit.principal)?.application ?? "");
  const isInGroup = ({ machine }: Unit): boolean => {
    const record = state.get("machine", machine);
    return record?.life === "alive" && record.group === group;
  };
  if (!isInGroup(unit)) return true;
  const isOlder = (other: Unit): boolean =>
    other.life === "alive" && isInGroup(other) && byName(other.name, unit.name) < 0;
  return scale !== undefined && state.unitsOf(name).filter(isOlder).length >= scale;
}

function mustLeave(state: State, unit: Unit): boolean {
  if (state.isUserApplication(unit.application) && isMisplaced(state, unit)) return true;
  // A subordinate outlasts its principal: a node that is being drained still needs its runtime and network.
  if (unit.principal) {
    const principal = state.get("unit", unit.principal);
    if (!principal || principal.life === "dead") return true;
    return state.get("application", unit.application)?.life !== "alive";
  }
  return (
    state.get("machine", unit.machine)?.life !== "alive" || state.get("application", unit.application)?.life !== "alive"
  );
}

/** Removes a unit and its data, leaving a departure wherever it had joined an application that cleans up. */
function eraseUnit(draft: Draft, unit: Unit): void {
  const nodeName = draft.get("machine", unit.machine)?.node?.name ?? "";
  for (const relation of draft.relationsOf(unit.application)) {
    const { application: observer, cleansUp } = endsOf(relation, unit.application).remote;
    if (!cleansUp || !draft.get("bag", bagId(relation.id, unit.name))) continue;
    draft.put("departure", departureId(relation.id, unit.name), {
      relation: relation.id,
      unit: unit.name,
      observer,
      nodeName,
    });
  }
  for (const bag of draft.bagsOf(unit.name)) draft.delete("bag", bagId(bag.relation, bag.owner, bag.audience));
  returnPermit(draft, unit);
  eraseBelongings(draft, unit.name);
  draft.delete("expiry", unit.name);
  draft.delete("report", unit.name);
  draft.delete("unit", unit.name);
}

/** Removes a machine that the provider has destroyed. */
export function eraseMachine(draft: Draft, name: string): void {
  for (const unit of draft.unitsOn(name)) eraseUnit(draft, unit);
  for (const { id, machine } of draft.all("action")) if (machine === name) draft.delete("action", id);
  draft.delete("machine", name);
  settle(draft);
}

/** An operator that never ran has nothing to clean up, and one that has lost its storage could not. */
function lifeInPod(state: State, unit: Unit): Unit["life"] {
  if (unit.life === "dead" || state.get("application", unit.application)?.life === "alive") return unit.life;
  if (hasLostItsStorage(unit.machine, state.get("claims", unit.application))) return "dead";
  return state.get("report", unit.name) ? "dying" : "dead";
}

function lifeOf(state: State, unit: Unit): Unit["life"] {
  if (operatedAt(unit.machine)) return lifeInPod(state, unit);
  const machine = state.get("machine", unit.machine);
  if (unit.life === "dead" || machine?.life === "dead") return "dead";
  if (!mustLeave(state, unit)) return unit.life;
  // A user's unit that cannot clean up does not keep a machine that is to go anyway.
  const isGivenUp =
    machine?.life === "dying" &&
    state.isUserApplication(unit.application) &&
    state.get("report", unit.name)?.status.kind === "error";
  return machine?.node && !isGivenUp ? "dying" : "dead";
}

/** The machine is leaving, and all its units have finished their part in that. */
export const isVacated = (state: State, { name, life }: Machine): boolean =>
  life === "dying" && state.unitsOn(name).every((unit) => unit.life === "dead");

function retireUnits(draft: Draft): void {
  for (const unit of draft.all("unit").sort((a, b) => Number(!!a.principal) - Number(!!b.principal))) {
    const life = lifeOf(draft, unit);
    // On a machine that is leaving, its units stay until it has gone, so that nobody cleans up after a live node.
    const canGo = unit.life === "dead" || draft.isUserApplication(unit.application);
    const seatStays = operatedAt(unit.machine) || draft.get("machine", unit.machine)?.life === "alive";
    if (life === "dead" && canGo && seatStays) eraseUnit(draft, unit);
    else if (life !== unit.life) draft.update("unit", unit.name, { life });
  }
  for (const machine of draft.all("machine")) {
    if (isVacated(draft, machine) && unconfirmedOn(draft, machine).length === 0)
      draft.update("machine", machine.name, { life: "dead" });
  }
}

function eraseRelations(draft: Draft, ids: ReadonlySet<string>): void {
  if (ids.size === 0) return;
  for (const [id, bag] of draft.entries("bag")) if (ids.has(bag.relation)) draft.delete("bag", id);
  for (const id of ids) draft.delete("relation", id);
}

/** A user's relation goes at once. What a Juju charm is owed for it follows from its unit's own record. */
function retireUserRelations(draft: Draft): void {
  const ended = draft
    .all("relation")
    .filter(
      ({ life, ends }) => life !== "alive" && ends.some(({ application }) => draft.isUserApplication(application)),
    );
  eraseRelations(draft, new Set(ended.map(({ id }) => id)));
}

function retireApplications(draft: Draft): void {
  for (const [id, { observer }] of draft.entries("departure")) {
    if (draft.unitsOf(observer).every(({ life }) => life === "dead")) draft.delete("departure", id);
  }
  for (const { name, life, operated } of draft.all("application")) {
    if (life === "alive" || draft.unitsOf(name).length > 0) continue;
    if (operated) {
      draft.update("application", name, { life: "dead" });
      continue;
    }
    const relations = new Set(draft.relationsOf(name).map(({ id }) => id));
    if (draft.all("departure").some(({ relation }) => relations.has(relation))) continue;
    eraseRelations(draft, relations);
    eraseBelongings(draft, name);
    draft.delete("lease", name);
    draft.delete("application", name);
    draft.record(name, "application removed");
  }
}

/** Removes a dead application whose objects have left Kubernetes. */
export function releaseApplication(draft: Draft, name: string): void {
  if (draft.get("application", name)?.life !== "dead") return;
  draft.update("application", name, { operated: undefined });
  settle(draft);
}

/** Moves each lease that its holder cannot use to a unit that can, under a new term. */
export function electLeaders(draft: Draft): void {
  const rank = (unit: Unit): number => {
    const machine = draft.get("machine", unit.machine);
    return (machine?.lostAt === undefined ? 0 : 4) + (unit.life === "alive" ? 0 : 2) + (machine?.node ? 0 : 1);
  };
  for (const { name } of draft.all("application")) {
    const lease = draft.get("lease", name);
    const named = lease && draft.get("unit", lease.holder);
    const holder = named?.life === "dead" ? undefined : named;
    if (holder && rank(holder) < 2) continue;
    const candidates = draft.unitsOf(name).filter(({ life }) => life !== "dead");
    const [best] = candidates.sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
    if (!best || (holder && rank(holder) <= rank(best))) continue;
    draft.put("lease", name, { holder: best.name, term: (lease?.term ?? 0) + 1 });
    if (lease) draft.record(best.name, `now leads ${name}`);
  }
}

/** Draws every consequence of a change: new units, dying ones, removals, leaders and permits. It is idempotent. */
export function settle(draft: Draft): void {
  retireUserRelations(draft);
  retireUnits(draft);
  addUnits(draft);
  settleStores(draft);
  retireApplications(draft);
  electLeaders(draft);
  grantPermits(draft);
}

/** Erases what the store keeps for a unit or an application that has gone. */
function eraseBelongings(draft: Draft, owner: string): void {
  forgetParty(draft, owner);
  for (const { id, unit } of draft.all("action")) if (unit === owner) draft.delete("action", id);
  draft.delete("settings", owner);
  draft.delete("applicationStatus", owner);
  draft.delete("claims", owner);
  draft.delete("charm", owner);
  draft.delete("password", owner);
}
