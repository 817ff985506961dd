/** What the store keeps for a cluster. These shapes are a stored format: changing one needs a migration. */

import type { Spec } from "../../spec/spec.ts";
import type { AccessList } from "../access/identities.ts";
import type { CharmMeta } from "../charm-meta/charm-meta.ts";
import type { Holding } from "../plan/safety.ts";
import type { ApplicationStatus, ClaimRecord } from "../status/application-status.ts";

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

/** Why the controller cannot get on with something. */
export interface Fault {
  readonly message: string;
  readonly since: number;
  /** Trying again will not help; the next `up` clears it. */
  readonly permanent: boolean;
}

export interface Cluster {
  readonly uuid: string;
  readonly name: string;
  readonly life: Life;
  readonly createdAt: number;
  /** The source of truth, with its version resolved. */
  readonly spec: Spec;
  /** The spec as a file last gave it. Where the two differ, a command has edited it. */
  readonly applied: Spec;
  /** The next number for each kind of name. No number is reused. */
  readonly sequences: Readonly<Record<string, number>>;
  /** The version at which it was last ready, if it ever was. While the spec's differs, an upgrade is under way. */
  readonly readyVersion?: string;
  /** Rises with each rotation of certificates and tokens. */
  readonly epoch: number;
  /** When the first certificate of this epoch will have used two thirds of its life. */
  readonly renewAt?: number;
  /** When the spec last changed, if it has. */
  readonly changedAt?: number;
  /** Settings have changed that the provider has yet to apply to what it has made. */
  readonly unaligned?: boolean;
  /** It is to go even if the Kubernetes that it only uses cannot be reached. */
  readonly forced?: boolean;
  /** The charms' claims whose loss a user has confirmed. Each is taken off the list once it has been made anew. */
  readonly confirmedLosses?: readonly string[];
  readonly fault?: Fault;
}

/** What a cloud's server is made with. */
export interface Shape {
  readonly flavor: string;
  readonly image: string;
  /** In GiB. */
  readonly volumeSize?: number;
  readonly volumeType?: string;
  readonly zone?: string;
}

/** A machine, as its provider has made it. */
export interface Node {
  readonly name: string;
  /** Where the other nodes reach it. */
  readonly address: string;
  /** Its address is not the one that it began with. */
  readonly moved?: boolean;
  /** Where users do, if that is elsewhere. */
  readonly publicAddress?: string;
  /** The addresses of the cloud's balancer before it, the one for users first. */
  readonly balancer?: readonly string[];
  /** The cloud's ids of its server, and of the volume for its runtime's data. */
  readonly id?: string;
  readonly volume?: string;
}

export interface Machine {
  readonly name: string;
  /** The number in its login, `machine-<number>`. */
  readonly number: number;
  readonly group: string;
  readonly life: Life;
  readonly createdAt: number;
  /** The entry of its group's `hosts` that it is, for a machine that the user supplies. */
  readonly host?: string;
  /** Its group's, when it was made. A later change to the group leaves it as it is. */
  readonly shape?: Shape;
  /** Set once, before its agent is installed. */
  readonly architecture?: Architecture;
  /** `ID` and `VERSION_ID` of its os-release file, as its agent last read them. */
  readonly system?: { readonly name: string; readonly version: string };
  /** It is to go even if it cannot be reached. */
  readonly forced?: boolean;
  /** The volumes that the plan for its removal listed. Any other that it holds keeps it from being destroyed. */
  readonly confirmedLosses?: readonly string[];
  /** Set once, when the provider has made the machine. */
  readonly node?: Node;
  /** When its agent was given up as silent. */
  readonly lostAt?: number;
  /** The user powered it off, so the controller leaves it off. */
  readonly poweredOff?: boolean;
  readonly fault?: Fault;
}

export interface CertificateProfile {
  readonly authority: string;
  /** `{node}` stands for the machine's node name. */
  readonly commonName: string;
  readonly organization?: string;
  readonly usages: readonly ("server" | "client")[];
  /** DNS names and addresses. `{node}` and `{address}` stand for the machine's own, and `{outside}` for any that lead to it. */
  readonly names?: readonly string[];
}

