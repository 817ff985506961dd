/** These are the secrets of users' charms. */

import type { Data } from "./values.ts";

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
