/** The methods that list backups and take snapshots. Backups themselves are too large for a message, and have routes. */

import * as z from "zod";
import type { BackupEntry, BackupList } from "../model/backup/entries.ts";
import type { BackupSummary } from "../model/backup/schedule.ts";
import { method, name } from "./method.ts";

export const backupMethods = {
  "Backups.List": method("read", { cluster: name }).returns<BackupList>(),
  /** Takes a snapshot into the controller's home now. */
  "Backups.KeepSnapshot": method("admin", { cluster: name }).returns<BackupEntry>(),
  /** Sets the schedule of the controller's own backups, which is as `backups` in a cluster file. Without one, it ends them. */
  "Backups.ScheduleController": method("superuser", { backups: z.unknown().optional() }).returns(),
  "Backups.ControllerStatus": method("superuser", {}).returns<{ summary: BackupSummary | null }>(),
  "Backups.ListController": method("superuser", {}).returns<BackupList>(),
} as const;
