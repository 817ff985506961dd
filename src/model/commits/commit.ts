/** This file decides who writes what. Every change that an agent makes goes through `applyCommit`. */

import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { withoutReferencedValues } from "../access/referenced-values.ts";
import { settle } from "../plan/lifecycle.ts";
import { grantPermits, mayGiveTurn, returnPermit, standingOf } from "../plan/permits.ts";
import { type Holding, isOnDisk } from "../safety.ts";
import { bytesOf, limitOfBag, refuseGrowth } from "../state/budgets.ts";
import { bagId, type Data, departureId, type Relation, type Report, type Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { inWords } from "../status/status.ts";
import { nodeAt } from "../views/placement.ts";
import { type Commit, mergeData, type RelationWrites } from "../views/view.ts";
import { endsOf, relationsOfUnit } from "../views/visibility.ts";
import { noteBoot } from "./reboot-commit.ts";
import { writeStores } from "./store-commit.ts";
import { applyUserCharmWrites, requireLeader } from "./user-charm-commit.ts";

export const denied = (): KeelsonError => new KeelsonError("unauthorized", "permission denied");

/** Returns the unit, provided that it is on this machine. Another machine's unit and no unit look the same. */
export function ownUnit(state: State, machine: string, name: string): Unit {
  const unit = state.get("unit", name);
  if (unit?.machine !== machine) throw denied();
  return unit;
}

function writeBag(draft: Draft, relation: string, owner: string, audience: string | undefined, changes: Data): void {
  const id = bagId(relation, owner, audience);
  const before = draft.get("bag", id)?.data ?? {};
  if (Object.entries(changes).every(([key, value]) => (before[key] ?? "") === value)) return;
  const data = mergeData(before, changes);
  const limit = limitOfBag(draft, { relation, owner, audience });
  refuseGrowth(
    { before: bytesOf(before), after: bytesOf(data), limit },
    `${owner} may keep at most ${limit} bytes in one bag of relation data`,
  );
  if (Object.keys(data).length === 0) draft.delete("bag", id);
  else draft.put("bag", id, { relation, owner, audience, data });
}

function writeAsLeader(draft: Draft, relation: Relation, unit: Unit, writes: RelationWrites, term?: number): void {
  requireLeader(draft, unit, term);
  if (writes.application) writeBag(draft, relation.id, unit.application, undefined, writes.application);
  const { remote } = endsOf(relation, unit.application);
  for (const [name, data] of Object.entries(writes.addressed ?? {})) {
    const reader = draft.get("unit", name);
    if (reader && reader.application !== remote.application) throw denied();
    // A unit that has just gone is no fault of the writer's.
    if (reader) writeBag(draft, relation.id, unit.application, name, data);
  }
  for (const name of writes.acknowledged ?? []) {
    const id = departureId(relation.id, name);
    if (draft.get("departure", id)?.observer === unit.application) draft.delete("departure", id);
  }
}

function writeRelations(draft: Draft, unit: Unit, { relations = {}, term }: Commit): void {
  const own = relationsOfUnit(draft, unit);
  for (const id of Object.keys(relations)) {
    if (draft.get("relation", id) && !own.some((relation) => relation.id === id)) throw denied();
  }
  const address = nodeAt(draft, unit.machine)?.address ?? "";
  for (const relation of own) {
    const writes = relations[relation.id] ?? {};
    // A unit joins by having a bag, and its address there is not its own to choose.
    writeBag(draft, relation.id, unit.name, undefined, { ...writes.unit, "private-address": address });
    if (writes.application || writes.addressed || writes.acknowledged)
      writeAsLeader(draft, relation, unit, writes, term);
  }
}

/** A unit's word counts only for its own node. */
function ownHoldings(state: State, unit: Unit, holdings: readonly Holding[]): Holding[] | undefined {
  const node = nodeAt(state, unit.machine)?.name ?? "";
  const own = holdings
    .filter(isOnDisk)
    .map((holding) => ({ ...holding, node }))
    .sort((a, b) => byName(a.name, b.name));
  return own.length > 0 ? own : undefined;
}

/** A claim that is on a machine that stays has been made anew, and losing it again would need confirming again. */
function spendConfirmations(draft: Draft, unit: Unit, holdings: readonly Holding[]): void {
  const { confirmedLosses } = draft.cluster;
  if (!confirmedLosses || draft.get("machine", unit.machine)?.life !== "alive") return;
  const left = confirmedLosses.filter((claim) => !holdings.some(({ name }) => name === claim));
  draft.update("cluster", "", { confirmedLosses: left.length > 0 ? left : undefined });
}

function writeReport(draft: Draft, unit: Unit, commit: Commit): void {
  const before = draft.get("report", unit.name);
  const status = commit.status ?? before?.status;
  if (!status) return;
  const same = before?.status.kind === status.kind && before.status.message === status.message;
  const installations = commit.installations ?? before?.installations;
  const report: Report = {
    status,
    since: status.since ?? (same ? before.since : draft.now),
    flags: commit.flags ?? before?.flags ?? [],
    warnings: commit.warnings ?? before?.warnings ?? [],
    // A pass that ends early names fewer services, and the logs of the others are still wanted.
    services: [...new Set([...(before?.services ?? []), ...(commit.services ?? [])])].slice(0, 200),
    healthy: commit.healthy ?? before?.healthy ?? false,
    wantsPermit: !draft.isUserApplication(unit.application) && (commit.wantsPermit ?? before?.wantsPermit ?? false),
    holdings: commit.holdings ? ownHoldings(draft, unit, commit.holdings) : before?.holdings,
    ...(installations?.length && !draft.isUserApplication(unit.application) ? { installations } : {}),
  };
  draft.put("report", unit.name, report);
  if (!same) {
    const level = status.kind === "error" || status.kind === "blocked" ? "error" : "info";
    draft.record(unit.name, inWords(status.kind, status.message), level);
  }
  for (const warning of report.warnings)
    if (!before?.warnings.includes(warning)) draft.record(unit.name, warning, "warning");
}

export function applyCommit(draft: Draft, machine: string, sent: Commit): void {
  const unit = ownUnit(draft, machine, sent.unit);
  if (unit.life === "dead" || draft.cluster.life !== "alive") return;
  const commit = withoutReferencedValues(draft, sent);
  const standing = standingOf(draft, unit);
  if (commit.relations) writeRelations(draft, unit, commit);
  applyUserCharmWrites(draft, unit, commit);
  if (commit.stores) writeStores(draft, unit, commit.stores);
  for (const message of commit.events ?? []) draft.record(unit.name, message);
  writeReport(draft, unit, commit);
  if (commit.boot) noteBoot(draft, unit, commit.boot);
  if (commit.holdings) spendConfirmations(draft, unit, commit.holdings);
  if ((commit.status?.kind === "active" || commit.healthy) && unit.life === "alive") returnPermit(draft, unit);
  const ends = commit.status?.kind === "terminated" && unit.life === "dying";
  if (ends) draft.update("unit", unit.name, { life: "dead" });
  const failsToLeave = commit.status?.kind === "error" && unit.life === "dying";
  if (ends || failsToLeave || Object.values(commit.relations ?? {}).some((writes) => writes.acknowledged))
    settle(draft);
  else if (mayGiveTurn(draft, unit, standing)) grantPermits(draft);
}
