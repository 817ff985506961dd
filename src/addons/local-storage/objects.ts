/** The objects of the `local` storage class: a directory on the node that a claim's first pod is placed on. */

import type { ObjectReference, PersistentVolume, VolumeNodeAffinity } from "kubernetes-types/core/v1.js";
import { applicationOf, kinds } from "../../clients/kubernetes/application-objects.ts";
import { collectionOf, type Kubernetes } from "../../clients/kubernetes/client.ts";
import type { Claim, Manifest, Volume } from "../../clients/kubernetes/objects.ts";
import type { Holding } from "../../sdk/index.ts";
import { volumeDirectory } from "./directories.ts";
import { isVolumeName, type VolumeOwner } from "./orders.ts";

export const provisioner = "keelson.io/local";
export const claimsPath = collectionOf(kinds.claim);
export const volumesPath = "/api/v1/persistentvolumes";
export const selectedNode = "volume.kubernetes.io/selected-node";
/** On a claim that has lost its volume: that volume's policy, which it gets again if its data comes back. */
export const formerPolicy = "keelson.io/reclaim-policy";

const nodeAnnotation = "keelson.io/node";

/** A volume of the `local` class, with the claim that it serves, unless that has been deleted. */
export interface LocalVolume {
  readonly volume: Volume;
  readonly node: string;
  readonly claim: Claim | undefined;
}

export interface LocalStorage {
  readonly volumes: readonly LocalVolume[];
  /** The claims that are this provisioner's and have no volume: the new ones, and those that have lost theirs. */
  readonly unserved: readonly Claim[];
}

export const volumeNameOf = ({ metadata }: Claim): string => `pvc-${metadata.uid}`;
export const claimName = ({ namespace, name }: Pick<ObjectReference, "name" | "namespace">): string =>
  `${namespace}/${name}`;
export const claimPath = ({ metadata }: Claim): string =>
  `${collectionOf(kinds.claim, metadata.namespace)}/${metadata.name}`;
export const isReleased = ({ status }: Volume): boolean => status?.phase === "Released";

/** Its claim has been deleted, and its data is to go too. */
export const isDoomed = (volume: Volume): boolean =>
  isReleased(volume) && volume.spec?.persistentVolumeReclaimPolicy === "Delete";

export const ownerOfClaim = ({ metadata }: Claim, cluster: string): VolumeOwner => ({
  claim: claimName(metadata),
  application: applicationOf(metadata, cluster),
});

/** A volume that is retained goes by the claim that it had, or else by its own name. */
export function ownerOfVolume({ volume, claim }: LocalVolume, cluster: string): VolumeOwner {
  if (claim) return ownerOfClaim(claim, cluster);
  return { claim: volume.spec?.claimRef ? claimName(volume.spec.claimRef) : volume.metadata.name };
}

export async function readLocalStorage(api: Kubernetes): Promise<LocalStorage> {
  // In this order, a claim that is bound is never seen without its volume.
  const claims = await api.list<Claim>(claimsPath);
  const all = await api.list<Volume>(volumesPath);
  const byUid = new Map(claims.map((claim) => [claim.metadata.uid, claim]));
  const volumes = all.flatMap((volume) => {
    const node = volume.metadata.annotations?.[nodeAnnotation];
    return node && isVolumeName(volume.metadata.name)
      ? [{ volume, node, claim: byUid.get(volume.spec?.claimRef?.uid) }]
      : [];
  });
  const names = new Set(all.map(({ metadata }) => metadata.name));
  const unserved = claims.filter(
    (claim) =>
      claim.metadata.annotations?.["volume.kubernetes.io/storage-provisioner"] === provisioner &&
      (claim.spec?.volumeName ?? volumeNameOf(claim)) === volumeNameOf(claim) &&
      !names.has(volumeNameOf(claim)),
  );
  return { volumes, unserved };
}

/** Lists the claims that would be lost with each node. */
export async function surveyClaims(api: Kubernetes, cluster: string): Promise<Holding[]> {
  const { volumes } = await readLocalStorage(api);
  return volumes
    .filter(({ volume }) => !isDoomed(volume))
    .map((local) => {
      const { claim, application } = ownerOfVolume(local, cluster);
      return { kind: "claim", name: claim, node: local.node, application };
    });
}

function affinityTo(node: string): VolumeNodeAffinity {
  const term = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] };
  return { required: { nodeSelectorTerms: [term] } };
}

/** Returns the same volume on another node. */
export function movedTo(node: string, { metadata, spec }: Volume): Manifest<PersistentVolume> {
  const { name, labels, annotations } = metadata;
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name, labels, annotations: { ...annotations, [nodeAnnotation]: node }, finalizers: [provisioner] },
    spec: { ...spec, nodeAffinity: affinityTo(node) },
  };
}

export function volumeFor(claim: Claim, node: string, reclaimPolicy: string): Manifest<PersistentVolume> {
  const { name, namespace, uid } = claim.metadata;
  return {
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: {
      name: volumeNameOf(claim),
      annotations: { "pv.kubernetes.io/provisioned-by": provisioner, [nodeAnnotation]: node },
      finalizers: [provisioner],
    },
    spec: {
      accessModes: claim.spec?.accessModes,
      capacity: claim.spec?.resources?.requests,
      storageClassName: claim.spec?.storageClassName,
      claimRef: { ...kinds.claim, name, namespace, uid },
      persistentVolumeReclaimPolicy: reclaimPolicy,
      local: { path: `${volumeDirectory}/${volumeNameOf(claim)}` },
      nodeAffinity: affinityTo(node),
    },
  };
}
