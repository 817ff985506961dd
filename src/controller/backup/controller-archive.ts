/** Reads the content of a backup of the controller itself. */
import { type ControllerHeader, parseControllerHeader } from "../../model/backup/controller-header.ts";
import { damagedBackup, longestHeader } from "../../model/backup/header.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { checked, drain } from "./archive.ts";

/** Each of these must read its content through, which throws at the end unless it is whole. */
export interface ControllerParts {
  database(content: AsyncIterable<Uint8Array>): Promise<unknown>;
  /** The holder is `charms`, or a cluster's UUID. */
  file(content: AsyncIterable<Uint8Array>, holder: string): Promise<unknown>;
}

export async function readControllerBackup(
  content: AsyncIterable<Uint8Array>,
  parts: ControllerParts = { database: drain, file: drain },
): Promise<ControllerHeader> {
  const reader = new ByteReader(content);
  try {
    const header = parseControllerHeader(await reader.line(longestHeader));
    await parts.database(checked(reader.take(header.database.size), header.database));
    for (const { holder, blob } of header.files) await parts.file(checked(reader.take(blob.size), blob), holder);
    if (!(await reader.atEnd())) throw damagedBackup();
    return header;
  } finally {
    await reader.close();
  }
}

export async function checkControllerBackup(content: AsyncIterable<Uint8Array>): Promise<void> {
  await readControllerBackup(content);
}
