/** What the store keeps for a cluster. These shapes are a stored format: changing one needs a migration. */

import type { ServerShape } from "../../providers/provider-traits.ts";
import type { Components } from "../../releases/components.ts";
import type { Spec } from "../../spec/spec.ts";
import type { CharmMeta } from "../charm-meta/charm-meta.ts";
import type { CharmOrigin } from "../charm-meta/charm-origin.ts";
import type { WantedStorage } from "../charm-meta/storage.ts";
import type { Holding } from "../safety.ts";
import type { AccessList } from "./access-list.ts";
import type { ClusterAuthority, Rotation } from "./authorities.ts";
import type { BackupRecord, RestoringVolume } from "./backups.ts";
import type { CredentialList } from "./credential-list.ts";
import type { Installation } from "./installations.ts";

export type Life = "alive" | "dying" | "dead";
export type Data = Readonly<Record<string, string>>;
export type OptionValue = string | number | boolean;
export type Config = Readonly<Record<string, OptionValue>>;

export const architectures = ["amd64", "arm64"] as const;
export type Architecture = (typeof architectures)[number];

export interface Blob {
  readonly sha256: string;
  readonly size: number;
}

/** A fault says why the controller cannot get on with something. */
export interface Fault {
  readonly message: string;
  readonly since: number;
  /** Trying again will not help; the next `up` clears it. */
  readonly permanent: boolean;
}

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

/** A machine, as its provider has made it. */
export interface Node {
  readonly name: string;
  /** The other nodes reach it at this address. */
  readonly address: string;
  /** Its address is not the one that it began with. */
  readonly moved?: boolean;
  /** Users reach it at this address, if they need another than the nodes do. */
  readonly publicAddress?: string;
  /** These are the addresses of the cloud's load balancer in front of it. The one for users is first. */
  readonly balancer?: readonly string[];
  /** These are the cloud's ids of its server, and of the volume for its runtime's data. */
  readonly id?: string;
  readonly volume?: string;
}

/**
 * A machine's part in a rolling reboot. It is `drained` until the controller finds the moment safe, and then `ordered`. It
 * is `returning` from its new boot until it works, and stays `done` until the whole roll has ended.
 */
export interface Reboot {
  /** Each request has a number of its own. */
  readonly serial: number;
  readonly stage: "queued" | "draining" | "drained" | "ordered" | "returning" | "done";
  /** This is the id of the boot in which it was drained, until it has booted anew. */
  readonly boot?: string;
  /** This is when it was first told to reboot, until it has. */
  readonly orderedAt?: number;
  /** That is too long ago. */
  readonly isOverdue?: boolean;
}

/**
 * A store is one instance of a charm's storage: a directory on a machine, which is mounted for one unit. It is `dying`
 * until the unit has been told that it goes, and `dead` once no unit has it.
 */
export interface Store {
  /** The id is the storage's name and a number, as in `data/0`. No number is reused. */
  readonly id: string;
  readonly unit: string;
  readonly location: string;
  readonly readOnly?: boolean;
  readonly life: Life;
  /** The charm asked for it with `storage-add`, and not the spec. */
  readonly isAddedByCharm?: boolean;
  /** Its directory has been made, and so must never be made again. */
  readonly isMade?: boolean;
  readonly isLost?: boolean;
  /** A user has decided this for when it is dead. With no decision it is kept. */
  readonly fate?: "erase" | "keep";
}

export interface Machine {
  readonly name: string;
  /** The machine logs in as `machine-<number>`. */
  readonly number: number;
  readonly group: string;
  readonly life: Life;
  readonly createdAt: number;
  /** A machine that the user supplies is this entry of its group's `hosts`. */
  readonly host?: string;
  /** The machine has the shape that its group had when it was made. A later change to the group leaves it as it is. */
  readonly shape?: ServerShape;
  /** This is set once, before its agent is installed. */
  readonly architecture?: Architecture;
  /** These are `ID` and `VERSION_ID` of its os-release file, as its agent last read them. */
  readonly system?: { readonly name: string; readonly version: string };
  /** The machine is to go even if it cannot be reached. */
  readonly forced?: boolean;
  /** The plan for its removal listed these volumes. Any other that it holds keeps it from being destroyed. */
  readonly confirmedLosses?: readonly string[];
  /** This is set once, when the provider has made the machine. */
  readonly node?: Node;
  /** This is when its agent was given up as silent. */
  readonly lostAt?: number;
  /** The user powered it off, so the controller leaves it off. */
  readonly poweredOff?: boolean;
  readonly reboot?: Reboot;
  readonly stores?: readonly Store[];
  readonly fault?: Fault;
}

export interface CertificateProfile {
  readonly authority: string;
  /** `{node}` stands for the machine's node name. */
  readonly commonName: string;
  readonly organization?: string;
  readonly usages: readonly ("server" | "client")[];
  /**
   * Among these, `{node}` and `{address}` stand for the machine's own, `{outside}` for any address that leads to it, and
   * `{floating}` for the cluster's floating address.
   */
  readonly names?: readonly string[];
}

