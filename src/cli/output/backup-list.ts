import { formatDuration } from "../../basics/duration.ts";
import { formatSize } from "../../basics/size.ts";
import type { BackupList } from "../../model/backup/entries.ts";
import { type Formatted, note, print, printable, table } from "./output.ts";

export type ListOptions = Formatted & { readonly json?: boolean };

/** `remark` follows the table, and is all that is printed of a list that is empty. */
export async function printBackups(options: ListOptions, list: BackupList, remark = ""): Promise<void> {
  for (const problem of list.problems) note(printable(`! ${problem}`));
  const rows = list.backups.map((entry) => [
    entry.name,
    entry.kind,
    `${formatDuration(Date.now() - Date.parse(entry.at))} ago`,
    formatSize(entry.bytes),
    entry.note,
  ]);
  const lines = [rows.length > 0 && table([["NAME", "KIND", "TAKEN", "SIZE", "NOTE"], ...rows]), printable(remark)];
  await print(options.json ? { format: "json" } : options, list, () => lines.filter(Boolean).join("\n"));
}
