import { type BackupSettings, parseS3Address } from "../../../spec/settings/backups.ts";
import { FolderStore } from "./folder.ts";
import { S3Store } from "./s3.ts";
import type { BackupStore } from "./store.ts";

/** All that the store does ends when `signal` aborts. */
export function storeAt({ to, s3 = {} }: Pick<BackupSettings, "to" | "s3">, signal?: AbortSignal): BackupStore {
  const address = parseS3Address(to);
  return address ? new S3Store(address, s3, signal) : new FolderStore(to, signal);
}
