/** The snapshots that the controller keeps of every cluster in its home. Taking one writes nothing to the store. */
import { describeError, KeelsonError, messageOf } from "../../basics/errors.ts";
import type { BackupEntry } from "../../model/backup/entries.ts";
import { type HeldSnapshot, nextSnapshotAt, surplusSnapshots } from "../../model/backup/thinning.ts";
import { isRestoring } from "../../model/state/restore.ts";
import type { State } from "../../model/state/state.ts";
import { isHealthy } from "../../model/status/status.ts";
import { providerTraits } from "../../providers/traits.ts";
import { backoff } from "../../system/clock.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeat, type SupervisedCluster, type Worker } from "../supervision/worker.ts";
import { checked, type OpenedBackup } from "./archive.ts";
import { describeUpgradeSnapshot } from "./machine-snapshots.ts";
import { Shelf, type ShelfNeeds } from "./shelf.ts";
import { membersIn, type SnapshotNeeds, takeSnapshot } from "./snapshots.ts";

const minute = 60_000;
/** The store is on the same disk, and needs the room more. */
const reserveBytes = 1024 ** 3;
/** A member that restarts can fail one or two, and that is no news. */
const failuresBeforeWarning = 3;
/** The pause after a snapshot is at least this many times as long as it took, so a large cluster is asked less often. */
const restFactor = 50;

const entryOf = ({ name, at, bytes, label = "" }: HeldSnapshot): BackupEntry => ({
  name,
  kind: "home",
  at: new Date(at).toISOString(),
  bytes,
  note: label,
});

export const listHomeSnapshots = (deps: ShelfNeeds, state: State): BackupEntry[] =>
  new Shelf(deps, state).list().map(entryOf);

export function openHomeSnapshot(deps: ShelfNeeds, state: State, name: string): OpenedBackup | undefined {
  const shelf = new Shelf(deps, state);
  const header = shelf.list().some((held) => held.name === name) ? shelf.header(name) : undefined;
  return header && { header, snapshot: checked(shelf.read(name), header.snapshot), close: async () => undefined };
}

export interface KeepTerms {
  /** It is lower-case words with hyphens. A snapshot with a label is not thinned out with the routine ones. */
  readonly label?: string;
  readonly signal?: AbortSignal;
}

/** Takes a snapshot into the home now, and then deletes those that there is no more room for. */
export async function keepSnapshot(
  services: SnapshotNeeds,
  state: State,
  { label, signal }: KeepTerms,
): Promise<BackupEntry> {
  const { clock } = services.deps;
  const shelf = new Shelf(services.deps, state);
  const { header, received } = await takeSnapshot(services, state, { isRoutine: label === undefined, signal });
  const name = await shelf.keep(received, header, header.takenAt ?? clock.now(), label).finally(received.discard);
  const held = shelf.list();
  for (const surplus of surplusSnapshots(held, name, clock.now())) await shelf.remove(surplus.name);
  const kept = held.find((snapshot) => snapshot.name === name);
  if (!kept) throw new KeelsonError("failed", `the snapshot ${name} was removed as soon as it was taken`);
  return entryOf(kept);
}

type KeeperNeeds = SnapshotNeeds & {
  readonly deps: Pick<Dependencies, "keepsSnapshots" | "logger">;
  readonly statuses: Pick<Statuses, "look" | "mayBeReady" | "setWarning">;
};

class Keeper {
  private readonly shelf: Shelf;
  /** This is set when the cluster is first seen ready, so that no snapshot competes with the `up` that is waiting for it. */
  private notBefore?: number;
  private failures = 0;
  private describedRecord = "";

  constructor(private readonly cluster: SupervisedCluster & KeeperNeeds) {
    this.shelf = new Shelf(cluster.deps, cluster.state);
  }

  async round(signal: AbortSignal): Promise<void> {
    const { state, statuses, deps } = this.cluster;
    if (!state.exists || state.cluster.life !== "alive" || isRestoring(state.cluster)) return;
    const { readyVersion, createdAt, components } = state.cluster;
    const record = JSON.stringify([components?.snapshot, components?.running]);
    if (record !== this.describedRecord) await describeUpgradeSnapshot(this.cluster, state);
    this.describedRecord = record;
    const now = deps.clock.now();
    if (
      this.notBefore === undefined &&
      (readyVersion || (statuses.mayBeReady(state) && statuses.look(state).platformReady))
    )
      this.notBefore = now + minute;
    if (this.notBefore === undefined || now < this.notBefore) return;
    // A snapshot that is dated after now was taken while the clock was wrong.
    const last = this.shelf.list().findLast(({ at }) => at <= now);
    const dueAt = last ? nextSnapshotAt(createdAt, last.at) : now;
    if (now < dueAt) this.notBefore = dueAt;
    else if (membersIn(state, statuses.look(state)).some(isHealthy)) await this.take(last, signal);
  }

  private async take(last: HeldSnapshot | undefined, signal: AbortSignal): Promise<void> {
    const { uuid, state, statuses, deps } = this.cluster;
    const startedAt = deps.clock.now();
    try {
      await this.shelf.sweep();
      if ((await this.shelf.freeBytes()) < reserveBytes + 2 * (last?.bytes ?? 0))
        throw new KeelsonError("failed", "the disk that holds it is nearly full");
      await keepSnapshot(this.cluster, state, { signal });
      this.failures = 0;
      this.notBefore = startedAt + Math.min(360 * minute, restFactor * (deps.clock.now() - startedAt));
      statuses.setWarning(uuid, homeSnapshots.name, undefined);
    } catch (error) {
      if (signal.aborted) return;
      this.notBefore = deps.clock.now() + backoff(++this.failures, minute, 15 * minute);
      if (this.failures === failuresBeforeWarning) deps.logger.warn({ cluster: uuid }, describeError(error));
      if (this.failures >= failuresBeforeWarning)
        statuses.setWarning(
          uuid,
          homeSnapshots.name,
          `the controller's home gets no new snapshots: ${messageOf(error)}`,
        );
    }
  }
}

export const homeSnapshots: Worker<KeeperNeeds> = {
  name: "home-snapshots",
  async run(cluster, signal) {
    const { deps, state, statuses, uuid } = cluster;
    if (!deps.keepsSnapshots || !state.exists || !providerTraits(state.cluster.spec.provider.type).hasMachines) return;
    const keeper = new Keeper(cluster);
    try {
      await repeat(cluster, signal, 2000, () => keeper.round(signal));
    } finally {
      statuses.setWarning(uuid, homeSnapshots.name, undefined);
    }
  },
};
