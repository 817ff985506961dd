/** Backs up and restores the controller's own state. */
import { KeelsonError } from "../../../basics/errors.ts";
import { plural } from "../../../basics/names.ts";
import { formatSize } from "../../../basics/size.ts";
import { readControllerBackup } from "../../../controller/backup/controller-archive.ts";
import { holdsStoreFiles, refuseUnfitHome, restoreHome } from "../../../daemon/restore-home.ts";
import { describeBackups, inUtc } from "../../../model/backup/schedule.ts";
import { transfer } from "../../../rpc/dial.ts";
import { homeAt } from "../../../system/home.ts";
import { backupSource, passphrase } from "../../backup-source.ts";
import { connect, connectIfRunning, connectToStay, hasStore, type Link } from "../../connect.ts";
import { readBackupSettings } from "../../input/cluster-file.ts";
import { confirm } from "../../input/confirm.ts";
import { backupDestinationOf } from "../../output/backup-destination.ts";
import { received, writeBackup } from "../../output/backup-file.ts";
import { type ListOptions, printBackups } from "../../output/backup-list.ts";
import { type Consent, printWritten } from "../../output/file.ts";
import { type Formatted, note, print, printable } from "../../output/output.ts";

/** A home that has never had a controller is left untouched. */
function connectToExisting(): Promise<Link> {
  if (!hasStore()) throw new KeelsonError("not-found", `${homeAt().directory} has never had a controller`);
  return connect();
}

export async function backup(file: string, options: Formatted & Consent): Promise<void> {
  const secret = passphrase();
  const destination = await backupDestinationOf(file, options);
  const response = await transfer((await connectToExisting()).credentials, "/controller/backup");
  const bytes = await writeBackup(destination, received(response, "Run the command again."), secret);
  const asText = (place: string): string => `Saved the controller's state in ${place} (${formatSize(bytes)}).`;
  await printWritten(destination, options, { file, bytes }, asText);
}

export async function backups(options: ListOptions & { set?: string; off?: boolean }): Promise<void> {
  const settings = options.set === undefined ? undefined : await readBackupSettings(options.set);
  const { client } = await (settings ? connectToStay() : connectToExisting());
  if (settings || options.off) await client.call("Backups.ScheduleController", { backups: settings });
  const { summary } = await client.call("Backups.ControllerStatus", {});
  const list = { ...(await client.call("Backups.ListController", {})), summary };
  for (const warning of summary?.warnings ?? []) note(printable(`! ${warning}`));
  const none = "The controller's state is on no schedule. `keelson controller backups --set FILE` gives it one.";
  const standing = summary ? describeBackups(summary, Date.now()) : none;
  await printBackups(options, list, settings ? `The first backup to ${settings.to} starts now.` : standing);
}

export async function restore(file: string, options: Formatted & Consent): Promise<void> {
  const home = homeAt();
  refuseUnfitHome(home);
  if (await connectIfRunning(home))
    throw new KeelsonError(
      "refused",
      `a controller is running for ${home.directory}`,
      "Run `keelson controller stop`.",
    );
  const source = await backupSource(file, "controller");
  const { takenAt, clusters } = await readControllerBackup(source.open());
  const steps = [
    ...(holdsStoreFiles(home) ? [`set aside the store that is in ${home.directory}`] : []),
    `go back to the users and clusters of ${inUtc(takenAt)} (${clusters.join(", ") || "no cluster"}), which no other controller may still be running`,
  ];
  note(printable(steps.map((step) => `  - ${step}`).join("\n")));
  if (!options.yes) await confirm(steps);
  const kept = await restoreHome(home, source.open());
  await connectToStay();
  await print(options, { clusters, takenAt: new Date(takenAt).toISOString(), kept: kept ?? null }, () =>
    [
      `The controller is running again, with ${plural(clusters.length, "cluster")}.`,
      ...(kept ? [`The former store is in ${kept}.`] : []),
    ].join(" "),
  );
}
