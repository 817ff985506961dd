/** Fetches the state of a cluster's engine from one of its machines. */
import { isDeepStrictEqual } from "node:util";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { requireEngine } from "../../engines/index.ts";
import type { BackupHeader } from "../../model/backup/header.ts";
import { refuseIfHalted } from "../../model/plan/pause.ts";
import type { State } from "../../model/state/state.ts";
import { type ClusterStatus, isHealthy, type UnitSummary } from "../../model/status/status.ts";
import type { Dependencies } from "../dependencies.ts";
import type { RemoteNeeds } from "../machines/remote.ts";
import { describeSnapshot, keysOf } from "./describe.ts";
import { outputOf } from "./machine-output.ts";
import { type Received, Shelf, type ShelfNeeds } from "./shelf.ts";

export type SnapshotNeeds = RemoteNeeds & { readonly deps: ShelfNeeds & Pick<Dependencies, "clock"> };

/** The caller keeps or discards what was received. */
export interface Snapshot {
  readonly header: BackupHeader;
  readonly received: Received;
}

export interface SnapshotTerms {
  /** Nobody has asked for a routine one. So it leaves nothing on the machine, and comes only from an active member. */
  readonly isRoutine?: boolean;
  readonly signal?: AbortSignal;
}

/** Returns the units on whose machines the engine keeps its state. */
export function membersIn(state: State, { applications }: ClusterStatus): readonly UnitSummary[] {
  const { spec } = state.cluster;
  return applications.find(({ name }) => name === requireEngine(spec).backup.application(spec))?.units ?? [];
}

/** Keys that change while a snapshot is taken may not be the ones that open it, so it is then taken again. */
async function snapshotOn(
  services: SnapshotNeeds,
  state: State,
  machine: string,
  { isRoutine, signal }: SnapshotTerms,
): Promise<Snapshot> {
  const { backup } = requireEngine(state.cluster.spec);
  const command = isRoutine ? backup.routineCommand : backup.command;
  for (;;) {
    const keys = keysOf(state);
    const takenAt = services.deps.clock.now();
    const output = outputOf(services, state, { machine, command, doing: `the snapshot on ${machine}`, signal });
    const received = await new Shelf(services.deps, state).receive(output);
    if (state.exists && isDeepStrictEqual(keysOf(state), keys))
      return { header: describeSnapshot(state, received.blob, takenAt), received };
    await received.discard();
  }
}

/** A member that is not active may still give one, as etcd does at its quota, and that is when a backup matters most. */
export async function takeSnapshot(
  services: SnapshotNeeds,
  state: State,
  terms: SnapshotTerms = {},
): Promise<Snapshot> {
  const { name, spec } = state.cluster;
  requireEngine(spec);
  refuseIfHalted(state.cluster);
  await services.statuses.awaitAgents(state);
  const status = await services.statuses.of(state);
  // It would be saved with keys and versions that do not fit it, and would then push good backups out.
  const ahead = status.machines.find(({ isAhead }) => isAhead);
  if (ahead)
    throw new KeelsonError("refused", `${name} cannot be backed up. On ${ahead.name}, ${ahead.message}`, ahead.hint);
  const members = membersIn(state, status);
  const others = terms.isRoutine ? [] : members.filter((unit) => !isHealthy(unit));
  const failures: string[] = [];
  for (const unit of [...members.filter(isHealthy), ...others]) {
    try {
      const snapshot = await snapshotOn(services, state, unit.machine, terms);
      if (isHealthy(unit)) return snapshot;
      const doubt = `The snapshot is from ${unit.machine}, where ${unit.name} was not active, so it may lack the last writes.`;
      return { ...snapshot, header: { ...snapshot.header, doubt } };
    } catch (error) {
      terms.signal?.throwIfAborted();
      failures.push(messageOf(error));
    }
  }
  throw new KeelsonError(
    "failed",
    [`no machine of ${name} can give a snapshot`, ...failures].join("; "),
    `See \`keelson why ${name}\`.`,
  );
}
