/** `backups` lists what a cluster could be put back to, or what a folder or an S3 path holds. */
import { backupsAmong, entryOf } from "../../../model/backup/schedule.ts";
import { isPlace, storeOf } from "../../backup-source.ts";
import { connectFor } from "../../connect.ts";
import { type ListOptions, printBackups } from "../../output/backup-list.ts";

/** This needs no home, so it names each backup by the address that `restore` takes. */
async function listPlace(place: string, options: ListOptions): Promise<void> {
  const store = storeOf(place);
  const found = backupsAmong(await store.list("")).map((each) =>
    entryOf({ ...each, name: store.addressOf(each.name) }),
  );
  await printBackups(options, { backups: found, problems: [] }, found.length > 0 ? "" : `${place} holds no backups.`);
}

export async function backups(cluster: string, options: ListOptions): Promise<void> {
  if (isPlace(cluster)) return listPlace(cluster, options);
  const list = await (await connectFor(cluster)).client.call("Backups.List", { cluster });
  const none = `${cluster} has none yet. The controller takes a snapshot a minute after a cluster is ready, or now with \`keelson backup ${cluster} --in-home\`.`;
  await printBackups(options, list, list.backups.length > 0 ? "" : none);
}
