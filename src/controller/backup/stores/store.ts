import type { StoredFile } from "../../../model/backup/schedule.ts";

/** A place that holds backups by name. Every failure says which place it is about. */
export interface BackupStore {
  /** Returns what `keelson restore` takes for a file of this name. */
  addressOf(name: string): string;
  /** Lists the files whose names start with the prefix. */
  list(prefix: string): Promise<StoredFile[]>;
  /** The file appears whole, or not at all. */
  write(name: string, content: AsyncIterable<Uint8Array>): Promise<void>;
  read(name: string): AsyncIterable<Uint8Array>;
  /** A file that is not there is no failure. */
  remove(name: string): Promise<void>;
  /** Removes what a `write` left when its process was killed. */
  discardPartial(name: string): Promise<void>;
}
