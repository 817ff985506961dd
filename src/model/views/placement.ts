/** A unit's `machine` names its seat: a machine, or the operator pod of a Kubernetes application. */
import type { Application, Node } from "../state/entities.ts";
import type { State } from "../state/state.ts";

const suffix = "-operator";

/** No machine has such a name, since a machine's ends in a number. */
export const operatorOf = (application: string): string => application + suffix;

/** The application, if the seat has the name of an operator. */
export const operatedAt = (seat: string): string | undefined =>
  seat.endsWith(suffix) ? seat.slice(0, -suffix.length) : undefined;

export const operatedApplications = (state: State): readonly Application[] =>
  state.lookUp("application", "operated", ({ operated }) => (operated ? [""] : []), "");

/** Kubernetes adds 11 characters to a StatefulSet's name, in a label of at most 63. */
export const maxOperatedName = 52 - suffix.length;

/** Where agents pass operators' connections on to the controller, if they reach that through a tunnel. */
export const relayPort = 17_069;

export const namespaceOf = (state: State): string => state.cluster.name;

/** An operator stands for its workload, so it has the address of that Service. */
export function nodeAt(state: State, seat: string): Node | undefined {
  const application = operatedAt(seat);
  if (!application) return state.get("machine", seat)?.node;
  return { name: seat, address: `${application}.${namespaceOf(state)}.svc` };
}

/** Whether an agent may be logged in there. */
export function isOccupiable(state: State, seat: string): boolean {
  const application = operatedAt(seat);
  const holder = application ? state.get("application", application) : state.get("machine", seat);
  return !!holder && holder.life !== "dead" && state.cluster.life === "alive";
}
