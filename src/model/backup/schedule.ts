/** What is remembered of scheduled backups, how they are named, and which of them retention deletes. */
import { formatDuration } from "../../basics/duration.ts";
import type { BackupRecord } from "../state/backups.ts";
import { type BackupEntry, stampOf, timeOf } from "./entries.ts";

/** How scheduled backups stand, as `status` gives it. Times are ISO 8601. */
export interface BackupSummary {
  readonly to: string;
  readonly schedule: string;
  readonly last: { readonly address: string; readonly at: string; readonly bytes: number } | null;
  /** It is null until the first has been tried, and in the past while one is running or has been missed. */
  readonly dueAt: string | null;
  /** This is why the backup that was due has been missed. */
  readonly failure: string | null;
  readonly warnings: readonly string[];
}

const iso = (time: number): string => new Date(time).toISOString();

export const inUtc = (time: number): string => `${iso(time).slice(0, 16).replace("T", " ")} UTC`;

export function summarizeBackups(
  { to, schedule }: Pick<BackupSummary, "to" | "schedule">,
  record: BackupRecord | undefined,
): BackupSummary {
  const { last, dueAt, failure, warnings = [] } = record ?? {};
  const missed = failure && dueAt !== undefined ? [`the backup due at ${inUtc(dueAt)} was missed: ${failure}`] : [];
  return {
    to,
    schedule,
    last: last ? { ...last, at: iso(last.at) } : null,
    dueAt: dueAt === undefined ? null : iso(dueAt),
    failure: failure ?? null,
    warnings: [...missed, ...warnings],
  };
}

export function describeBackups({ to, last, dueAt }: BackupSummary, now: number): string {
  const wait = dueAt ? Date.parse(dueAt) - now : 0;
  const next = wait > 0 ? ` The next is in ${formatDuration(wait)}.` : "";
  if (!last) return `There is no good backup in ${to} yet.`;
  return `The last good backup is ${formatDuration(now - Date.parse(last.at))} old (${last.address}).${next}`;
}

/** A backup's name says whose it is. A cluster that is restored, or made again, has the same name and another id. */
export interface BackupOwner {
  readonly name: string;
  readonly uuid: string;
}

/** No cluster can have this name. */
export const controllerOwnerName = "keelson.controller";

const idOf = ({ uuid }: BackupOwner): string => uuid.slice(0, 8);

export const prefixOf = (owner: BackupOwner): string => `${owner.name}-${idOf(owner)}-`;

export const backupNameOf = (owner: BackupOwner, at: number): string => `${prefixOf(owner)}${stampOf(at)}.backup`;

export interface StoredFile {
  readonly name: string;
  readonly bytes: number;
}

export interface StoredBackup extends StoredFile {
  readonly owner: string;
  readonly id: string;
  readonly at: number;
}

/** Returns the files that are named as scheduled backups are, with the newest first. */
export function backupsAmong(files: readonly StoredFile[]): StoredBackup[] {
  const found = files.flatMap(({ name, bytes }) => {
    const [, owner, id, stamp = ""] = /^([a-z0-9.-]+)-([0-9a-f]{8})-(\w{16})\.backup$/.exec(name) ?? [];
    const at = timeOf(stamp);
    return owner && id && at !== undefined ? [{ name, bytes, owner, id, at }] : [];
  });
  return found.sort((a, b) => b.at - a.at);
}

export const isOwnedBy = (backup: StoredBackup, owner: BackupOwner): boolean =>
  backup.owner === owner.name && backup.id === idOf(owner);

export function entryOf({ name, at, bytes }: StoredBackup, note = ""): BackupEntry {
  return { name, kind: "scheduled", at: iso(at), bytes, note };
}

export interface Retention extends Pick<BackupRecord, "complete"> {
  readonly owner: BackupOwner;
  readonly keep: number;
  /** This one has just been read back. */
  readonly latest: string;
}

/** Returns the names to delete. A listing that lacks the backup which was just checked is trusted with nothing. */
export function expiredBackups(files: readonly StoredFile[], retention: Retention): string[] {
  const { owner, keep, latest, complete } = retention;
  const own = backupsAmong(files).filter((backup) => isOwnedBy(backup, owner));
  const names = [...new Set(own.map(({ name }) => name))];
  if (!names.includes(latest)) return [];
  const older = names.filter((name) => name !== latest);
  return older.slice(keep - 1).filter((name) => name !== complete);
}
