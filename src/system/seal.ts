/**
 * Tells cheaply that a large file still has its digest. Once it has been read through, it is given a modification time
 * that is made from the digest. Any write undoes that, and it shows through a read-only mount too.
 */

import { createHash } from "node:crypto";
import { closeSync, openSync, readSync, statSync, utimesSync } from "node:fs";
import { errnoOf } from "../basics/errors.ts";
import type { Blob } from "../model/state/entities.ts";

export type Expected = Pick<Blob, "sha256"> & Partial<Blob>;

const secondsOf = ({ sha256 }: Expected): number => Number.parseInt(sha256.slice(0, 7), 16);

/** The files that were read through and could not be sealed, each with its inode and time of change as they were then. */
const vouchedFor = new Map<string, string>();

function digestOf(path: string): string {
  const hash = createHash("sha256");
  const buffer = Buffer.allocUnsafe(1 << 20);
  const file = openSync(path, "r");
  try {
    for (let length = readSync(file, buffer); length > 0; length = readSync(file, buffer))
      hash.update(buffer.subarray(0, length));
  } finally {
    closeSync(file);
  }
  return hash.digest("hex");
}

/** Seals a file that is known to have this digest. Returns whether it could be sealed. */
export function seal(path: string, blob: Expected): boolean {
  try {
    utimesSync(path, new Date(), secondsOf(blob));
    return true;
  } catch (error) {
    if (["EROFS", "EPERM", "EACCES"].includes(errnoOf(error) ?? "")) return false;
    throw error;
  }
}

export type Condition = "intact" | "missing" | "damaged";

/** Says whether a file is intact. The file is read through only if its seal is broken, or if `thorough` is set. */
export function conditionOf(path: string, blob: Expected, thorough = false): Condition {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return "missing";
  if (stats.size !== (blob.size ?? stats.size) || (stats.mode & 0o100) === 0) return "damaged";
  const stamp = `${blob.sha256} ${stats.ino} ${stats.ctimeMs}`;
  const isSealed = stats.mtimeMs === secondsOf(blob) * 1000 || vouchedFor.get(path) === stamp;
  if (isSealed && !thorough) return "intact";
  if (digestOf(path) !== blob.sha256) return "damaged";
  if (!isSealed && !seal(path, blob)) vouchedFor.set(path, stamp);
  return "intact";
}
