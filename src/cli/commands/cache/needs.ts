/** What the clusters of every home on this machine need of a cache. */
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { type ClusterClaim, readClaims } from "../../../artifacts/cache/claims.ts";
import { machinePaths } from "../../../host/paths.ts";
import { diskFolder } from "../../../providers/local/traits.ts";
import { type Home, homeAt } from "../../../system/home.ts";
import { clustersOnDisk } from "../../../system/lost-store.ts";

export interface Need extends Omit<ClusterClaim, "image" | "blobs"> {
  /** Each is a digest, or the start of one. */
  readonly blobs: readonly string[];
  readonly images: readonly string[];
}

export const namesIn = (directory: string): string[] => (existsSync(directory) ? readdirSync(directory) : []);

function linkedName(path: string): string[] {
  try {
    return [basename(readlinkSync(path))];
  } catch {
    return [];
  }
}

/** A machine may still start from programs that its cluster has moved on from, as when it was off during an upgrade. */
function onDisks(home: Home, uuid: string): Pick<Need, "blobs" | "images"> {
  const local = join(home.clusterDirectory(uuid), diskFolder);
  const machines = namesIn(join(local, "machines")).map((name) => join(local, "machines", name));
  const blobs = machines.flatMap((machine) => [
    ...namesIn(join(machine, "upper", machinePaths.artifacts)),
    ...linkedName(join(machine, "upper", machinePaths.agentRuntime)),
    ...linkedName(join(machine, "upper", machinePaths.agentBundle)),
  ]);
  const containers = [...machines, ...namesIn(local).map((name) => join(local, name))];
  return { blobs, images: containers.flatMap((directory) => linkedName(join(directory, "lower"))) };
}

export function needsOf(cache: string): Need[] {
  const claims = readClaims(cache);
  const own = homeAt().directory;
  const homes = claims.some(({ home }) => home === own) ? claims : [...claims, { home: own, clusters: [] }];
  return homes.flatMap(({ home: directory, clusters }) => {
    const home = homeAt(directory);
    const unlisted = clustersOnDisk(home)
      .filter((uuid) => !clusters.some((cluster) => cluster.uuid === uuid))
      .map((uuid): ClusterClaim => ({ name: uuid, uuid, blobs: [], artifacts: [], isFetching: false }));
    return [...clusters, ...unlisted].map(({ image, ...cluster }) => {
      const disks = onDisks(home, cluster.uuid);
      return {
        ...cluster,
        name: directory === own ? cluster.name : `${cluster.name} in ${directory}`,
        blobs: [...cluster.blobs, ...disks.blobs],
        images: [...(image ? [image] : []), ...disks.images],
      };
    });
  });
}

/** Returns a machine that runs from this cache, and whose controller has not said so. One of an older Keelson has not. */
export function unclaimedMachine(cache: string, needs: readonly Need[]): string | undefined {
  const blobs = statSync(join(cache, "blobs"), { throwIfNoEntry: false });
  for (const pid of blobs ? namesIn("/proc").filter((name) => /^\d+$/.test(name)) : []) {
    try {
      const [container, id = ""] =
        /keelson-([0-9a-f]{8})-[a-z0-9-]+/.exec(readFileSync(`/proc/${pid}/cgroup`, "utf8")) ?? [];
      if (!container || needs.some(({ uuid }) => uuid.startsWith(id))) continue;
      const shared = statSync(`/proc/${pid}/root${machinePaths.sharedBlobs}`);
      if (shared.dev === blobs?.dev && shared.ino === blobs.ino) return container;
    } catch {
      // The process has ended, or it is a pod's and has no such folder.
    }
  }
}
