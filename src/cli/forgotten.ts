/** Local machines that are in this home, and in no cluster of its store's. An older copy of the store leaves such. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../system/home.ts";
import { clustersOnDisk } from "../system/lost-store.ts";

export interface LocalCluster {
  readonly uuid: string;
  readonly machines: readonly string[];
}

/** A cluster is stored before it has a machine, so this is read before the store is asked which it knows. */
export function localClustersIn(home: Home): LocalCluster[] {
  return clustersOnDisk(home).flatMap((uuid) => {
    const local = join(home.clusterDirectory(uuid), "local");
    if (!existsSync(local)) return [];
    const machines = join(local, "machines");
    return { uuid, machines: existsSync(machines) ? readdirSync(machines).sort() : [] };
  });
}

/** Those that are not among `known`, and were not removed while the store was being asked. */
export function forgottenAmong(
  home: Home,
  found: readonly LocalCluster[],
  known: readonly { readonly uuid: string }[],
): LocalCluster[] {
  return found.filter(
    ({ uuid }) => !known.some((cluster) => cluster.uuid === uuid) && existsSync(home.clusterDirectory(uuid)),
  );
}
