/** What each caller can find. Anything else does not exist for them, and is answered for in just those words. */
import type { State } from "../../model/state/state.ts";
import { providerTraits } from "../../providers/traits.ts";
import { sha256 } from "../../system/digest.ts";
import { type MagnumCall, type MagnumCaller, pick } from "./call.ts";

/** The controller's own clusters belong to no project. */
export const projectOf = (state: State): string | null => state.get("magnum", "")?.tenant?.project ?? null;

/** A cloud's admin manages every tenant's things, but none of the controller's own. */
export function manages({ tenant, isAdmin, project: own }: MagnumCaller, project: string | null): boolean {
  return !tenant || project === own || (isAdmin && project !== null);
}

/** An existing Kubernetes that only has operators on it is no cluster in Magnum's sense. */
export function visibleClusters({ controller, caller }: MagnumCall): State[] {
  return controller.deps.store
    .clusters()
    .filter((state) => providerTraits(state.cluster.spec.provider.type).hasMachines)
    .filter((state) => manages(caller, projectOf(state)));
}

/** The controller's users see the name that Keelson's commands take. */
export function nameFor({ caller }: MagnumCall, state: State): string {
  return (caller.tenant && state.get("magnum", "")?.tenant?.name) ?? state.cluster.name;
}

/**
 * A name means the caller's own, or else a public one, and never another project's. So nobody can get an admin to use or
 * delete a thing by giving it a likely name.
 */
export function pickNearest<T extends { uuid: string; name: string | null; project?: string | null; public?: boolean }>(
  { caller }: MagnumCall,
  kind: string,
  items: readonly T[],
  key: string,
): T {
  const tiers = [
    items.filter(({ uuid }) => uuid === key),
    items.filter(({ name, project = null }) => name === key && project === caller.project),
    items.filter((item) => item.name === key && item.public),
  ];
  return pick(kind, tiers.find(({ length }) => length > 0) ?? [], key);
}

export function findCluster(call: MagnumCall, key: string): State {
  const clusters = visibleClusters(call).map((state) => ({
    uuid: state.cluster.uuid,
    name: nameFor(call, state),
    // Keelson's own names are unique, so a superuser can use every one.
    project: call.caller.tenant && projectOf(state),
    state,
  }));
  return pickNearest(call, "cluster", clusters, key).state;
}

export const groupUuid = ({ cluster }: State, group: string): string =>
  sha256(`${cluster.uuid}/${group}`).replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");

export function findGroup(state: State, key: string): string {
  const groups = Object.keys(state.cluster.spec.nodeGroups).map((name) => ({ name, uuid: groupUuid(state, name) }));
  return pick("node group", groups, key).name;
}