export interface Application {
  readonly name: string;
  readonly charm: string;
  readonly life: Life;
  readonly config: Config;
  /** It has a unit on each machine of this group. Without one it is a subordinate, and follows its principals. */
  readonly group?: string;
  /** The most units that it has, if not one for each machine. */
  readonly scale?: number;
  /** It is the user's own, and not the engine's. Nothing that the cluster needs ever waits for a guest. */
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

/** A guest application's charm, under the application's name. */
export interface StoredCharm {
  readonly blob: Blob;
  readonly meta: CharmMeta;
}

/** The user's latest word on a failed hook. */
export interface Resolution {
  readonly serial: number;
  readonly retry: boolean;
}

export interface Secret {
  /** A unit or an application. */
  readonly owner: string;
  readonly label?: string;
  readonly description?: string;
  readonly revision: number;
  /** The latest revisions, by number. */
  readonly contents: Readonly<Record<string, Data>>;
  /** For each unit or application that may read it, the relation on which that hangs. */
  readonly grants: Data;
}

export const actionStates = ["pending", "running", "completed", "failed"] as const;

export interface Action {
  readonly id: string;
  readonly unit: string;
  readonly name: string;
  readonly askedAt: number;
  readonly state: (typeof actionStates)[number];
  /** Both are JSON. */
  readonly params: string;
  readonly results?: string;
  readonly message?: string;
  readonly log?: readonly string[];
}

export interface Unit {
  readonly name: string;
  readonly application: string;
  readonly machine: string;
  readonly principal?: string;
  readonly resolution?: Resolution;
  readonly life: Life;
}

/**
 * `blocked` will not heal without the user, and `error` is a failure that is being retried. `unknown` is for a Juju
 * charm whose hooks have all run and set no status.
 */
export const statusKinds = ["active", "waiting", "maintenance", "blocked", "error", "terminated", "unknown"] as const;

export interface UnitStatus {
  readonly kind: (typeof statusKinds)[number];
  readonly message: string;
  /** The endpoint whose other side it is waiting for. */
  readonly on?: string;
  readonly hint?: string;
  /** Evidence, such as the end of a journal. */
  readonly detail?: readonly string[];
  /** When the wait began, where the charm knows better than the controller. */
  readonly since?: number;
}

/** What a unit last said of itself. No view holds it, so it wakes no charm. */
export interface Report {
  readonly status: UnitStatus;
  readonly since: number;
  readonly flags: readonly string[];
  readonly warnings: readonly string[];
  readonly services: readonly string[];
  /** Whether its own workload works. Waiting for others, or for a permit, leaves this as it was. */
  readonly healthy: boolean;
  readonly wantsPermit: boolean;
  /** The claims and volumes that it has. */
  readonly holdings?: readonly Holding[];
}

/**
 * A machine's leave to be disrupted, by the units that hold it. A `turn` is within the group's limit, and the machine's
 * other units may share it. A `repair` is for a unit that is broken already, and is its own.
 */
export interface Permit {
  readonly holders: Readonly<Record<string, "turn" | "repair">>;
}

/** When each certificate that a unit holds expires. */
export interface Expiry {
  readonly profiles: Readonly<Record<string, number>>;
}

export type Role = "provider" | "requirer" | "peer";

export interface RelationEnd {
  readonly application: string;
  readonly endpoint: string;
  readonly role: Role;
  /** Options of this application that the other side may read. */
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
  /** Two, or one for peers. */
  readonly ends: readonly RelationEnd[];
}

/** Relation data. Its owner is a unit or an application; with an `audience` only that remote unit reads it. */
export interface Bag {
  readonly relation: string;
  readonly owner: string;
  readonly audience?: string;
  readonly data: Data;
}

/** A unit that has left a relation, kept until the `observer` application acknowledges it. */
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

export interface Authority {
  readonly certificate: string;
  readonly key: string;
}

/** A file that the cluster's machines need, such as `kubelet@1.34.3`. It is empty until it has been fetched. */
export interface Artifact {
  readonly builds?: Readonly<Partial<Record<Architecture, Blob>>>;
  /** For any architecture that has no build. */
  readonly blob?: Blob;
  /** Set for one that holds the cluster's data: only this application's machines may have it. */
  readonly application?: string;
}

/** An image archive that the user loaded, for every node, present and future. */
export interface Image {
  readonly blob: Blob;
  readonly names: readonly string[];
  /** Later archives are imported after earlier ones, so a name means its newest image. */
  readonly order: number;
}

/** Something that a provider must remember of a cluster. It is stored encrypted. */
export interface Memo {
  readonly value: string;
}

/** What Magnum's API knows of a cluster that its spec does not say. */
export interface MagnumRecord {
  readonly template?: string;
  readonly labels?: Data;
  readonly groups: Readonly<Record<string, { readonly min: number; readonly max: number | null }>>;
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
  authority: Authority;
  artifact: Artifact;
  image: Image;
  memo: Memo;
  magnum: MagnumRecord;
  charm: StoredCharm;
  /** Juju's leader settings, by application. */
  settings: { readonly data: Data };
  secret: Secret;
  /** Both are under the name of a user's application. */
  applicationStatus: ApplicationStatus;
  claims: ClaimRecord;
  action: Action;
  /** The SHA-256 of the password with which an application's operator logs in. */
  password: { readonly hash: string };
  /** Who besides the owner may use the cluster's own API. It is a copy, which the controller keeps in step with its users. */
  access: { readonly users: AccessList };
}

export type Kind = keyof Entities;

export const bagId = (relation: string, owner: string, audience = ""): string => `${relation}|${owner}|${audience}`;
export const departureId = (relation: string, unit: string): string => `${relation}|${unit}`;

export interface ClusterEvent {
  readonly id: number;
  readonly at: number;
  readonly actor: string;
  readonly level: "info" | "warning" | "error";
  /** The cluster, machine, application or unit that it is about. */
  readonly subject: string;
  readonly message: string;
}
