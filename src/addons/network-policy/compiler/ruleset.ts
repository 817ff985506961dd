/** What one node lets through, with every selector and name resolved. Parts that are shared go by their index. */
import type { Direction } from "./objects.ts";
import type { Range } from "./ranges.ts";

/** A pod's place on this node's bridge, as the runtime recorded it. */
export interface Sandbox {
  readonly id: string;
  readonly address: string;
  /** The host's end of its link. */
  readonly port: string;
  readonly mac: string;
  readonly pod: { readonly namespace: string; readonly name: string; readonly uid: string };
}

/** One port of one pod. */
export interface Listener {
  readonly address: number;
  readonly protocol: string;
  readonly port: number;
}

/** It allows a connection that meets all the conditions that it has. */
export interface Allowance {
  /** The index of the address set that holds the other end. */
  readonly peers?: number;
  readonly protocol?: string;
  readonly ports?: Range;
  /** The index of the listener set that holds the destination. */
  readonly listeners?: number;
}

/** What one policy allows in one direction. */
export interface Chain {
  readonly policy: string;
  readonly direction: Direction;
  readonly allowances: readonly Allowance[];
}

/** For each direction in which the pod is isolated, it has the indexes of the chains that may allow a connection. */
export interface LocalPod extends Partial<Record<Direction, readonly number[]>> {
  readonly sandbox: Sandbox;
  /** Until a pod is admitted, only its own node can reach it, and it can reach nothing. */
  readonly isAdmitted: boolean;
}

export interface Ruleset {
  /** From a cluster's first policy on, addresses stand for pods, so no pod may send from any but its own. */
  readonly checksSources: boolean;
  /** The address from which the node proves the pods' path. */
  readonly probe: string | undefined;
  readonly pods: readonly LocalPod[];
  readonly chains: readonly Chain[];
  readonly addressSets: readonly (readonly Range[])[];
  readonly listenerSets: readonly (readonly Listener[])[];
}

/** It admits no pod, as is right for a node that has just started. */
export const closed: Ruleset = {
  checksSources: false,
  probe: undefined,
  pods: [],
  chains: [],
  addressSets: [],
  listenerSets: [],
};