export interface Application {
  readonly name: string;
  readonly charm: string;
  readonly life: Life;
  readonly config: Config;
  /** It has a unit on each machine of this group. Without one it is a subordinate, and follows its principals. */
  readonly group?: string;
  /** New units go to these machines of the group before any other. */
  readonly machines?: readonly string[];
  /** It has at most this many units. Without a scale it has one for each machine. */
  readonly scale?: number;
  /** Each unit has these stores, by the name of the charm's storage. */
  readonly storage?: Readonly<Record<string, WantedStorage>>;
  /** This marks a user's application, as opposed to the engine's. Nothing that the cluster needs ever waits for one. */
  readonly guest?: boolean;
  /**
   * It has one unit, in an operator pod, and `scale` counts its workload's pods. It is held at `dead` until its objects
   * have left Kubernetes.
   */
  readonly operated?: boolean;
  /** It is to go without waiting for its pods to stop. */
  readonly forced?: boolean;
  /** Its claims are to stay when it goes. */
  readonly keepsClaims?: boolean;
  readonly certificates: Readonly<Record<string, CertificateProfile>>;
}

/** This is the file that was given for one of a charm's resources. It is kept beside the charms' archives. */
export interface StoredResource {
  readonly blob: Blob;
  /** A file that came from Charmhub has its revision there. */
  readonly revision?: number;
  readonly attachedAt: number;
}

/** The charm of a user's application is stored under the application's name. */
export interface StoredCharm {
  readonly blob: Blob;
  readonly meta: CharmMeta;
  /** Only a charm from Charmhub has this. */
  readonly origin?: CharmOrigin;
  readonly resources?: Readonly<Record<string, StoredResource>>;
}

/** A resolution is the user's latest decision about a failed hook. */
export interface Resolution {
  readonly serial: number;
  readonly retry: boolean;
}

export const rotationPolicies = ["never", "hourly", "daily", "weekly", "monthly", "quarterly", "yearly"] as const;
export type RotationPolicy = (typeof rotationPolicies)[number];

/** This is the part of a secret that its owner writes. */
export interface OwnedSecret {
  /** The owner is a unit or an application. A user's secret has `usersOwner`. */
  readonly owner: string;
  /** The label of a user's secret is its name. */
  readonly label?: string;
  readonly description?: string;
  readonly revision: number;
  /** This holds the revisions that are kept, by number. */
  readonly contents: Readonly<Record<string, Data>>;
  /** For each unit or application that may read it, this names the relation that the grant lasts with. A user's grant names none. */
  readonly grants: Data;
  /** This says when each revision expires, if it does. */
  readonly expiries?: Readonly<Record<string, number>>;
  readonly rotation?: RotationPolicy;
  readonly rotatesAt?: number;
}

export interface Secret extends OwnedSecret {
  readonly createdAt?: number;
  readonly updatedAt?: number;
  /** This says when each revision was made. */
  readonly revisedAt?: Readonly<Record<string, number>>;
  /** This gives the revision that each Juju unit stays on, once it has read the secret. */
  readonly readers?: Readonly<Record<string, number>>;
  /** An old revision of a user's secret goes as soon as no unit stays on it. */
  readonly autoPrune?: boolean;
  /** A user's secret follows the cluster file. */
  readonly inFile?: boolean;
}

export const actionStates = ["pending", "running", "completed", "failed"] as const;

/** A shell command that a user has asked for, as the action `juju-exec`. */
export interface ShellCommand {
  readonly text: string;
  /** This is in milliseconds. */
  readonly timeout?: number;
}

export interface Action {
  readonly id: string;
  /** A command may also be for a machine, whose name is then here. */
  readonly unit: string;
  readonly command?: ShellCommand;
  /** The command runs on this machine, outside any unit's context. */
  readonly machine?: string;
  readonly name: string;
  readonly askedAt: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  /** The actions that one request of a Juju client asked for have the id of the first of them here. */
  readonly operation?: string;
  readonly state: (typeof actionStates)[number];
  /** Both are JSON. */
  readonly params: string;
  readonly results?: string;
  readonly message?: string;
  readonly log?: readonly string[];
  /** This says when each line of the log arrived. */
  readonly loggedAt?: readonly number[];
}

export interface Unit {
  readonly name: string;
  readonly application: string;
  readonly machine: string;
  readonly principal?: string;
  readonly resolution?: Resolution;
  readonly life: Life;
  /** A unit that came with its machine has none, and is as old as that. */
  readonly createdAt?: number;
}

/**
 * `blocked` will not heal without the user, and `error` is a failure that is being retried. `unknown` is for a Juju
 * charm whose hooks have all run and set no status.
 */
export const statusKinds = ["active", "waiting", "maintenance", "blocked", "error", "terminated", "unknown"] as const;

export interface UnitStatus {
  readonly kind: (typeof statusKinds)[number];
  readonly message: string;
  /** The unit is waiting for the other side of this endpoint. */
  readonly on?: string;
  readonly hint?: string;
  /** These lines are evidence, such as the end of a journal. */
  readonly detail?: readonly string[];
  /** The charm gives the time at which the wait began, where it knows better than the controller. */
  readonly since?: number;
}

