/** Limits on the bytes that a unit can have stored, since those reach the views of other machines. */
import { KeelsonError } from "./errors.ts";

export const mebibyte = 1024 * 1024;

/** The size of a value as it is stored and sent. */
export const bytesOf = (value: unknown): number => (value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value)));

export const inMebibytes = (bytes: number): string => `${bytes / mebibyte} MiB`;

/** What is over its limit already may stay as it is or shrink, so that its owner always has a way back. */
export function refuseGrowth(bytes: { before: number; after: number; limit: number }, message: string): void {
  if (bytes.after > bytes.limit && bytes.after > bytes.before) throw new KeelsonError("invalid", message);
}
