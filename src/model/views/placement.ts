/** A unit's `machine` names its placement: a machine, or the operator pod of a Kubernetes application. */
import type { Application, Node } from "../state/entities.ts";
import type { State } from "../state/state.ts";

const suffix = "-operator";

/** No machine has such a name, since a machine's ends in a number. */
export const operatorOf = (application: string): string => application + suffix;

/** Returns the application, if the placement has the name of an operator. */
export const operatedAt = (placement: string): string | undefined =>
  placement.endsWith(suffix) ? placement.slice(0, -suffix.length) : undefined;

export const operatedApplications = (state: State): readonly Application[] =>
  state.lookUp("application", "operated", ({ operated }) => (operated ? [""] : []), "");

/** Kubernetes adds 11 characters to a StatefulSet's name, in a label of at most 63. */
export const maxOperatedName = 52 - suffix.length;

/** Agents that reach the controller through a tunnel pass operators' connections on from this port. */
export const relayPort = 17_069;

export const namespaceOf = (state: State): string => state.cluster.name;

/** An operator stands for its workload, so it has the address of that Service. */
export function nodeAt(state: State, placement: string): Node | undefined {
  const application = operatedAt(placement);
  if (!application) return state.get("machine", placement)?.node;
  return { name: placement, address: `${application}.${namespaceOf(state)}.svc` };
}

/** Tells whether an agent may be logged in at this placement. */
export function isOccupiable(state: State, placement: string): boolean {
  const application = operatedAt(placement);
  const holder = application ? state.get("application", application) : state.get("machine", placement);
  return !!holder && holder.life !== "dead" && state.cluster.life === "alive";
}
