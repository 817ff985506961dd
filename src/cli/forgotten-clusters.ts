/** Finds local machines that are in this home but not in its store, as happens when an older copy of the store is put back. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { diskFolder } from "../providers/local/traits.ts";
import { type Home, homeAt } from "../system/home.ts";
import { clustersOnDisk } from "../system/lost-store.ts";
import { note } from "./output/output.ts";

export interface LocalCluster {
  readonly uuid: string;
  readonly machines: readonly string[];
}

export function localClustersIn(home: Home): LocalCluster[] {
  return clustersOnDisk(home).flatMap((uuid) => {
    const local = join(home.clusterDirectory(uuid), diskFolder);
    if (!existsSync(local)) return [];
    const machines = join(local, "machines");
    return { uuid, machines: existsSync(machines) ? readdirSync(machines).sort() : [] };
  });
}

/** Returns the clusters that are not among `known`, and were not removed while the store was being asked. */
export function forgottenAmong(
  home: Home,
  found: readonly LocalCluster[],
  known: readonly { readonly uuid: string }[],
): LocalCluster[] {
  return found.filter(
    ({ uuid }) => !known.some((cluster) => cluster.uuid === uuid) && existsSync(home.clusterDirectory(uuid)),
  );
}

export function noteForgotten(known: readonly { readonly uuid: string }[]): void {
  const home = homeAt();
  for (const { uuid, machines } of forgottenAmong(home, localClustersIn(home), known))
    note(
      `! The store does not know the local cluster ${uuid} (${machines.join(", ")}). Put back a newer store, or take that cluster down with \`keelson controller abandon\`.`,
    );
}
