import type { Data } from "../../model/state/entities.ts";
import type { Commit, UnitView } from "../../model/views/view.ts";
import { type Hook, type Seen, unseen } from "./sequence.ts";

export const workloadStates = ["maintenance", "blocked", "waiting", "active"] as const;

export interface Workload {
  readonly status: (typeof workloadStates)[number];
  readonly message: string;
}

/** What a unit's hooks have set, and nobody else reads. */
export interface Kept {
  readonly ports: readonly string[];
  readonly state: Data;
  readonly version?: string;
}

/** A Juju unit's durable record, on its machine. It is a stored format. */
export interface UnitRecord {
  readonly seen: Seen;
  readonly kept: Kept;
  readonly workload?: Workload;
  /** `term` is the term in which the unit led when it set this. A record from an older release has none. */
  readonly applicationWorkload?: Workload & { readonly term?: number };
  /** This is written before a hook starts and cleared when it has ended well, so that a crash counts as a failure. */
  readonly failed?: {
    readonly hook: Hook;
    readonly tries: number;
    readonly at: number;
    readonly detail: readonly string[];
  };
  /** The serial of the last resolution that the unit has acted on. */
  readonly resolved: number;
}

export const newRecord: UnitRecord = { seen: unseen, kept: { ports: [], state: {} }, resolved: 0 };

/** The application's status as its leader knows it. What the unit set in an earlier term may since have been replaced. */
export function applicationStatusOf(
  { applicationWorkload: own }: UnitRecord,
  unit: UnitView,
): Commit["applicationStatus"] {
  if (unit.term === undefined) return;
  const stored = unit.guest?.status;
  if (own && (own.term === unit.term || !stored)) return { kind: own.status, message: own.message };
  return stored && { kind: stored.kind, message: stored.message };
}
