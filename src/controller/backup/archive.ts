/** The parts of a backup's content, before its encryption. */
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

export async function drain(content: AsyncIterable<Uint8Array>): Promise<void> {
  for await (const _ of content);
}

const lengthBytes = 4;

/** A volume's size is not known until it has been read. So each piece follows its length, and a length of 0 ends it. */
export async function* framed(content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  for await (const piece of content) {
    if (piece.length === 0) continue;
    const length = Buffer.alloc(lengthBytes);
    length.writeUInt32BE(piece.length);
    yield length;
    yield piece;
  }
  yield Buffer.alloc(lengthBytes);
}

export async function* unframed(reader: ByteReader): AsyncGenerator<Uint8Array> {
  for (;;) {
    const length = await reader.bytes(lengthBytes);
    if (length.length < lengthBytes) throw damagedBackup();
    if (length.readUInt32BE() === 0) return;
    yield* reader.take(length.readUInt32BE());
  }
}

/** Reads a backup through, and throws unless it holds all that its header lists, and nothing else. */
export async function checkBackup(content: AsyncIterable<Uint8Array>): Promise<void> {
  const reader = new ByteReader(content);
  try {
    const header = parseHeader(await reader.line(longestHeader));
    const { snapshot, images, charms, resources = [], applicationData, volumes = [] } = header;
    const files = [...images, ...charms, ...resources].map(({ blob }) => blob);
    for (const blob of [snapshot, files, applicationData ?? []].flat())
      await drain(checked(reader.take(blob.size), blob));
    for (const _ of volumes) await drain(unframed(reader));
    if (!(await reader.atEnd())) throw damagedBackup();
  } finally {
    await reader.close();
  }
}
