/** What each level of access allows. */

import { isDeepStrictEqual } from "node:util";
import { hostKey } from "../../basics/endpoints.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { mountsOf, providerTraits } from "../../providers/traits.ts";
import { accessFor, diffSpecs, leavesOf, type SettingChange } from "../../spec/policy/diff.ts";
import { withOriginsInPlace } from "../../spec/policy/origins.ts";
import type { Access } from "../../spec/policy/policy.ts";
import { isFolder } from "../../spec/settings/backups.ts";
import { formatMount } from "../../spec/sharing/mounts.ts";
import type { NodeGroup, Spec } from "../../spec/spec.ts";
import type { Change } from "../plan/plan.ts";
import { type GrantLevel, grantLevels } from "../state/access-list.ts";
import type { Application } from "../state/entities.ts";
import type { State } from "../state/state.ts";

export type Level = GrantLevel | "superuser";

const rank = (level: Level | undefined): number => [undefined, ...grantLevels, "superuser"].indexOf(level);

export const reaches = (held: Level | undefined, needed: Level): boolean => rank(held) >= rank(needed);

export interface Need {
  readonly level: Level;
  /** A refusal says "<what> needs <level>". */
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

/** Returns the level needed for what amounts to root on the cluster's machines. */
export const rootLevel = (spec: Spec): Level =>
  providerTraits(spec.provider.type).rootIsController ? "superuser" : "admin";

/**
 * Finds what is not routine in a new group of workers. It is compared leaf by leaf with an empty group and with each of the
 * cluster's, and the closest counts: a writer may have more of a kind of machine that is there already, and no other kind.
 */
function noveltiesOf(before: Spec, group: SettingChange): SettingChange[] {
  const differences = [...Object.values(withOriginsInPlace(before).nodeGroups), {}].map((model) =>
    leavesOf({ ...group, from: { ...model, role: "worker" } }).filter((leaf) => accessFor(leaf) !== "write"),
  );
  const [closest = []] = differences.sort((a, b) => a.length - b.length);
  return closest.map((leaf) => ({ ...leaf, from: undefined }));
}

/** Finds the first difference between two specs that needs this access. */
function settingThatNeeds(access: Access, before: Spec, after: Spec): SettingChange | undefined {
  const settings = diffSpecs(before, after).flatMap((setting) => {
    const { field, from } = setting;
    const isNewGroup = field.path[0] === "nodeGroups" && field.entryPolicy && from === undefined;
    // Adding a group is judged as adding an empty one, and then setting what is new in it.
    return isNewGroup ? [{ ...setting, to: {} }, ...noveltiesOf(before, setting)] : [setting];
  });
  return settings.find((setting) => accessFor(setting) === access);
}

/** A layout is all of a cluster that access is judged by. */
export interface Layout {
  readonly spec: Spec;
  /** These pair each user's application with each group on whose machines it has units, or will have. */
  readonly placements: readonly { readonly application: string; readonly group: string }[];
}

function groupsOf(state: State, { name, group }: Application): string[] {
  if (group) return [group];
  return state
    .relationsOf(name)
    .filter(({ scope, life }) => scope === "container" && life === "alive")
    .flatMap(({ ends }) => ends.flatMap(({ application }) => state.get("application", application)?.group ?? []));
}

export function layoutOf(state: State): Layout {
  const userApplications = state.all("application").filter(({ guest, life }) => guest && life === "alive");
  const placements = userApplications.flatMap((application) =>
    groupsOf(state, application).map((group) => ({ application: application.name, group })),
  );
  return { spec: state.cluster.spec, placements };
}

const hostsOf = (groups: readonly NodeGroup[]): string[] => groups.flatMap(({ hosts = [] }) => hosts);

function addedHost(before: Spec, after: Spec, isCounted: (group: NodeGroup) => boolean): string | undefined {
  const known = hostsOf(Object.values(before.nodeGroups).filter(isCounted));
  return hostsOf(Object.values(after.nodeGroups).filter(isCounted)).find((host) => !known.includes(host));
}

/** A writer may have a chart tried again, and may change nothing that is installed or erased. */
const installedBy = ({ contents }: Spec): unknown[] => [contents?.charts, contents?.manifests, contents?.orders?.erase];

/** Describes what in a change amounts to root on machines, if anything does. */
function rootAct(before: Layout, after: Layout, changes: readonly Change[]): string | undefined {
  const charm = changes.find(({ kind }) => kind === "charm");
  if (charm) return `Changing the charm of ${charm.name}`;
  // A charm may run what is in a resource.
  const resource = changes.find(({ kind }) => kind === "resource");
  if (resource) return `Changing the resource ${resource.name}`;
  const setting = settingThatNeeds("admin", before.spec, after.spec);
  if (setting) return `${setting.from === undefined ? "Adding" : "Changing"} ${setting.field.name}`;
  if (!isDeepStrictEqual(installedBy(before.spec), installedBy(after.spec))) return "Changing a chart or a manifest";
  // A writer controls a charm's options and actions, and so as good as runs what they like wherever it has a unit.
  const placement = after.placements.find((each) => !before.placements.some((old) => isDeepStrictEqual(old, each)));
  if (placement) return `Putting ${placement.application} on the machines of ${placement.group}`;
  const promoted = addedHost(before.spec, after.spec, ({ role }) => role === "control-plane");
  return promoted && `Moving ${hostKey(promoted)} into the control plane`;
}

/** Describes what in a change of `backups` reaches beyond the cluster, if anything does. */
function backupAct({ backups: before }: Spec, { backups, provider }: Spec): string | undefined {
  if (!backups) return;
  if (backups.to !== before?.to && isFolder(backups.to)) return "Naming a folder on the controller's machine";
  const readersOf = (settings: Spec["backups"]): unknown => [settings?.to, settings?.s3, settings?.passphrase];
  if (providerTraits(provider.type).needsCloudLogin && !isDeepStrictEqual(readersOf(before), readersOf(backups)))
    return "Choosing the place or the passphrase of backups that hold cloud credentials";
}

/** A mount's path is on the controller's machine, and the files there are its owner's. Any superuser may take one away. */
export function refuseNewMounts(before: Spec | undefined, after: Spec): void {
  const standing = before ? mountsOf(before).map(formatMount) : [];
  if (mountsOf(after).every((mount) => standing.includes(formatMount(mount)))) return;
  throw new KeelsonError("unauthorized", "permission denied", "Only the controller's owner may set provider.mounts.");
}

/** Returns the most that a change to a cluster asks of whoever makes it. */
export function accessNeeded(before: Layout, after: Layout, changes: readonly Change[]): Need {
  const borrowed = settingThatNeeds("superuser", before.spec, after.spec);
  if (borrowed) return { level: "superuser", what: `Changing ${borrowed.field.name}` };
  const host = addedHost(before.spec, after.spec, () => true);
  if (host) return { level: "superuser", what: `Logging in to ${hostKey(host)}` };
  const beyond = backupAct(before.spec, after.spec);
  if (beyond) return { level: "superuser", what: beyond };
  const what = rootAct(before, after, changes);
  return what ? { level: rootLevel(before.spec), what } : { level: "write", what: "This" };
}
