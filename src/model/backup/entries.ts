/** What `keelson backups` lists, and how backups and snapshots are named after their time. */

export interface BackupEntry {
  /** `restore --in-place` and `backup --snapshot` take this name. */
  readonly name: string;
  /** It is where `backups.to` says, in the controller's home, or on a machine's own disk. */
  readonly kind: "scheduled" | "home" | "machine";
  /** This is when it was taken, in ISO 8601. */
  readonly at: string;
  readonly bytes: number;
  /** This says why it was taken, or what is odd about it. It is empty for a routine one. */
  readonly note: string;
}

export interface BackupList {
  /** The newest comes first. */
  readonly backups: readonly BackupEntry[];
  /** Each says why some place could not be looked at. */
  readonly problems: readonly string[];
}

export const newestFirst = (entries: readonly BackupEntry[]): BackupEntry[] =>
  entries.toSorted((a, b) => b.at.localeCompare(a.at) || a.name.localeCompare(b.name));

/** Returns the time in UTC, as in `20260131T120000Z`. Such stamps sort as their times do. */
export const stampOf = (time: number): string => new Date(time).toISOString().replace(/[-:]|\.\d+/g, "");

/** Returns nothing for a text that `stampOf` would not give. */
export function timeOf(stamp: string): number | undefined {
  const time = Date.parse(stamp.replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/, "$1-$2-$3T$4:$5:$6Z"));
  return !Number.isNaN(time) && stampOf(time) === stamp ? time : undefined;
}
