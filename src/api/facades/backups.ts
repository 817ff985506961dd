import { listBackups } from "../../controller/backup/catalog.ts";
import { keepSnapshot } from "../../controller/backup/home-snapshots.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { clusterAround } from "../../spec/settings/backups.ts";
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
  async "Backups.ScheduleController"({ backups }, { controller, actor }) {
    const spec = backups === undefined ? undefined : parseSpec(clusterAround(backups), () => []);
    await controller.ownBackups.configure(spec?.backups, actor);
    return {};
  },
  "Backups.ControllerStatus": async (_, { controller }) => ({
    summary: (await controller.ownBackups.summary()) ?? null,
  }),
  "Backups.ListController": (_, { controller }) => controller.ownBackups.list(),
};
