/** How entities follow one another into and out of a cluster. */
import { hostKey } from "./endpoints.ts";
import { type Application, bagId, departureId, type Machine, type Unit } from "./entities.ts";
import { byName } from "./names.ts";
import { grantPermits, returnPermit } from "./permits.ts";
import type { Draft, State } from "./state.ts";
import { endsOf } from "./visibility.ts";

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

/** The older machine that has yet to leave this one's host. */
export function holderOf(state: State, { host, number }: Machine): Machine | undefined {
  if (!host) return;
  const keysOf = (machine: Machine): string[] => [hostKey(machine.host ?? "")];
  return state.lookUp("machine", "host", keysOf, hostKey(host)).find((other) => other.number < number);
}

/** The applications that a subordinate is attached to. */
function principalsOf(state: State, subordinate: string): string[] {
  return state
    .relationsOf(subordinate)
    .filter(({ scope, life }) => scope === "container" && life === "alive")
    .map((relation) => endsOf(relation, subordinate).remote.application);
}

function missingUnits(state: State, { name, group }: Application): Pick<Unit, "machine" | "principal">[] {
  const places = group
    ? machinesOf(state, group).map((machine) => ({ machine: machine.name }))
    : principalsOf(state, name)
        .flatMap((principal) => state.unitsOf(principal).filter(({ life }) => life === "alive"))
        .map((unit) => ({ machine: unit.machine, principal: unit.name }));
  const taken = new Set(state.unitsOf(name).map((unit) => unit.machine));
  return places.filter(({ machine }) => !taken.has(machine));
}

function addUnits(draft: Draft): void {
  const applications = draft.all("application").filter(({ life }) => life === "alive");
  for (const application of applications.sort((a, b) => Number(!a.group) - Number(!b.group))) {
    for (const place of missingUnits(draft, application)) {
      const name = `${application.name}/${draft.next(`unit:${application.name}`)}`;
      draft.put("unit", name, { name, application: application.name, life: "alive", ...place });
    }
  }
}

function mustLeave(state: State, unit: Unit): boolean {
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
  draft.delete("expiry", unit.name);
  draft.delete("report", unit.name);
  draft.delete("unit", unit.name);
}

/** For a machine that the provider has destroyed. */
export function eraseMachine(draft: Draft, name: string): void {
  for (const unit of draft.unitsOn(name)) eraseUnit(draft, unit);
  draft.delete("machine", name);
  settle(draft);
}

function retireUnits(draft: Draft): void {
  for (const unit of draft.all("unit").sort((a, b) => Number(!!a.principal) - Number(!!b.principal))) {
    const machine = draft.get("machine", unit.machine);
    if (unit.life === "dead") {
      // On a machine that is leaving, its units stay until it has gone, so that nobody cleans up after a live node.
      if (machine?.life === "alive") eraseUnit(draft, unit);
    } else if (machine?.life === "dead") draft.update("unit", unit.name, { life: "dead" });
    else if (mustLeave(draft, unit)) draft.update("unit", unit.name, { life: machine?.node ? "dying" : "dead" });
  }
  for (const machine of draft.all("machine")) {
    if (machine.life === "dying" && draft.unitsOn(machine.name).every(({ life }) => life === "dead")) {
      draft.update("machine", machine.name, { life: "dead" });
    }
  }
}

function retireApplications(draft: Draft): void {
  for (const [id, { observer }] of draft.entries("departure")) {
    if (draft.unitsOf(observer).every(({ life }) => life === "dead")) draft.delete("departure", id);
  }
  for (const { name, life } of draft.all("application")) {
    if (life === "alive" || draft.unitsOf(name).length > 0) continue;
    const relations = new Set(draft.relationsOf(name).map(({ id }) => id));
    if (draft.all("departure").some(({ relation }) => relations.has(relation))) continue;
    for (const [id, bag] of draft.entries("bag")) if (relations.has(bag.relation)) draft.delete("bag", id);
    for (const id of relations) draft.delete("relation", id);
    draft.delete("lease", name);
    draft.delete("application", name);
    draft.record(name, "application removed");
  }
}

/** Moves each lease that its holder cannot use to a unit that can, under a new term. */
function electLeaders(draft: Draft): void {
  const rank = (unit: Unit): number => {
    const machine = draft.get("machine", unit.machine);
    return (machine?.lostAt === undefined ? 0 : 4) + (unit.life === "alive" ? 0 : 2) + (machine?.node ? 0 : 1);
  };
  for (const { name } of draft.all("application")) {
    const lease = draft.get("lease", name);
    const candidates = draft.unitsOf(name).filter(({ life }) => life !== "dead");
    const holder = candidates.find((unit) => unit.name === lease?.holder);
    if (holder && rank(holder) < 2) continue;
    const [best] = candidates.sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
    if (!best || (holder && rank(holder) <= rank(best))) continue;
    draft.put("lease", name, { holder: best.name, term: (lease?.term ?? 0) + 1 });
    if (lease) draft.record(best.name, `now leads ${name}`);
  }
}

/** Draws every consequence of a change: new units, dying ones, removals, leaders and permits. Idempotent. */
export function settle(draft: Draft): void {
  retireUnits(draft);
  addUnits(draft);
  retireApplications(draft);
  electLeaders(draft);
  grantPermits(draft);
}
