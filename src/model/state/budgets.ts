/** Limits on the bytes that a unit can have stored, since those reach the views of other machines. */

import { KeelsonError } from "../../basics/errors.ts";
import type { Bag } from "./entities.ts";
import type { State } from "./state.ts";

export const mebibyte = 1024 * 1024;

/** Returns the size of a value as it is stored and sent. */
export const bytesOf = (value: unknown): number => (value === undefined ? 0 : Buffer.byteLength(JSON.stringify(value)));

export const inMebibytes = (bytes: number): string => `${bytes / mebibyte} MiB`;

/** What is over its limit already may stay as it is or shrink, so that its owner always has a way back. */
export function refuseGrowth(bytes: { before: number; after: number; limit: number }, message: string): void {
  if (bytes.after > bytes.limit && bytes.after > bytes.before) throw new KeelsonError("invalid", message);
}

/**
 * The control plane's data may hold something for each of 5,000 nodes, and users' applications may be as generous
 * with one another. All else is small, as any worker may come to lead an application whose data the control plane reads.
 */
export function limitOfBag(state: State, { relation, owner, audience }: Omit<Bag, "data">): number {
  const application = audience ? undefined : state.get("application", owner);
  const isControlPlane = state.cluster.spec.nodeGroups[application?.group ?? ""]?.role === "control-plane";
  const isAmongUserApplications =
    application && state.get("relation", relation)?.ends.every((end) => state.isUserApplication(end.application));
  return isControlPlane || isAmongUserApplications ? 4 * mebibyte : mebibyte / 4;
}

export const maxResourceBytes = 1024 * mebibyte;
export const resourceTooLarge = `a resource may be at most ${inMebibytes(maxResourceBytes)}`;
