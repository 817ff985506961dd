/** Puts a restored cluster's volumes back on its machines. Until a volume's files are there, no pod can start on it. */

import { createReadStream } from "node:fs";
import { messageOf } from "../../basics/errors.ts";
import { machineOfStore } from "../../model/backup/stores.ts";
import {
  describeSaved,
  hasTarget,
  notRestored,
  placeVolumes,
  setRestoringVolumes,
} from "../../model/backup/volumes.ts";
import type { RestoringVolume } from "../../model/state/backups.ts";
import type { Unit } from "../../model/state/entities.ts";
import type { NewEvent, State } from "../../model/state/state.ts";
import type { Dependencies } from "../dependencies.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";
import { backupOf, savableIn } from "./volume-kinds.ts";

type RestorationNeeds = RemoteNeeds & { readonly deps: Pick<Dependencies, "clusterFiles"> };

/** An archive that tar has refused this often is given up. A machine that cannot be reached is waited for. */
const mostRefusals = 3;

const pendingIn = (state: State): readonly RestoringVolume[] =>
  (state.exists && state.cluster.life === "alive" && state.cluster.restoringVolumes) || [];

class Restoration {
  private readonly refusals = new Map<string, number>();

  constructor(private readonly cluster: SupervisedCluster & RestorationNeeds) {}

  async round(signal: AbortSignal): Promise<void> {
    const { state } = this.cluster;
    if (pendingIn(state).length === 0) return;
    if (!pendingIn(state).every((volume) => hasTarget(state, volume))) await write(this.cluster, placeVolumes);
    const held = savableIn(state);
    const failures: unknown[] = [];
    for (const volume of pendingIn(state)) {
      const { saved, target = "", node } = volume;
      if (saved.isStore && !machineOfStore(state, saved.claim)) await this.giveUp(volume, "no unit has that store");
      else if (node === undefined) await this.copy(volume, signal).catch((error: unknown) => failures.push(error));
      else if (saved.isStore || held.some((each) => each.volume === saved.volume && each.machine === target))
        await this.finish(volume, `${describeSaved(saved)} has its files again, on node ${node}`, "info");
      if (signal.aborted) return;
    }
    if (failures.length > 0) throw failures[0];
  }

  private async copy(volume: RestoringVolume, signal: AbortSignal): Promise<void> {
    const { uuid, state, deps, statuses } = this.cluster;
    const { saved, archive, target = "" } = volume;
    const node = state.get("machine", target)?.node?.name;
    const volumes = backupOf(state, saved);
    const showsDisk = ({ name, application }: Unit): boolean =>
      application === (volumes.runtime ?? application) && state.get("report", name)?.status.kind === "active";
    if (!node || !state.unitsOn(target).some(showsDisk)) return;
    const blobs = deps.clusterFiles.blobsOf(uuid);
    if (!blobs.has(archive)) return this.giveUp(volume, "the controller that received them is not this one");

    const child = await spawnOn(this.cluster, state, target, volumes.restoreCommand(saved.volume));
    const input = createReadStream(blobs.pathOf(archive.sha256), { highWaterMark: 1 << 20 });
    const stop = (): void => {
      child.stdin.destroy();
      child.kill();
    };
    input.on("error", stop).pipe(child.stdin);
    child.stdout.resume();
    signal.addEventListener("abort", stop);
    statuses.setActivity(uuid, volumeRestoration.name, `restoring the files of ${saved.claim} on ${target}`);
    try {
      await succeeded(child, `restoring the files of ${saved.claim} on ${target}`);
    } catch (error) {
      const refusals = (this.refusals.get(saved.volume) ?? 0) + Number(child.exitCode === volumes.badArchive);
      this.refusals.set(saved.volume, refusals);
      if (refusals < mostRefusals || signal.aborted) throw error;
      return this.giveUp(volume, messageOf(error));
    } finally {
      signal.removeEventListener("abort", stop);
      input.destroy();
      statuses.setActivity(uuid, volumeRestoration.name, "");
    }
    await write(this.cluster, (draft) => {
      const isThis = (each: RestoringVolume): boolean => each.saved.volume === saved.volume && each.target === target;
      setRestoringVolumes(
        draft,
        pendingIn(draft).map((each) => (isThis(each) ? { ...each, node } : each)),
      );
    });
  }

  private giveUp(volume: RestoringVolume, reason: string): Promise<void> {
    const message = `${notRestored} ${volume.saved.claim}, which are still in the backup: ${reason}`;
    return this.finish(volume, message, "error");
  }

  /** The archive goes first, so that a crash leaves no copy of a volume in the home. */
  private async finish(volume: RestoringVolume, message: string, level: NewEvent["level"]): Promise<void> {
    const { uuid, state, deps } = this.cluster;
    const othersIn = (from: State) => pendingIn(from).filter(({ saved }) => saved.volume !== volume.saved.volume);
    if (!othersIn(state).some(({ archive }) => archive.sha256 === volume.archive.sha256))
      await deps.clusterFiles.blobsOf(uuid).remove(volume.archive);
    await write(this.cluster, (draft) => {
      setRestoringVolumes(draft, othersIn(draft));
      if (draft.exists) draft.record(draft.cluster.name, message, level);
    });
  }
}

/** A worker that has thrown is started again with the same cluster, and goes on counting. */
const restorations = new WeakMap<object, Restoration>();

export const volumeRestoration: Worker<RestorationNeeds> = {
  name: "volume-restoration",
  run(cluster, signal) {
    const restoration = restorations.get(cluster) ?? new Restoration(cluster);
    restorations.set(cluster, restoration);
    return repeatOnChange(cluster, signal, 60_000, () => restoration.round(signal));
  },
};
