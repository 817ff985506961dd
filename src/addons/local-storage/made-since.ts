/** A restore in place takes away the claims that were made after its snapshot. Their data stays, and must stay listed. */
import type { DutyNode } from "../../charms/kubernetes/node/duty.ts";
import type { Kubernetes } from "../../clients/kubernetes/client.ts";
import type { Claim } from "../../clients/kubernetes/objects.ts";
import { applyPatch, type Log } from "../../sdk/index.ts";
import { volumeDirectory } from "./directories.ts";
import { readLocalStorage, volumeFor, volumeNameOf, volumesPath } from "./objects.ts";
import { decodeVolumeOrders, decodeVolumeReport } from "./orders.ts";
import { className } from "./storage-class.ts";

/** Nothing remembers the size that the claim asked for, and none is enforced. With this one, any claim can take the volume. */
const anySize = "1Pi";

function formerClaim(volume: string, claim: string): Claim {
  const [namespace, name = ""] = claim.includes("/") ? claim.split("/") : ["default", claim];
  return {
    metadata: { namespace, name, uid: volume.slice("pvc-".length) },
    spec: {
      accessModes: ["ReadWriteOnce"],
      storageClassName: className,
      resources: { requests: { storage: anySize } },
    },
  } as Claim;
}

/**
 * Gives a retained PersistentVolume to each directory that a node was keeping, and that Kubernetes no longer knows of. It is
 * reserved for its claim by name alone, so a chart that is installed again finds its data, and not an empty copy.
 */
export async function retainVolumesMadeSince(api: Kubernetes, log: Log, nodes: readonly DutyNode[]): Promise<void> {
  const { volumes, unserved } = await readLocalStorage(api);
  const known = new Set([...volumes.map(({ volume }) => volume.metadata.name), ...unserved.map(volumeNameOf)]);
  for (const { nodeName, orders, report } of nodes) {
    const { present } = decodeVolumeReport(report);
    for (const [name, { claim }] of Object.entries(decodeVolumeOrders(orders).keep)) {
      if (known.has(name) || !present.includes(name)) continue;
      const volume = volumeFor(formerClaim(name, claim), nodeName, "Retain");
      await api.create(volumesPath, applyPatch(volume, { spec: { claimRef: { uid: null } } }));
      log.event(
        `the claim ${claim} is newer than the snapshot. Its data is kept in ${volumeDirectory}/${name} on ${nodeName}`,
      );
    }
  }
}
