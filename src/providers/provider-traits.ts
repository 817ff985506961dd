/**
 * What the rest of Keelson may know of a provider without using it. Traits are pure, and import next to nothing, so
 * that the model, the smallest commands and the dashboard can all read them.
 */
import type { ProviderSpec } from "../spec/provider.ts";
import type { Mount } from "../spec/sharing/mounts.ts";
import type { PublishedPort } from "../spec/sharing/ports.ts";
import type { NodeGroup } from "../spec/spec.ts";

/** What a cloud's server is made with. A machine keeps the one that it was made with. */
export interface ServerShape {
  readonly flavor: string;
  readonly image: string;
  /** In GiB. */
  readonly volumeSize?: number;
  readonly volumeType?: string;
  readonly zone?: string;
  /** With this, in GiB, the server boots from a volume. */
  readonly bootVolumeSize?: number;
  readonly bootVolumeType?: string;
  /** An empty one is the cloud's default. With none, volumes are in the server's zone if they can be. */
  readonly volumeZone?: string;
}

/** How a cluster uses a cloud. */
export interface CloudUse {
  /** The name under which the user keeps the cloud's credentials, if the file gives one. */
  readonly cloud?: string;
  readonly externalNetwork: string;
  readonly fixedNetwork?: string;
  readonly fixedSubnet?: string;
  readonly floatingIps: boolean;
  readonly loadBalancer: boolean;
  readonly keypair?: string;
  readonly settings: Readonly<Record<string, string | undefined>>;
}

/** `Section` is the provider's own part of the cluster file. */
export interface ProviderTraits<Section extends ProviderSpec = ProviderSpec> {
  /** Without machines Keelson builds nothing: it only runs operators on a cluster that is someone else's. */
  readonly hasMachines: boolean;
  /** The file lists each machine, so a group cannot be scaled by a count. */
  readonly listsMachines: boolean;
  /** Root on a machine is as good as root on the controller's own. */
  readonly rootIsController: boolean;
  /** Machines reach the controller only through tunnels, so their agents must relay for the pods on them. */
  readonly usesTunnels: boolean;
  /** Machines are told the controller's port once, and would lose a controller that moved to another. */
  readonly pinsControllerPort: boolean;
  /** The cluster keeps a login to a cloud, without which nothing can be made or removed. */
  readonly needsCloudLogin: boolean;
  /** A forced removal can finish without what it cannot reach. */
  readonly canLeaveUnreachable: boolean;
  /** The network brings a machine the traffic for any address that it answers ARP for, and not only for its own. */
  readonly answersForAnyAddress?: boolean;
  /** The machines share a /24 of the provider's choosing, in which it gives no machine these host numbers. */
  readonly spareAddresses?: { readonly first: number; readonly last: number };
  /** The folder, in the cluster's directory in the controller's home, that holds the machines' disks, if one does. */
  readonly diskFolder?: string;
  /** What new machines run, as `ID` and `VERSION_ID` of os-release, where the provider decides that. */
  readonly machineSystem?: { readonly name: string; readonly version: string };
  /** The whole cluster can be stopped and started. */
  readonly canStop?: boolean;
  /** The cloud that nodes are labelled with. */
  readonly cloudLabel?: string;
  /** What `doctor` says when every check passes. */
  readonly fitVerdict: string;

  /** What the user must confirm before the cluster is taken down. */
  removalWarning(force: boolean): string;
  /** Rewrites each path that the section holds. */
  mapPaths?(section: Section, rewrite: (path: string) => string): Section;
  /** The folders of the controller's machine that the machines see. A machine takes them as it boots. */
  mounts?(section: Section): Mount[];
  /** The ports of the controller's machine that lead into the cluster. */
  publishedPorts?(section: Section): PublishedPort[];
  serverShape?(section: Section, group: NodeGroup): ServerShape;
  cloudUse?(section: Section): CloudUse;
  /** Whether pods should try the controller's public addresses ahead of the one that the provider chooses. */
  prefersPublicAddresses?(section: Section): boolean;
}
