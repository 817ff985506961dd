/** `backups` lists what a cluster could be put back to. */
import { formatDuration } from "../../../basics/duration.ts";
import { formatSize } from "../../../basics/size.ts";
import type { BackupList } from "../../../model/backup/entries.ts";
import { connectFor } from "../../connect.ts";
import { type Formatted, note, print, printable, table } from "../../output/output.ts";

export type ListOptions = Formatted & { readonly json?: boolean };

/** `ifNone` is printed in the place of an empty table. */
export async function printBackups(options: ListOptions, list: BackupList, ifNone: string): Promise<void> {
  for (const problem of list.problems) note(printable(`! ${problem}`));
  const rows = list.backups.map(({ name, kind, at, bytes, note: remark }) => [
    name,
    kind,
    `${formatDuration(Date.now() - Date.parse(at))} ago`,
    formatSize(bytes),
    remark,
  ]);
  await print(options.json ? { format: "json" } : options, list, () =>
    rows.length > 0 ? table([["NAME", "KIND", "TAKEN", "SIZE", "NOTE"], ...rows]) : ifNone,
  );
}

export async function backups(cluster: string, options: ListOptions): Promise<void> {
  const list = await (await connectFor(cluster)).client.call("Backups.List", { cluster });
  await printBackups(
    options,
    list,
    `${cluster} has none yet. The controller takes a snapshot a minute after a cluster is ready, or now with \`keelson backup ${cluster} --in-home\`.`,
  );
}
