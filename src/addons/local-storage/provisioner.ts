/**
 * The leader's part of the `local` storage class. A PersistentVolume exists for just as long as its directory does.
 * Without it Kubernetes shows the claim as `Lost`, and starts no pod on it.
 */

import type { DutyNode } from "../../charms/kubernetes/node/duty.ts";
import { isJustRestored } from "../../charms/machine/restore.ts";
import { kinds } from "../../clients/kubernetes/application-objects.ts";
import { collectionOf, hasStatus, type Kubernetes } from "../../clients/kubernetes/client.ts";
import {
  type Claim,
  claimsUsedBy,
  type Pod,
  podPath,
  type StorageClass,
  type Volume,
} from "../../clients/kubernetes/objects.ts";
import type { Context } from "../../sdk/index.ts";
import { volumeDirectory } from "./directories.ts";
import { retainVolumesMadeSince } from "./made-since.ts";
import {
  claimName,
  claimPath,
  claimsPath,
  formerPolicy,
  isDoomed,
  isReleased,
  type LocalVolume,
  movedTo,
  ownerOfClaim,
  ownerOfVolume,
  provisioner,
  readLocalStorage,
  selectedNode,
  volumeFor,
  volumeNameOf,
  volumesPath,
} from "./objects.ts";
import {
  decodeVolumeReport,
  encodeVolumeOrders,
  orderedVolumes,
  type VolumeOwner,
  type VolumeReport,
} from "./orders.ts";
import { type ClassMode, keepStorageClass } from "./storage-class.ts";

type StorageContext = Pick<Context, "cluster" | "log">;

/** What a node last reported, and the orders that this pass is drawing up for it. */
interface Disk {
  readonly report: VolumeReport;
  readonly orders: { make: string[]; keep: Record<string, VolumeOwner>; erase: string[] };
}

/** Kubernetes holds on to a volume that is bound, and its claim would stay `Bound` to nothing. */
const protection = "kubernetes.io/pv-protection";

/** A node's orders must fit in its relation data, however long the claims' names are. */
const mostVolumes = 500;

const hasRoom = ({ orders }: Disk): boolean => orderedVolumes(orders).length < mostVolumes;

class Provisioner {
  constructor(
    private readonly context: StorageContext,
    private readonly api: Kubernetes,
    private readonly classes: readonly StorageClass[],
    private readonly disks: ReadonlyMap<string, Disk>,
  ) {}

  /** The volume is made only once the node has the directory, so that the directory never has to be made again. */
  async tendNewClaim(claim: Claim): Promise<void> {
    const { annotations, deletionTimestamp } = claim.metadata;
    const { volumeMode, accessModes = [], dataSourceRef } = claim.spec ?? {};
    const node = annotations?.[selectedNode];
    if (!node || deletionTimestamp) return;
    if (volumeMode === "Block" || dataSourceRef || accessModes.some((mode) => !mode.startsWith("ReadWriteOnce")))
      return this.context.log.warn(
        `the claim ${claimName(claim.metadata)} cannot be local: that is an empty filesystem, on one node`,
      );
    const disk = this.disks.get(node);
    if (disk && !hasRoom(disk)) {
      this.context.log.warn(
        `node ${node} has ${mostVolumes} local volumes, so new claims there wait until one is deleted`,
      );
    } else if (disk?.report.present.includes(volumeNameOf(claim))) {
      await this.createVolume(claim, node);
      disk.orders.keep[volumeNameOf(claim)] = ownerOfClaim(claim, this.context.cluster.name);
    } else if (disk) {
      disk.orders.make.push(volumeNameOf(claim));
    } else if (await this.hasGone(node)) {
      // This is how a provisioner asks the scheduler to choose again.
      await this.api.patch(claimPath(claim), { metadata: { annotations: { [selectedNode]: null } } });
    }
  }

  /** Its node goes on looking for the directory, which may be on a disk that comes back or in a backup of the user's. */
  async tendLostClaim(claim: Claim): Promise<void> {
    const { cluster, log } = this.context;
    const name = volumeNameOf(claim);
    const node = claim.metadata.annotations?.[selectedNode] ?? "";
    const disk = this.disks.get(node);
    const owner = ownerOfClaim(claim, cluster.name);
    if (disk && hasRoom(disk)) disk.orders.keep[name] = owner;
    if (disk?.report.present.includes(name)) {
      await this.createVolume(claim, node);
      log.event(`the claim ${owner.claim} has its data again, on node ${node}`);
    } else if (this.mayStartEmpty(claim)) {
      await this.startEmpty(claim);
    } else if (!claim.metadata.deletionTimestamp) {
      const orPutBack = disk ? `, or move a copy of its data to ${volumeDirectory}/${name} there` : "";
      // A charm's application is blocked, with a remedy of its own.
      const remedy = owner.application
        ? ""
        : ` Delete it and its pods and apply them again to start empty${orPutBack}.`;
      log.warn(`the claim ${owner.claim} is Lost: its data was on node ${node}, and has gone.${remedy}`);
    }
  }

  async tendVolume(local: LocalVolume): Promise<void> {
    const { volume, node, claim } = local;
    const { name, deletionTimestamp } = volume.metadata;
    const disk = this.disks.get(node);
    if (!disk) {
      if (await this.hasGone(node)) await this.giveUp(local);
    } else if (isDoomed(volume)) {
      disk.orders.erase.push(name);
      if (disk.report.erased.includes(name)) await this.deleteVolume(volume);
    } else if ((isReleased(volume) || volume.status?.phase === "Available") && deletionTimestamp) {
      await this.deleteVolume(volume);
    } else {
      disk.orders.keep[name] = ownerOfVolume(local, this.context.cluster.name);
      if (claim && disk.report.absent.includes(name)) await this.giveUp(local);
    }
  }

