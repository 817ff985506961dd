/** These say how units and applications stand. */

import type { Holding } from "../../safety.ts";
import type { Installation } from "../installations.ts";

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
