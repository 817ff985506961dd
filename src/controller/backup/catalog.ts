/** Lists all that a cluster could be put back to, and opens any of it by name. */
import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import { type BackupList, newestFirst } from "../../model/backup/entries.ts";
import type { State } from "../../model/state/state.ts";
import type { OpenedBackup } from "./archive.ts";
import { listHomeSnapshots, openHomeSnapshot } from "./home-snapshots.ts";
import { listMachineSnapshots, openMachineSnapshot } from "./machine-snapshots.ts";
import type { SnapshotNeeds } from "./snapshots.ts";
import { listStored, openStored } from "./stored-backups.ts";

export type CatalogNeeds = SnapshotNeeds;

/** A place that cannot be reached hides none of the others. */
export async function listBackups(services: CatalogNeeds, state: State): Promise<BackupList> {
  const { cluster } = state;
  const lists = await Promise.all([
    listMachineSnapshots(services, state),
    listStored(cluster, cluster.spec.backups, cluster.backups),
  ]);
  return {
    backups: newestFirst([...listHomeSnapshots(services.deps, state), ...lists.flatMap(({ backups }) => backups)]),
    problems: lists.flatMap(({ problems }) => problems),
  };
}

export async function openBackup(services: CatalogNeeds, state: State, name: string): Promise<OpenedBackup> {
  if (/[:/]/.test(name)) return openMachineSnapshot(services, state, name);
  const opened = openHomeSnapshot(services.deps, state, name) ?? (await openStored(state.cluster, name));
  if (opened) return opened;
  const cluster = state.cluster.name;
  throw new KeelsonError(
    "not-found",
    `${cluster} has no backup or snapshot named ${quote(name)}`,
    `See \`keelson backups ${cluster}\`.`,
  );
}