  /**
   * A volume whose files are on their way back from a backup is left as it is until they are there. If that is on a node
   * of another name, it is made again, since Kubernetes lets nobody change a volume's node.
   */
  async tendRestored(
    node: string | undefined,
    local: LocalVolume | undefined,
    claim: Claim | undefined,
  ): Promise<void> {
    if (!node || !this.disks.has(node)) return;
    if (claim && claim.metadata.annotations?.[selectedNode] !== node) {
      const policy = local && { [formerPolicy]: local.volume.spec?.persistentVolumeReclaimPolicy };
      await this.api.patch(claimPath(claim), { metadata: { annotations: { [selectedNode]: node, ...policy } } });
    }
    if (!local || local.node === node) return;
    await this.deleteVolume(local.volume);
    await this.api.create(volumesPath, movedTo(node, local.volume));
    // A pod that was placed for the old name would wait there for ever.
    for (const pod of claim ? await this.podsOn(claim) : [])
      if (pod.spec?.nodeName === local.node) await this.api.delete(podPath(pod));
  }

  private async podsOn({ metadata: { name, namespace } }: Claim): Promise<Pod[]> {
    const pods = await this.api.list<Pod>(collectionOf(kinds.pod, namespace));
    return pods.filter((pod) => claimsUsedBy(pod).includes(name) && !pod.metadata.deletionTimestamp);
  }

  /** A node that is not on the roster still has its Node until its departure has been dealt with. */
  private async hasGone(node: string): Promise<boolean> {
    return !(await this.api.get(`/api/v1/nodes/${node}`));
  }

  private async giveUp({ volume, node, claim }: LocalVolume): Promise<void> {
    if (claim && this.mayStartEmpty(claim)) {
      await this.startEmpty(claim);
    } else if (claim) {
      const annotations = { [selectedNode]: node, [formerPolicy]: volume.spec?.persistentVolumeReclaimPolicy };
      await this.api.patch(claimPath(claim), { metadata: { annotations } });
    }
    await this.deleteVolume(volume);
    if (claim) this.context.log.event(`the claim ${claimName(claim.metadata)} has lost its data on node ${node}`);
  }

  /** Only a charm's claim is made anew, and only with a user's word. */
  private mayStartEmpty(claim: Claim): boolean {
    const { name, confirmedLosses } = this.context.cluster;
    const owner = ownerOfClaim(claim, name);
    return owner.application !== undefined && confirmedLosses.includes(owner.claim);
  }

  /** A StatefulSet makes a claim along with its pod, so the pods go too. */
  private async startEmpty(claim: Claim): Promise<void> {
    const pods = await this.podsOn(claim);
    if (!claim.metadata.deletionTimestamp) {
      await this.api.delete(claimPath(claim));
      this.context.log.event(`the claim ${claimName(claim.metadata)} starts again empty, as was confirmed`);
    }
    for (const pod of pods) await this.api.delete(podPath(pod));
  }

  private async createVolume(claim: Claim, node: string): Promise<void> {
    const ownClass = this.classes.find(({ metadata }) => metadata.name === claim.spec?.storageClassName);
    const wasRetained = claim.spec?.volumeName && claim.metadata.annotations?.[formerPolicy] === "Retain";
    const policy = wasRetained ? "Retain" : (ownClass?.reclaimPolicy ?? "Delete");
    await this.api.create(volumesPath, volumeFor(claim, node, policy)).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }

  private async deleteVolume({ metadata: { name, deletionTimestamp } }: Volume): Promise<void> {
    if (!deletionTimestamp) await this.api.delete(`${volumesPath}/${name}`);
    await this.api.dropFinalizer(`${volumesPath}/${name}`, provisioner, protection);
  }
}

export async function provisionVolumes(
  context: StorageContext,
  api: Kubernetes,
  nodes: readonly DutyNode[],
  mode: ClassMode,
): Promise<undefined> {
  for (const path of [claimsPath, volumesPath]) api.watch(path);
  const classes = await keepStorageClass(api, context.log, mode);
  if (isJustRestored(context.cluster)) await retainVolumesMadeSince(api, context.log, nodes);
  const { volumes, unserved } = await readLocalStorage(api);
  const disks = new Map<string, Disk>(
    nodes.map((node) => [
      node.nodeName,
      { report: decodeVolumeReport(node.report), orders: { make: [], keep: {}, erase: [] } },
    ]),
  );
  const provisioning = new Provisioner(context, api, classes, disks);
  const restored = new Map(Object.entries(context.cluster.restoredVolumes));
  for (const [name, { claim, node }] of restored) {
    const local = volumes.find(({ volume }) => volume.metadata.name === name);
    await provisioning.tendRestored(node, local, local?.claim ?? unserved.find((each) => volumeNameOf(each) === name));
    // The controller sees from this order, and from the node's answer, that the volume is the cluster's again.
    const disk = disks.get(node ?? "");
    if (disk) disk.orders.keep[name] = local ? ownerOfVolume(local, context.cluster.name) : { claim };
  }
  for (const local of volumes) if (!restored.has(local.volume.metadata.name)) await provisioning.tendVolume(local);
  for (const claim of unserved.filter((each) => !restored.has(volumeNameOf(each))))
    await (claim.spec?.volumeName ? provisioning.tendLostClaim(claim) : provisioning.tendNewClaim(claim));
  for (const node of nodes) {
    const disk = disks.get(node.nodeName);
    if (disk) node.order(encodeVolumeOrders(disk.orders));
  }
}
