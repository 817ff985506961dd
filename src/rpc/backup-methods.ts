/** The methods that list backups and take snapshots. Backups themselves are too large for a message, and have routes. */
import type { BackupEntry, BackupList } from "../model/backup/entries.ts";
import { method, name } from "./method.ts";

export const backupMethods = {
  "Backups.List": method("read", { cluster: name }).returns<BackupList>(),
  /** Takes a snapshot into the controller's home now. */
  "Backups.KeepSnapshot": method("admin", { cluster: name }).returns<BackupEntry>(),
} as const;