/** The claims of a Kubernetes application, as the controller last saw them. Each is `namespace/name`. */
export interface ClaimRecord {
  readonly names: readonly string[];
  /** The data of these claims has gone. */
  readonly lost: readonly string[];
  /** A user has agreed to replace these lost claims with empty ones. */
  readonly agreed: readonly string[];
  /** This is when the first of them was found lost. */
  readonly lostAt?: number;
}

/** What a charm's leader has said of its whole application. */
export interface ApplicationStatus {
  readonly kind: UnitStatus["kind"];
  readonly message: string;
  readonly since: number;
}

/** A report is what a unit last said of itself. No view holds it, so it wakes no charm. */
export interface Report {
  readonly status: UnitStatus;
  readonly since: number;
  readonly flags: readonly string[];
  readonly warnings: readonly string[];
  readonly services: readonly string[];
  /** The unit's own workload works. Waiting for others, or for a permit, leaves this as it was. */
  readonly healthy: boolean;
  readonly wantsPermit: boolean;
  /** The unit has these claims and volumes. */
  readonly holdings?: readonly Holding[];
  /** A leader says how the charts, manifests or add-ons stand that it has installed. */
  readonly installations?: readonly Installation[];
}

/**
 * A permit lets the units that hold it disrupt their machine. A `turn` is within the group's limit, and the machine's
 * other units may share it. A `repair` is for a unit that is broken already, and is its own.
 */
export interface Permit {
  readonly holders: Readonly<Record<string, "turn" | "repair">>;
}

/** This says when each certificate that a unit holds expires. */
export interface Expiry {
  readonly profiles: Readonly<Record<string, number>>;
}

export type Role = "provider" | "requirer" | "peer";

export interface RelationEnd {
  readonly application: string;
  readonly endpoint: string;
  readonly role: Role;
  /** The other side may read these options of this application. */
  readonly shares: readonly string[];
  /** It cleans up after remote units, so their departures are kept until it acknowledges them. */
  readonly cleansUp: boolean;
}

export interface Relation {
  readonly id: string;
  readonly interface: string;
  /** With `container`, a unit meets only the units on its own machine. */
  readonly scope: "global" | "container";
  readonly life: Life;
  /** A relation has two ends, or one if it is between peers. */
  readonly ends: readonly RelationEnd[];
}

/** A bag holds relation data. Its owner is a unit or an application; with an `audience` only that remote unit reads it. */
export interface Bag {
  readonly relation: string;
  readonly owner: string;
  readonly audience?: string;
  readonly data: Data;
}

/** The record that a unit has left a relation is kept until the `observer` application acknowledges it. */
export interface Departure {
  readonly relation: string;
  readonly unit: string;
  readonly observer: string;
  readonly nodeName: string;
}

export interface Lease {
  readonly holder: string;
  readonly term: number;
}

export type { Authority } from "./authorities.ts";

/** A file that the cluster's machines need, such as `kubelet@1.34.3`. It is empty until it has been fetched. */
export interface Artifact {
  readonly builds?: Readonly<Partial<Record<Architecture, Blob>>>;
  /** This serves any architecture that has no build of its own. */
  readonly blob?: Blob;
  /** A file that holds the cluster's data is given only to the machines of this application. */
  readonly application?: string;
}

/** An image archive that the user loaded, for every node, present and future. */
export interface Image {
  readonly blob: Blob;
  readonly names: readonly string[];
  /** The archive also holds these, which a user has removed. A node drops them as soon as it has imported it. */
  readonly removed?: readonly string[];
  /** Later archives are imported after earlier ones, so a name means its newest image. */
  readonly order: number;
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

export interface Entities {
  cluster: Cluster;
  machine: Machine;
  application: Application;
  unit: Unit;
  report: Report;
  relation: Relation;
  bag: Bag;
  departure: Departure;
  lease: Lease;
  permit: Permit;
  expiry: Expiry;
  authority: ClusterAuthority;
  artifact: Artifact;
  image: Image;
  memo: Memo;
  magnum: MagnumRecord;
  charm: StoredCharm;
  /** Juju's leader settings are stored by application. */
  settings: { readonly data: Data };
  secret: Secret;
  /** Both are under the name of a user's application. */
  applicationStatus: ApplicationStatus;
  claims: ClaimRecord;
  action: Action;
  /** This is the SHA-256 of the password with which an application's operator logs in. */
  password: { readonly hash: string };
  /** This lists who besides the owner may use the cluster's own API. The controller keeps `users` in step with its own. */
  access: { readonly users: AccessList; readonly credentials?: CredentialList };
}

export type Kind = keyof Entities;

export const bagId = (relation: string, owner: string, audience = ""): string => `${relation}|${owner}|${audience}`;
export const departureId = (relation: string, unit: string): string => `${relation}|${unit}`;

export interface ClusterEvent {
  readonly id: number;
  readonly at: number;
  readonly actor: string;
  readonly level: "info" | "warning" | "error";
  /** The event is about this cluster, machine, application or unit. */
  readonly subject: string;
  readonly message: string;
}
