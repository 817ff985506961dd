/** Decides what an upgrade does next, and makes that change to the record. Each change is one transaction. */

import { requireEngine } from "../../engines/index.ts";
import type { Cluster, ComponentRecord } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { raiseWatermark } from "../../model/state/watermark.ts";
import { minorOf } from "../../releases/minors.ts";
import { hostPackages, partMoved, snapshotLabel } from "../../releases/steps.ts";
import { describeStep, stepInWords } from "../../releases/wording.ts";
import { applySpec } from "../edits/edits.ts";

export type Move = "snapshot" | "begin" | "finish";

/** A patch of Kubernetes at which the cluster has never been ready can be left for a later one all the same. */
function isCorrection({ readyVersion }: Cluster, { previous, running, ahead: [next] }: ComponentRecord): boolean {
  const isUnproven = previous ? partMoved(previous, running) === "kubernetes" : readyVersion === undefined;
  if (!isUnproven || !next) return false;
  return partMoved(running, next) === "kubernetes" && minorOf(running.kubernetes) === minorOf(next.kubernetes);
}

export interface Readiness {
  /** The whole cluster is ready as it is now, and every agent has seen the latest change. */
  readonly isReady: boolean;
  /** The programs of every step ahead are in the cache. */
  readonly isFetched: boolean;
}

export function nextMove(state: State, { isReady, isFetched }: Readiness): Move | undefined {
  const { components: record, spec } = state.cluster;
  const { versioning } = requireEngine(spec);
  if (!record || !versioning) return;
  const { previous, running, ahead, snapshot } = record;
  const corrects = isCorrection(state.cluster, record);
  if (!isReady && !corrects) return;
  if (previous && !corrects) return versioning.hasTaken(state, previous, running) ? "finish" : undefined;
  const [next] = ahead;
  if (!next || !isFetched) return;
  if (snapshot !== snapshotLabel(running, next)) return "snapshot";
  return versioning.hasSnapshot(state, snapshot) ? "begin" : undefined;
}

function recordAfter(move: Move, record: ComponentRecord): ComponentRecord {
  const { previous, running, ahead, snapshot } = record;
  const [next = running, ...rest] = ahead;
  if (move === "snapshot") return { previous, running, ahead, snapshot: snapshotLabel(running, next) };
  if (move === "begin") return { previous: previous ?? running, running: next, ahead: rest, snapshot };
  return { running, ahead, fault: record.fault };
}

/** Once every machine runs the new version, none needs an older one. */
function dropOldPrograms(draft: Draft): void {
  const { spec, components } = draft.cluster;
  const { artifacts } = requireEngine(spec).expand(spec, components);
  for (const [id, { application }] of draft.entries("artifact"))
    if (!application && !artifacts.includes(id)) draft.delete("artifact", id);
}

export function makeMove(draft: Draft, record: ComponentRecord, move: Move): void {
  const { name, spec } = draft.cluster;
  const moved = recordAfter(move, record);
  const after = moved.running.containerd === hostPackages ? { ...moved, joining: record.joining } : moved;
  draft.update("cluster", "", { components: after });
  if (move === "begin") raiseWatermark(draft);
  applySpec(draft, spec, "command");
  if (move === "begin") draft.record(name, `upgrading ${stepInWords(describeStep(record.running, after.running))}`);
  if (move === "finish" && record.previous) {
    draft.record(name, `upgraded ${stepInWords(describeStep(record.previous, record.running))}`);
    dropOldPrograms(draft);
  }
}
