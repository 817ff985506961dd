import type { Data } from "../../model/state/entities.ts";
import type { Commit, UnitView } from "../../model/views/view.ts";
import type { SecretHookRuns } from "./secret-hooks.ts";
import { type Hook, type Seen, unseen } from "./sequence.ts";

export const workloadStates = ["maintenance", "blocked", "waiting", "active"] as const;

export interface Workload {
  readonly status: (typeof workloadStates)[number];
  readonly message: string;
}

/** What a unit's hooks have set, and nobody else reads. */
export interface Kept {
  readonly ports: readonly string[];
  /** A port that is not open for all endpoints has its own listed here. */
  readonly portEndpoints?: Readonly<Record<string, readonly string[]>>;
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
  readonly secretHooks?: SecretHookRuns;
  /** The unit has asked for a reboot, and runs no hook until that has happened or been called off. */
  readonly awaitsReboot?: boolean;
  /** The unit has run its `start` hook, or was still to, in the boot with this id. */
  readonly boot?: string;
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

/** Returns the revisions that the unit stays on and that the controller does not know of yet. */
export function untoldRevisions({ seen }: UnitRecord, { secrets = {} }: UnitView): Commit["tracked"] {
  const untold = Object.entries(seen.secrets).filter(
    ([id, { revision }]) => secrets[id] && secrets[id].tracked !== revision,
  );
  return untold.length > 0 ? Object.fromEntries(untold.map(([id, { revision }]) => [id, revision])) : undefined;
}
