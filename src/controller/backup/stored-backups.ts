/** The backups in the place that `backups.to` names. */
import { describeError, KeelsonError } from "../../basics/errors.ts";
import type { BackupList } from "../../model/backup/entries.ts";
import { type BackupOwner, backupsAmong, entryOf, isOwnedBy, type StoredBackup } from "../../model/backup/schedule.ts";
import type { BackupRecord } from "../../model/state/backups.ts";
import type { Cluster } from "../../model/state/entities.ts";
import type { BackupSettings } from "../../spec/settings/backups.ts";
import { type OpenedBackup, readBackup } from "./archive.ts";
import { decryptBackup, WrongPassphrase } from "./encryption.ts";
import { storeAt } from "./stores/open.ts";

/** A restored cluster has another id, so this also lists the backups of the cluster that it came from. */
export async function listStored(
  owner: BackupOwner,
  settings: BackupSettings | undefined,
  record: BackupRecord | undefined,
): Promise<BackupList> {
  if (!settings) return { backups: [], problems: [] };
  const noteOn = (backup: StoredBackup): string => {
    if (!isOwnedBy(backup, owner)) return "of another with this name, so it is never deleted";
    return record?.unchecked?.includes(backup.name) ? "not checked yet" : "";
  };
  try {
    const found = backupsAmong(await storeAt(settings).list(`${owner.name}-`));
    const named = found.filter((backup) => backup.owner === owner.name);
    return { backups: named.map((backup) => entryOf(backup, noteOn(backup))), problems: [] };
  } catch (error) {
    return { backups: [], problems: [`the backups in ${settings.to} are not listed: ${describeError(error)}`] };
  }
}

/** Several clusters may share a place and a passphrase, and one's admin gets nothing of another's. */
export async function openStored({ name: owner, spec }: Cluster, name: string): Promise<OpenedBackup | undefined> {
  if (!spec.backups || backupsAmong([{ name, bytes: 0 }])[0]?.owner !== owner) return;
  const store = storeAt(spec.backups);
  if (!(await store.list(name)).some((file) => file.name === name)) return;
  const address = store.addressOf(name);
  return readBackup(decryptBackup(store.read(name), spec.backups.passphrase, address)).catch((error: unknown) => {
    if (!(error instanceof WrongPassphrase)) throw error;
    const hint = "Give `keelson restore` that address, with the passphrase of its time in KEELSON_PASSPHRASE.";
    throw new KeelsonError("invalid", `backups.passphrase does not open ${address}`, hint);
  });
}
