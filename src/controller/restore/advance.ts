/** Moves a restore in place from one stage to the next, by what the members have said. Each move is one transaction. */

import { hasStoodDown, restoreArtifact, tendedKey, type Verdict, verdictIn } from "../../charms/machine/restore.ts";
import { requireEngine } from "../../engines/index.ts";
import { peerDataOf } from "../../engines/peer-data.ts";
import { bagId, type Data, type Restore, type RestoreStage, type Unit } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { raiseWatermark } from "../../model/state/watermark.ts";
import { mergeData } from "../../model/views/view.ts";
import { controlGroupOf } from "../../spec/rules.ts";

/** While a restore is under way, this holds the keys that came with its snapshot. */
export const secretsMemo = "restore-secrets";

interface Participant {
  readonly unit: Unit;
  /** This is its own data on its peer relation. */
  readonly data: Data;
  readonly isLost: boolean;
}

/** A unit that has yet to join its peers runs nothing, and finds the new generation when it does. */
function participantsOf(state: State, application: string): Participant[] {
  return state
    .unitsOf(application)
    .map((unit) => ({
      unit,
      data: peerDataOf(state, application, unit.name),
      isLost: unit.life === "dead" || state.get("machine", unit.machine)?.lostAt !== undefined,
    }))
    .filter(({ data }) => "private-address" in data);
}

/** Returns the units that hold the engine's state, and are there. */
function presentMembers(state: State): Participant[] {
  const { spec } = state.cluster;
  return participantsOf(state, requireEngine(spec).backup.application(spec)).filter(({ isLost }) => !isLost);
}

/** Returns those members, and the units that serve the state to others. */
function allParticipants(state: State): Participant[] {
  const { spec } = state.cluster;
  const applications = new Set([requireEngine(spec).backup.application(spec), controlGroupOf(spec)]);
  return [...applications].flatMap((application) => participantsOf(state, application));
}

function preferenceFor(verdict: Verdict | undefined): number {
  if (!verdict) return 0;
  return verdict.isAtHome ? 2 : 1;
}

/** A member that was away for the check is chosen only if no other is left. */
function chooseFounder(state: State, { id }: Restore): string | undefined {
  const [best] = presentMembers(state)
    .map(({ unit, data }) => ({ unit, verdict: verdictIn(data, id) }))
    .filter(({ unit, verdict }) => unit.life === "alive" && verdict?.refusal === undefined)
    .sort((a, b) => preferenceFor(b.verdict) - preferenceFor(a.verdict));
  return best?.unit.machine;
}

function enter(draft: Draft, restore: Restore, stage: RestoreStage, more: Partial<Restore> = {}): void {
  draft.update("cluster", "", { restore: { ...restore, ...more, stage, since: draft.now } });
  if (["stopping", "loading", "joining"].includes(stage)) raiseWatermark(draft);
  if (stage !== "done" && stage !== "refused") return;
  draft.delete("artifact", restoreArtifact);
  draft.delete("memo", secretsMemo);
}

/**
 * From here on no member serves the data that it has. A generation is a time, so it also rises above one that an older
 * copy of the store has never heard of.
 */
export function stopMembers(draft: Draft, restore: Restore): void {
  const { name, generation = 0 } = draft.cluster;
  draft.update("cluster", "", { generation: Math.max(generation + 1, Math.floor(draft.now)) });
  enter(draft, restore, "stopping", { founder: undefined });
  draft.record(name, `stopping the members, to restore ${restore.source}`);
}

/** Takes back what a unit that is away has said, so that no node is sent to it and no quorum counts on it. */
function leaveOut(draft: Draft, { name }: Unit): void {
  const { inPlace } = requireEngine(draft.cluster.spec);
  for (const bag of draft.bagsOf(name).filter(({ owner }) => owner === name))
    draft.put("bag", bagId(bag.relation, name), { ...bag, data: mergeData(bag.data, inPlace.leftOut(bag.data)) });
  draft.record(name, "is away, so the restore leaves it out");
}

function afterChecking(draft: Draft, restore: Restore): void {
  const staying = presentMembers(draft).filter(({ unit }) => unit.life === "alive");
  const verdicts = staying.map(({ data }) => verdictIn(data, restore.id));
  if (verdicts.length === 0 || verdicts.includes(undefined)) return;
  const refusal = verdicts.every((verdict) => verdict?.refusal) ? verdicts[0]?.refusal : undefined;
  enter(draft, restore, refusal ? "refused" : "saving", { refusal });
  if (refusal) draft.record(draft.cluster.name, `${restore.source} cannot be restored: ${refusal}`, "error");
}

function afterStopping(draft: Draft, restore: Restore): void {
  const running = allParticipants(draft).filter(({ data }) => !hasStoodDown(data, draft.cluster.generation));
  const founder = chooseFounder(draft, restore);
  if (!founder || running.some(({ isLost }) => !isLost)) return;
  for (const { unit } of running) leaveOut(draft, unit);
  // The services in its reports are what says that a machine has a seat in the quorum.
  for (const { unit, isLost } of allParticipants(draft))
    for (const { name } of isLost ? draft.unitsOn(unit.machine) : []) draft.update("report", name, { services: [] });
  // No API server runs now, so each starts with the keys that the snapshot's Secrets need.
  const secrets: Data = JSON.parse(draft.get("memo", secretsMemo)?.value ?? "{}");
  requireEngine(draft.cluster.spec).backup.admitKeys?.(draft, secrets);
  enter(draft, restore, "loading", { founder });
}

/** A founder that is lost may have started the snapshot already, so another does so only as a later generation. */
function afterLoading(draft: Draft, restore: Restore): void {
  const founder = presentMembers(draft).find(({ unit }) => unit.machine === restore.founder);
  if (founder && requireEngine(draft.cluster.spec).inPlace.isMember(founder.data)) enter(draft, restore, "joining");
  else if (!founder && chooseFounder(draft, restore)) stopMembers(draft, restore);
}

/** Every member that is there has joined, and the leader has made the state agree with the machines and users of now. */
export function hasRejoined(state: State): boolean {
  const { spec, generation } = state.cluster;
  const { inPlace } = requireEngine(spec);
  const staying = presentMembers(state).filter(({ unit }) => unit.life === "alive");
  const isTended = peerDataOf(state, controlGroupOf(spec))[tendedKey] === `${generation}`;
  return isTended && staying.every(({ data }) => hasStoodDown(data, generation) && inPlace.isMember(data));
}

export function finishRestore(draft: Draft, restore: Restore): void {
  enter(draft, restore, "done");
  draft.record(draft.cluster.name, `restored ${restore.source}`);
}

/** Makes the move that is due, if the stage is one that needs nothing of the controller but a decision. */
export function advance(draft: Draft, restore: Restore): void {
  if (restore.stage === "checking") afterChecking(draft, restore);
  if (restore.stage === "stopping") afterStopping(draft, restore);
  if (restore.stage === "loading") afterLoading(draft, restore);
}
