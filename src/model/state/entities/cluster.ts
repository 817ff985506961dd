/** These are a cluster's own record, and what providers and Magnum's API keep beside it. */

import type { Components } from "../../../releases/components.ts";
import type { Spec } from "../../../spec/spec.ts";
import type { Rotation } from "../authorities.ts";
import type { BackupRecord, RestoringVolume } from "../backups.ts";
import type { Data, Fault, Life } from "./values.ts";

/** The record says which versions a cluster runs. Its charms are told these, and never the table's. */
export interface ComponentRecord {
  /** The machines run these, or are moving to them while `previous` is set. */
  readonly running: Components;
  /** While a step is under way, this holds what the cluster ran before it. */
  readonly previous?: Components;
  /** This holds the components after each step that `up` has shown and that has not begun. */
  readonly ahead: readonly Components[];
  /** The step that is next, or under way, is behind the snapshot with this label. */
  readonly snapshot?: string;
  /** While the other nodes keep their hosts' packages, a machine that joins gets the runtime of these. */
  readonly joining?: Components;
  /** The programs of the steps ahead could not be fetched. */
  readonly fault?: Fault;
}

/**
 * A restore in place goes through these stages in order, or is `refused` in the first. The members check the snapshot,
 * the controller saves the present state, the members stop, the founder loads the snapshot, and the others join it.
 */
export type RestoreStage = "checking" | "saving" | "stopping" | "loading" | "joining" | "done" | "refused";

export interface Restore {
  /** This is when it began, and tells it from any other. */
  readonly id: number;
  /** This is the name by which the user gave the snapshot. */
  readonly source: string;
  readonly stage: RestoreStage;
  /** This is when the stage began. */
  readonly since: number;
  /** This machine loads the snapshot. It is chosen when the members are told to stop. */
  readonly founder?: string;
  /** The home keeps the state from just before under this name, if a member could give it. */
  readonly saved?: string;
  readonly refusal?: string;
}

/**
 * A whole cluster's way through `stop` and `start`. It is `starting` until it is ready, or until that has taken so long
 * that it is to be judged like any other cluster.
 */
export interface Pause {
  readonly stage: "stopping" | "stopped" | "starting";
  /** This is when the stage began. */
  readonly since: number;
  /** It starts again as soon as it has stopped. */
  readonly restarts?: boolean;
  /** Its machines are frozen, and not powered off. This holds into `starting`, until they have been thawed. */
  readonly isFrozen?: boolean;
}

export interface Cluster {
  readonly uuid: string;
  readonly name: string;
  readonly life: Life;
  readonly createdAt: number;
  /** The spec is the source of truth. Its version has been resolved. */
  readonly spec: Spec;
  /** This is the spec as a file last gave it. Where the two differ, a command has edited it. */
  readonly applied: Spec;
  /** This holds the next number for each kind of name. No number is reused. */
  readonly sequences: Readonly<Record<string, number>>;
  /** The cluster was last ready at this version. While the spec has another, an upgrade is under way. */
  readonly readyVersion?: string;
  /** Only a Kubernetes cluster that Keelson builds has components. */
  readonly components?: ComponentRecord;
  /** This is the latest restore in place, whether or not it has ended. */
  readonly restore?: Restore;
  /** This is absent while the cluster runs as usual. */
  readonly pause?: Pause;
  /** The generation rises with each restore in place. A member's data of an earlier one is never served again. */
  readonly generation?: number;
  /** This counts the changes that the machines cannot go back on. It is absent until the first. */
  readonly watermark?: { readonly count: number; readonly raisedAt: number };
  /** The epoch rises with each rotation of certificates and tokens. */
  readonly epoch: number;
  /** By this time the first certificate of this epoch will have used two thirds of its life. */
  readonly renewAt?: number;
  /** The authorities are being replaced. */
  readonly rotation?: Rotation;
  /** This is when the spec last changed. */
  readonly changedAt?: number;
  /** Settings have changed that the provider has yet to apply to what it has made. */
  readonly unaligned?: boolean;
  /** An existing cluster is to be forgotten even if its Kubernetes cannot be reached. */
  readonly forced?: boolean;
  /** A user has confirmed the loss of these charms' claims. Each is taken off the list once it has been made anew. */
  readonly confirmedLosses?: readonly string[];
  /** This says how the backups that the spec asks for have gone. */
  readonly backups?: BackupRecord;
  /** The files of these volumes are on their way back from a backup. */
  readonly restoringVolumes?: readonly RestoringVolume[];
  readonly fault?: Fault;
}

/** Something that a provider must remember of a cluster. It is stored encrypted. */
export interface Memo {
  readonly value: string;
}

/** What Magnum's API knows of a node group that the spec does not say. */
export interface MagnumGroup {
  readonly min: number;
  readonly max: number | null;
  /** These are as the group's request gave them, where it gave any. */
  readonly labels?: Data;
  readonly updatedAt?: number;
}

/** What Magnum's API knows of a cluster that its spec does not say. */
export interface MagnumRecord {
  readonly template?: string;
  readonly labels?: Data;
  readonly groups: Readonly<Record<string, MagnumGroup>>;
  /** A user of Keystone's made the cluster. Their project knows it by `name`, which other projects may use too. */
  readonly tenant?: { readonly project: string; readonly user: string; readonly name: string };
  /** A client waits for an update to complete, even for one that left the spec as it was. */
  readonly updatedAt?: number;
}

export interface ClusterEvent {
  readonly id: number;
  readonly at: number;
  readonly actor: string;
  readonly level: "info" | "warning" | "error";
  /** The event is about this cluster, machine, application or unit. */
  readonly subject: string;
  readonly message: string;
}
