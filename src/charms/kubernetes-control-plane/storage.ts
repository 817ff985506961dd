/** The `local` storage class: a directory on the node that a claim's first pod is placed on. */
import { isVolumeName } from "../../interfaces/volumes.ts";
import type { Log } from "../../sdk/index.ts";
import { applicationLabel, kinds } from "../kubernetes-api/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes } from "../kubernetes-api/client.ts";
import type { Manifest, Metadata } from "../kubernetes-api/objects.ts";
import { volumeDirectory } from "../kubernetes-node/volumes.ts";
import type { RosterEntry } from "./roster.ts";

const provisioner = "keelson.io/local";
const [claimsPath, volumesPath] = [collectionOf(kinds.claim), "/api/v1/persistentvolumes"];
const nodeAnnotation = "keelson.io/node";

export const storageClass: Manifest = {
  ...{ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", provisioner },
  metadata: { name: "local", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
  ...{ volumeBindingMode: "WaitForFirstConsumer", reclaimPolicy: "Delete" },
};

interface Claim {
  readonly metadata: Metadata;
  readonly spec: {
    readonly volumeName?: string;
    readonly volumeMode?: string;
    readonly storageClassName?: string;
    readonly accessModes: readonly string[];
    readonly resources: { readonly requests: { readonly storage: string } };
    readonly dataSourceRef?: object;
  };
}

interface Volume {
  readonly metadata: Metadata;
  readonly spec: { readonly persistentVolumeReclaimPolicy: string };
  readonly status?: { readonly phase?: string };
}

const nodeOf = ({ metadata }: Volume): string | undefined => metadata.annotations?.[nodeAnnotation];
const isFree = ({ status }: Volume): boolean => status?.phase === "Released";
const isDoomed = (volume: Volume): boolean => isFree(volume) && volume.spec.persistentVolumeReclaimPolicy === "Delete";

function volumeFor({ metadata: { name, namespace, uid }, spec }: Claim, node: string, reclaim: string): object {
  const term = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: [node] }] };
  const annotations = { "pv.kubernetes.io/provisioned-by": provisioner, [nodeAnnotation]: node };
  return {
    ...{ apiVersion: "v1", kind: "PersistentVolume" },
    metadata: { name: `pvc-${uid}`, annotations, finalizers: [provisioner] },
    spec: {
      ...{ accessModes: spec.accessModes, capacity: spec.resources.requests, storageClassName: spec.storageClassName },
      ...{ claimRef: { ...kinds.claim, name, namespace, uid }, persistentVolumeReclaimPolicy: reclaim },
      local: { path: `${volumeDirectory}/pvc-${uid}` },
      nodeAffinity: { required: { nodeSelectorTerms: [term] } },
    },
  };
}

async function provision(api: Kubernetes, log: Log, claim: Claim): Promise<void> {
  const { annotations = {}, name, namespace, deletionTimestamp } = claim.metadata;
  const { volumeName, volumeMode, accessModes, dataSourceRef, storageClassName } = claim.spec;
  const node = annotations["volume.kubernetes.io/selected-node"];
  if (
    volumeName ||
    deletionTimestamp ||
    !node ||
    annotations["volume.kubernetes.io/storage-provisioner"] !== provisioner
  )
    return;
  if (volumeMode === "Block" || dataSourceRef || accessModes.some((mode) => !mode.startsWith("ReadWriteOnce")))
    return log.warn(`the claim ${namespace}/${name} cannot be local: that is an empty filesystem, on one node`);
  const own = await api.get<{ reclaimPolicy: string }>(`${collectionOf(storageClass)}/${storageClassName}`);
  await api.create(volumesPath, volumeFor(claim, node, own?.reclaimPolicy ?? "Delete")).catch((error: unknown) => {
    if (!hasStatus(error, 409)) throw error;
  });
}

async function release(
  api: Kubernetes,
  { metadata: { name, finalizers = [], deletionTimestamp } }: Volume,
): Promise<void> {
  if (!deletionTimestamp) await api.delete(`${volumesPath}/${name}`);
  if (finalizers.includes(provisioner)) await api.dropFinalizer(`${volumesPath}/${name}`, provisioner);
}

/** The data has gone with the machine. A charm's claim goes too, so that its pod can start afresh; a user's shows as Lost. */
async function abandon(api: Kubernetes, log: Log, volume: Volume, claim: Claim | undefined): Promise<void> {
  const { name, namespace, labels, deletionTimestamp } = claim?.metadata ?? {};
  if (labels?.[applicationLabel] && !deletionTimestamp)
    await api.delete(`${collectionOf(kinds.claim, namespace)}/${name}`);
  if (claim && !volume.metadata.deletionTimestamp)
    log.event(`the claim ${namespace}/${name} has lost its data with node ${nodeOf(volume)}`);
  await release(api, volume);
}

export async function tendStorage(api: Kubernetes, log: Log, roster: readonly RosterEntry[]): Promise<void> {
  for (const path of [claimsPath, volumesPath]) api.watch(path);
  const [claims, all] = await Promise.all([api.list<Claim>(claimsPath), api.list<Volume>(volumesPath)]);
  const volumes = all.filter((volume) => nodeOf(volume) && isVolumeName(volume.metadata.name));
  const namesOf = (some: readonly Volume[]): string[] => some.map(({ metadata }) => metadata.name);
  const made = new Set(namesOf(volumes));
  for (const claim of claims) if (!made.has(`pvc-${claim.metadata.uid}`)) await provision(api, log, claim);
  for (const entry of roster) {
    const own = volumes.filter((volume) => nodeOf(volume) === entry.nodeName);
    entry.orderVolumes({ keep: namesOf(own.filter((each) => !isFree(each))), erase: namesOf(own.filter(isDoomed)) });
  }
  for (const volume of volumes) {
    const { name, deletionTimestamp } = volume.metadata;
    const entry = roster.find(({ nodeName }) => nodeName === nodeOf(volume));
    if (!entry) {
      if (!(await api.get(`/api/v1/nodes/${nodeOf(volume)}`)))
        await abandon(
          api,
          log,
          volume,
          claims.find(({ spec }) => spec.volumeName === name),
        );
    } else if (isDoomed(volume) ? entry.erased.includes(name) : isFree(volume) && deletionTimestamp)
      await release(api, volume);
  }
}
