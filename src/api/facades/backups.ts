import { listBackups } from "../../controller/backup/catalog.ts";
import { keepSnapshot } from "../../controller/backup/home-snapshots.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const backupHandlers: Handlers<OfFacade<"Backups">> = {
  "Backups.List": ({ cluster }, { controller }) => listBackups(controller, controller.clusters.require(cluster)),
  async "Backups.KeepSnapshot"({ cluster }, { controller, actor, closed }) {
    const state = controller.clusters.require(cluster);
    const entry = await keepSnapshot(controller, state, { label: "manual", signal: closed });
    await controller.deps.store.transact(state.cluster.uuid, actor, (draft) =>
      draft.record(cluster, `took the snapshot ${entry.name}`),
    );
    return entry;
  },
};
