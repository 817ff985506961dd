/** What each level of access allows. */
import { hostKey } from "./endpoints.ts";
import { KeelsonError } from "./errors.ts";
import type { Change } from "./plan.ts";
import type { NodeGroup, Spec } from "./spec.ts";
import { diffSpecs, type SettingChange } from "./spec-diff.ts";

/** For one cluster. Each includes those before it. */
export const grantLevels = ["read", "write", "admin"] as const;
export type GrantLevel = (typeof grantLevels)[number];
export type Level = GrantLevel | "superuser";

const rank = (level: Level | undefined): number => [undefined, ...grantLevels, "superuser"].indexOf(level);

export const reaches = (held: Level | undefined, needed: Level): boolean => rank(held) >= rank(needed);

export interface Need {
  readonly level: Level;
  /** Reads as "<what> needs <level>". */
  readonly what: string;
}

export function demand(held: Level | undefined, { level, what }: Need): void {
  if (reaches(held, level)) return;
  throw new KeelsonError(
    "unauthorized",
    "permission denied",
    `${what} needs ${level === "superuser" ? "a superuser" : `${level} access`}.`,
  );
}

/** Root on a local machine is root on the controller's own. */
export const rootLevel = (spec: Spec): Level => (spec.provider.type === "local" ? "superuser" : "admin");

/** A writer may change these and nothing else, so a field that is added later is safe until it is listed. */
const routine = [
  /^(version|relations)$/,
  /^nodeGroups\.[^.]+\.(count|labels|taints|maxUnavailable|autoRepair|hosts)(\.|$)/,
  /^nodeGroups\.[^.]+\.config\.(labels|taints|gpu|cloud|max-pods|drain-timeout)$/,
  // `charm` is only where the file's author keeps it. Its content is judged apart.
  /^applications\.[^.]+\.(scale|options|charm)(\.|$)/,
];

function isRoutine({ field, to }: SettingChange): boolean {
  if (/^applications\.[^.]+$/.test(field)) return to === undefined;
  if (/^nodeGroups\.[^.]+$/.test(field)) return Object.keys((to as NodeGroup | undefined)?.config ?? {}).length === 0;
  return routine.some((pattern) => pattern.test(field));
}

const hostsOf = ({ nodeGroups }: Spec): string[] => Object.values(nodeGroups).flatMap(({ hosts = [] }) => hosts);

/** The most that a change to a cluster asks of whoever makes it. */
export function needOf(before: Spec, after: Spec, changes: readonly Change[]): Need {
  const settings = diffSpecs(before, after);
  // These are used with the controller's own files and keys.
  const borrowed = settings.find(
    ({ field }) => field.startsWith("provider.") && !field.startsWith("provider.settings."),
  );
  if (borrowed) return { level: "superuser", what: `Changing ${borrowed.field}` };
  const host = hostsOf(after).find((each) => !hostsOf(before).includes(each));
  if (host) return { level: "superuser", what: `Logging in to ${hostKey(host)}` };
  const charm = changes.find(({ kind }) => kind === "charm");
  if (charm) return { level: rootLevel(before), what: `Changing the charm of ${charm.name}` };
  const other = settings.find((setting) => !isRoutine(setting));
  return other
    ? { level: rootLevel(before), what: `${other.from === undefined ? "Adding" : "Changing"} ${other.field}` }
    : { level: "write", what: "This" };
}
