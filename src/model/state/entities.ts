/**
 * This lists what the store keeps for a cluster. Each shape is in `entities/`, and other folders import it from here.
 * The shapes are a stored format: changing one needs a migration.
 */

import type { AccessList } from "./access-list.ts";
import type { ClusterAuthority } from "./authorities.ts";
import type { CredentialList } from "./credential-list.ts";
import type { Action } from "./entities/action.ts";
import type { Application, Expiry, Lease, StoredCharm, Unit } from "./entities/application.ts";
import type { Artifact, Image } from "./entities/artifact.ts";
import type { Cluster, MagnumRecord, Memo } from "./entities/cluster.ts";
import type { Machine, Permit } from "./entities/machine.ts";
import type { Bag, Departure, Relation } from "./entities/relation.ts";
import type { ApplicationStatus, ClaimRecord, Report } from "./entities/report.ts";
import type { Secret } from "./entities/secret.ts";
import type { Data } from "./entities/values.ts";

export type { Authority } from "./authorities.ts";
export * from "./entities/action.ts";
export * from "./entities/application.ts";
export * from "./entities/artifact.ts";
export * from "./entities/cluster.ts";
export * from "./entities/machine.ts";
export * from "./entities/relation.ts";
export * from "./entities/report.ts";
export * from "./entities/secret.ts";
export * from "./entities/values.ts";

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
