/** The backups that a cluster's file asks for. */
import { referenceMask } from "../../../model/access/referenced-values.ts";
import { isRestoring } from "../../../model/state/restore.ts";
import type { Dependencies } from "../../dependencies.ts";
import type { Statuses } from "../../status/statuses.ts";
import { repeat, type SupervisedCluster, type Worker, write } from "../../supervision/worker.ts";
import { checkBackup } from "../archive.ts";
import { type BackupNeeds, makeBackup } from "../backups.ts";
import { type BackupJob, Scheduler } from "./scheduler.ts";

type ScheduleNeeds = BackupNeeds & {
  readonly deps: Pick<Dependencies, "keyring">;
  readonly statuses: Pick<Statuses, "look">;
};

/** The worker looks at the date often, since one long timer would stand still while a laptop sleeps. */
const interval = 2000;

function jobOf(cluster: SupervisedCluster & ScheduleNeeds, signal: AbortSignal): BackupJob {
  const { state, statuses } = cluster;
  const { name, uuid } = state.cluster;
  const alive = () => (state.exists && state.cluster.life === "alive" ? state.cluster : undefined);
  return {
    owner: { name, uuid },
    settings: () => alive()?.spec.backups,
    record: () => alive()?.backups,
    save: (record, event) =>
      write(cluster, (draft) => {
        if (!draft.exists) return;
        // What a server says may quote a credential, and every reader sees the status and the events.
        const mask = referenceMask(draft);
        const backups = record && {
          ...record,
          failure: record.failure && mask(record.failure),
          warnings: record.warnings?.map(mask),
        };
        draft.update("cluster", "", { backups });
        if (event) draft.record(name, mask(event.message), event.level);
      }),
    isReady() {
      const { readyVersion, restoringVolumes, pause } = state.cluster;
      if (pause || restoringVolumes || isRestoring(state.cluster)) return false;
      return readyVersion !== undefined || statuses.look(state).platformReady;
    },
    async make({ volumes }, send) {
      const { doubt, leftOut = [] } = await makeBackup(cluster, state, { volumes, signal }, send);
      const savable = leftOut.filter(({ kind, node }) => kind !== "volume" && node !== "");
      const unreached = volumes ? savable.map(({ name }) => name) : [];
      const some = `${unreached.slice(0, 5).join(", ")}${unreached.length > 5 ? " and more" : ""}`;
      return [doubt ?? [], unreached.length > 0 ? `It lacks ${some}, whose machines were not running.` : []].flat();
    },
    check: checkBackup,
  };
}

export const scheduledBackups: Worker<ScheduleNeeds> = {
  name: "scheduled-backups",
  async run(cluster, signal) {
    if (!cluster.state.exists) return;
    const scheduler = new Scheduler(jobOf(cluster, signal), cluster.deps, signal);
    await repeat(cluster, signal, interval, () => scheduler.round());
  },
};
