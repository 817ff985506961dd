/** Reads a backup's content, once it has been decrypted. */
import { createHash } from "node:crypto";
import { type BackupHeader, damagedBackup, longestHeader, parseHeader } from "../../model/backup/header.ts";
import type { Blob } from "../../model/state/entities.ts";
import { ByteReader } from "../../system/byte-reader.ts";

export interface OpenedBackup {
  readonly header: BackupHeader;
  /** This is the engine's state. It throws at its end if it is not what the header says. */
  readonly snapshot: AsyncIterable<Uint8Array>;
  /** This must be called, however much has been read. */
  close(): Promise<void>;
}

/** Passes the content on, and throws at its end unless it is the blob. */
export async function* checked(content: AsyncIterable<Uint8Array>, blob: Blob): AsyncGenerator<Uint8Array> {
  const hash = createHash("sha256");
  for await (const chunk of content) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest("hex") !== blob.sha256) throw damagedBackup();
}

export async function readBackup(content: AsyncIterable<Uint8Array>): Promise<OpenedBackup> {
  const reader = new ByteReader(content);
  try {
    const header = parseHeader(await reader.line(longestHeader));
    const snapshot = checked(reader.take(header.snapshot.size), header.snapshot);
    return { header, snapshot, close: () => reader.close() };
  } catch (error) {
    await reader.close();
    throw error;
  }
}
