/**
 * What an add-on declares. The Kubernetes engine folds the list in index.ts. The agent loads that list too, for the
 * charms and duties, so an add-on imports only types from the schema, the model and the artifacts.
 */
import type { ImageSource, ProgramSource } from "../artifacts/catalog.ts";
import type { ImageFamily } from "../charms/kubernetes/containerd/images.ts";
import type { Duty } from "../charms/kubernetes/node/duty.ts";
import type { HostRequirements } from "../host/requirements.ts";
import type { CertificateProfile, Config, Data } from "../model/state/entities.ts";
import type { AddonComponentName, Components } from "../releases/components.ts";
import type { Charm } from "../sdk/index.ts";
import type { AddonField } from "../spec/addon-fields.ts";
import type { NodeGroup, Spec, SpecProblem } from "../spec/spec.ts";
import type { DefinitionFile } from "./definitions.ts";

export interface MachineAddress {
  readonly name: string;
  readonly address: string;
}

/** The cluster that an add-on is asked about. */
export interface AddonCluster<Value> {
  readonly spec: Spec;
  /** The value of the add-on's own field, unless the file leaves that out. */
  readonly value: Value | undefined;
  readonly nodeCount: number;
  /** The user brings the pod network, and until then no pod can start. */
  readonly hasExternalNetwork: boolean;
  /** These are the machines whose addresses are known to whoever asks. */
  readonly machines: readonly MachineAddress[];
  /** Tells whether the cluster has the add-on whose field has this name. */
  has(field: string): boolean;
}

/** It has its charm's name, and a unit on each control plane. */
export interface AddonApplication<Value> {
  readonly charm: Charm;
  config(cluster: AddonCluster<Value>, components: Components): Config;
  /** For each option that follows from the cluster file, this names the field, so that `config` can point to it. */
  readonly fieldsBehind?: Readonly<Record<string, string>>;
  /** What its units may ask the cluster's authority for, by the name that `host.certificate` takes. */
  readonly certificates?: Readonly<Record<string, Omit<CertificateProfile, "authority">>>;
  /** Each joins an endpoint of its charm to one of the control plane's. */
  readonly relations?: readonly { readonly endpoint: string; readonly controlPlaneEndpoint: string }[];
  /** A plan that removes it says this of what follows. */
  readonly removal?: string;
}

/** A program that the controller fetches, and that charms get with `host.artifact("<name>@<version>")`. */
export interface AddonProgram extends ProgramSource {
  /** A function gives the version that this cluster has, or nothing if it has no need of the program. */
  readonly version: string | ((spec: Spec) => string | undefined);
}

/** The controller fetches this image, and every node imports and pins it, so its pods need no registry. */
export interface AddonImage extends ImageSource, ImageFamily {
  /** Returns the version from the cluster's record, or a constant of the add-on's own. */
  version(components: Components): string;
}

/** Its ports, and what it leaves on a host. Each list is added to the engine's own. */
export type AddonHostRequirements = Partial<Omit<HostRequirements, "kernel" | "allowsSwap" | "chains" | "rules">>;

/** How backups reach the volumes that an add-on's duty keeps on nodes. */
export interface AddonVolumes {
  /** Lists the volumes that the leader has ordered a node to keep, and that the node reports to be there. */
  heldBy(orders: string | undefined, report: Data): { volume: string; claim: string }[];
  /** The command writes a volume's archive to its standard output. */
  saveCommand(volume: string): readonly string[];
  /** The command makes the volume from the archive on its standard input, whole or not at all, unless it exists. */
  restoreCommand(volume: string): readonly string[];
  /** That command exits with this if it could not unpack the archive. */
  readonly badArchive: number;
}

/** Where an add-on takes the traffic for a port. With no address, it does so at this port of every node. */
export interface Entrance {
  readonly address?: string;
  readonly port: number;
}

export interface Addon<Value = unknown> {
  /** Its part of the cluster file, which may be a whole section. */
  readonly field?: AddonField<Value>;
  /** Without this, every cluster has the add-on. */
  isEnabled?(cluster: AddonCluster<Value>): boolean;
  /** Returns what is wrong with the file, beyond what the field's schema shows. */
  check?(cluster: AddonCluster<Value>): SpecProblem[];

  /** Its versions in the table of releases. The cluster's record has them for as long as the add-on is on. */
  readonly components?: readonly AddonComponentName[];
  /** The controller fetches these files of upstream's as it does programs, each in its component's version. */
  readonly definitions?: readonly (DefinitionFile & { readonly component: AddonComponentName })[];
  readonly programs?: readonly AddonProgram[];
  readonly images?: readonly AddonImage[];
  /** The names of its own programs among those that `scripts/build.mjs` bundles. They follow the controller. */
  readonly bundles?: readonly string[];

  /** The preflight, a cloud's firewall and the uninstall script all follow from this. */
  hostRequirements?(cluster: AddonCluster<Value>, role: NodeGroup["role"]): AddonHostRequirements;

  /**
   * Its service accounts that watch Secrets, which the audit log then leaves out so that an idle cluster logs nothing.
   * Every cluster's policy names them, so turning the add-on on restarts no API server.
   */
  readonly secretWatchers?: readonly { readonly namespace: string; readonly name: string }[];

  /** The cluster is ready only while their units are active, so a charm's status is the add-on's health. */
  readonly applications?: readonly AddonApplication<Value>[];
  /** Returns the label of its applications' line in the checklist of `up`, if they have one. */
  milestone?(cluster: AddonCluster<Value>): string | undefined;

  /** Says where a published TCP port leads, if the add-on serves it. `addresses` are those that its status shows. */
  entrance?(cluster: AddonCluster<Value>, port: number, addresses: readonly string[]): Entrance | undefined;

  /** Only one add-on may have these. */
  readonly volumes?: AddonVolumes;

  /** Its part in the leader's pass and in each node's. A duty runs in every cluster, and its options say what to do. */
  readonly duty?: Duty &
    Pick<AddonApplication<Value>, "fieldsBehind"> & { config?(cluster: AddonCluster<Value>): Config };
}

export function defineAddon<Value = undefined>(addon: Addon<Value>): Addon<Value> {
  return addon;
}
