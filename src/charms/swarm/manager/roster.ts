/** Matches the units that Keelson has with the nodes that the swarm has. Pure. */

import { hostnameOf, isDown, records, type SwarmNode } from "../../../clients/docker/objects.ts";
import { decodeJson } from "../../../interfaces/encoding.ts";
import type { SwarmMember } from "../../../interfaces/swarm.ts";
import { labelChanges, type WantedLabels } from "../../machine/labels.ts";

export interface Claim {
  readonly nodeId: string | undefined;
  /** The controller gives this name, so a unit cannot choose it. */
  readonly nodeName: string;
}

export const claimOf = ({ nodeId, unit }: SwarmMember): Claim => ({ nodeId, nodeName: unit.nodeName });

/** A unit's word for which node it is counts only if that node has its name, so no unit can speak for another. */
export function nodeOf(nodes: readonly SwarmNode[], { nodeId, nodeName }: Claim): SwarmNode | undefined {
  return nodes.find((node) => node.ID === nodeId && hostnameOf(node) === nodeName);
}

/** Nodes that were Keelson's and that no unit is any more. Those that others joined by hand are left alone. */
export function straysAmong(
  nodes: readonly SwarmNode[],
  claims: readonly Claim[],
  departed: readonly string[],
): SwarmNode[] {
  const claimed = new Set(claims.map(({ nodeId }) => nodeId));
  const joined = new Set(claims.flatMap(({ nodeId, nodeName }) => (nodeId ? [nodeName] : [])));
  return nodes.filter((node) => {
    if (departed.includes(hostnameOf(node))) return !claims.some((claim) => nodeOf([node], claim));
    if (claimed.has(node.ID)) return false;
    // A join that was given up leaves a node that was never labelled, under the name of one that has joined since.
    return node.Spec.Labels?.[records.labels] !== undefined || (joined.has(hostnameOf(node)) && isDown(node));
  });
}

/** A join that fails half way leaves a node that has a certificate and has never said its name. */
export function stubsAmong(nodes: readonly SwarmNode[], claims: readonly Claim[]): SwarmNode[] {
  return nodes.filter((node) => !hostnameOf(node) && !claims.some(({ nodeId }) => nodeId === node.ID));
}

/**
 * The one update that gives a node its labels and availability, or nothing when nothing differs. What Keelson owns is
 * recorded in the same update. A node that someone else drained or paused stays so.
 */
export function updateFor(
  { Spec }: SwarmNode,
  wanted: WantedLabels,
  drain: boolean,
): { readonly changed: readonly string[]; readonly spec: Partial<SwarmNode["Spec"]> } | undefined {
  const labels = new Map(Object.entries(Spec.Labels ?? {}));
  const owned = decodeJson(labels.get(records.labels));
  const { changes, record } = labelChanges(labels, Array.isArray(owned) ? owned.map(String) : [], wanted);
  const before = labels.get(records.drained);
  const Availability = drain ? "drain" : before === "active" || before === "pause" ? before : Spec.Availability;
  const drained = drain ? (before ?? Spec.Availability) : undefined;
  if (
    changes.size === 0 &&
    labels.get(records.labels) === record &&
    Availability === Spec.Availability &&
    drained === before
  )
    return;
  for (const [key, value] of [...changes, [records.labels, record], [records.drained, drained ?? null]] as const) {
    if (value === null) labels.delete(key);
    else labels.set(key, value);
  }
  return { changed: [...changes.keys()], spec: { Labels: Object.fromEntries(labels), Availability } };
}
