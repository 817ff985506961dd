/** Reads a cluster's record of its restore in place. */
import type { Cluster, Restore } from "./entities.ts";

/** This is all that the machines are told of a restore that is under way. */
export type RestoreOrders = Pick<Restore, "id" | "stage" | "founder">;

export function restoreUnderWay({ restore }: Pick<Cluster, "restore">): Restore | undefined {
  return restore?.stage === "done" || restore?.stage === "refused" ? undefined : restore;
}

export const isRestoring = (cluster: Cluster): boolean => restoreUnderWay(cluster) !== undefined;

export function restoreOrders(cluster: Pick<Cluster, "restore">): RestoreOrders | undefined {
  const restore = restoreUnderWay(cluster);
  return restore && { id: restore.id, stage: restore.stage, founder: restore.founder };
}
