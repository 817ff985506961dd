/** Puts together what `assess` needs to know of a cluster, from its store and from its agents' surveys. */

import { engineTraits } from "../../engines/traits.ts";
import { type Holding, isOnDisk, type QuorumMember, type Survey } from "../safety.ts";
import type { Machine } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { allStores, isGivenUp } from "../views/stores.ts";

/** Surveys are kept by machine. A machine whose agent did not answer has none. */
export type Surveys = ReadonlyMap<string, Survey>;

export const isControlPlane = (state: State, { group }: Machine): boolean =>
  state.cluster.spec.nodeGroups[group]?.role === "control-plane";

/** Only a control plane's word counts for more than its own node. */
function trusted(state: State, surveys: Surveys): Survey[] {
  return state
    .all("machine")
    .filter((machine) => isControlPlane(state, machine))
    .flatMap(({ name }) => surveys.get(name) ?? []);
}

/** The machine has started its part of the control plane, so the quorum may be counting on it. */
function hasServed(state: State, machine: Machine): boolean {
  return (
    isControlPlane(state, machine) &&
    state
      .unitsOn(machine.name)
      .filter(
        ({ life, principal, application }) => life !== "dead" && !principal && !state.isUserApplication(application),
      )
      .some(({ name }) => (state.get("report", name)?.services.length ?? 0) > 0)
  );
}

/** Returns the members that the store knows of, for when none can be asked. */
export function presumedQuorum(state: State, isHealthy: (machine: Machine) => boolean): QuorumMember[] {
  return state
    .all("machine")
    .filter((machine) => hasServed(state, machine))
    .map((machine) => ({ node: machine.node?.name ?? machine.name, healthy: isHealthy(machine) }));
}

/** Returns a clause that says how to go on if most members are gone for good. `isLeft` tells which machines are not. */
export function withoutQuorum(state: State, isLeft: (machine: Machine) => boolean): string {
  const { name } = state.cluster;
  const survivor = state.all("machine").find((machine) => hasServed(state, machine) && isLeft(machine));
  if (!survivor) return `run \`keelson down ${name}\`, and then \`keelson restore\` with a backup`;
  return `run \`keelson restore ${name} --in-place --snapshot ${survivor.name}\`, to go on from that member's copy`;
}

const hasMajority = (quorum: readonly QuorumMember[]): boolean =>
  quorum.filter(({ healthy }) => healthy).length > quorum.length / 2;

/**
 * A member is healthy only if every survey that sees a working quorum says so. One that is cut off sees none, and its
 * opinion of the others counts only if nobody has a better one.
 */
export function quorumOf(state: State, surveys: Surveys): QuorumMember[] {
  const all = trusted(state, surveys).flatMap(({ quorum }) => (quorum ? [quorum] : []));
  if (all.length === 0) return presumedQuorum(state, () => false);
  const credible = all.some(hasMajority) ? all.filter(hasMajority) : all;
  const health = new Map<string, boolean>();
  for (const { node, healthy } of credible.flat()) health.set(node, healthy && health.get(node) !== false);
  for (const machine of state.all("machine")) {
    const node = machine.node?.name;
    if (!node) continue;
    // A machine that is about to be destroyed may still be serving, and one that is joining may vote at any moment.
    const isDoomed = machine.life === "dead" && health.has(node);
    const isJoining = !health.has(node) && surveys.has(machine.name) && hasServed(state, machine);
    if (isDoomed || isJoining) health.set(node, false);
  }
  return [...health].map(([node, healthy]) => ({ node, healthy }));
}

/** Returns the nodes that the engine says are up, or nothing if no control plane could tell. */
export function nodesUpIn(state: State, surveys: Surveys): ReadonlySet<string> | undefined {
  const lists = trusted(state, surveys).flatMap(({ nodes }) => (nodes ? [nodes] : []));
  if (lists.length === 0) return undefined;
  return new Set(lists.flatMap((nodes) => Object.keys(nodes).filter((node) => nodes[node])));
}

/** Returns the volumes that a machine's units last reported. */
export function reportedOn(state: State, machine: string): Holding[] {
  return state.unitsOn(machine).flatMap(({ name }) => state.get("report", name)?.holdings ?? []);
}

/** Returns the volumes that came to a leaving machine after its removal was confirmed. */
export function unconfirmedOn(state: State, { name, confirmedLosses = [] }: Machine): Holding[] {
  return reportedOn(state, name).filter((holding) => isOnDisk(holding) && !confirmedLosses.includes(holding.name));
}

/** The controller has its own record of charms' stores, so no machine need be asked for those. */
function storeHoldings(state: State): Holding[] {
  return allStores(state).flatMap(({ store, machine: { node } }): Holding[] => {
    const [application] = store.unit.split("/");
    return node && !isGivenUp(store) ? [{ kind: "store", name: store.id, node: node.name, application }] : [];
  });
}

/** Returns all that is known to be on the machines. A machine that lists its own outdates what it reported before. */
export function holdingsOf(state: State, surveys: Surveys): Holding[] {
  const found = new Map<string, Holding>();
  for (const machine of state.all("machine")) {
    const listed = surveys.get(machine.name)?.holdings;
    const credible = isControlPlane(state, machine)
      ? listed
      : listed?.filter(({ node }) => node === machine.node?.name);
    for (const holding of credible ?? reportedOn(state, machine.name)) {
      const key = JSON.stringify([holding.kind, holding.name, holding.node]);
      found.set(key, { ...holding, application: holding.application ?? found.get(key)?.application });
    }
  }
  return [...found.values(), ...storeHoldings(state)];
}

/** Tells whether anyone could list what runs on the machine. */
export function isListed(state: State, surveys: Surveys, machine: string): boolean {
  const others = engineTraits(state.cluster.spec.engine).listsEveryWorkload ? trusted(state, surveys) : [];
  return [surveys.get(machine), ...others].some((survey) => survey?.holdings);
}

/** Returns the machines that do not answer, or whose node or member does not work. */
export function ailingIn(state: State, surveys: Surveys): Set<string> {
  const quorum = quorumOf(state, surveys);
  const unhealthy = hasMajority(quorum) ? quorum.filter(({ healthy }) => !healthy).map(({ node }) => node) : [];
  const nodesUp = nodesUpIn(state, surveys);
  const isDown = (node: string): boolean => nodesUp?.has(node) === false;
  const ailing = state
    .all("machine")
    .filter(({ name, node }) => node && (!surveys.has(name) || unhealthy.includes(node.name) || isDown(node.name)));
  return new Set(ailing.map(({ name }) => name));
}
