/**
 * The one answer to "is this safe?". Removal, repair, restart, upgrade and rotation all ask `assess`: the controller
 * when it plans or grants a permit, and the charms again just before they touch a member of the quorum.
 */
import { plural } from "../basics/names.ts";

/** A voting member of etcd, or a manager of a swarm. */
export interface QuorumMember {
  readonly node: string;
  /** The member serves requests now. An agent that is connected, or a process that runs, does not make it so. */
  readonly healthy: boolean;
}

/**
 * A `claim` is Kubernetes' and a `volume` is Docker's. A `pod` is a pod or container that nothing would make again, and
 * `scratch` is one whose `emptyDir` data or anonymous volume would not follow it to another node. A `store` is a machine
 * charm's.
 */
export const holdingKinds = ["claim", "volume", "pod", "scratch", "store"] as const;

/** A holding is something of a user's that exists on one node alone. */
export interface Holding {
  readonly kind: (typeof holdingKinds)[number];
  /** In Kubernetes the name is `namespace/name`. */
  readonly name: string;
  /** It is empty for a claim whose data is on no one node. */
  readonly node: string;
  /** This names the user's application that it belongs to, if it is a charm's. */
  readonly application?: string;
}

/** One report or survey names at most this many, so that it fits in a message. */
export const mostHoldings = 10_000;

/** A survey is what a unit sees at the moment that it is asked. A part that it leaves out is one that it does not know. */
export interface Survey {
  readonly quorum?: readonly QuorumMember[];
  /** This tells, for each node, whether the engine says that it is up. */
  readonly nodes?: Readonly<Record<string, boolean>>;
  readonly holdings?: readonly Holding[];
}

/**
 * - `restart` stops a service for a moment, and `drain` also moves the node's workloads away.
 * - `leave` takes a member out of the quorum while it still runs, and then destroys its machine.
 * - `discard` destroys the machine first, so the others must be able to remove its member by themselves.
 * - `repair` is a `discard` that no user has looked at.
 */
export type Step = "restart" | "drain" | "leave" | "discard" | "repair";

/** A step for one node, with what is known around it. What is left out puts nothing in the way, except for a repair. */
export interface Situation {
  readonly step: Step;
  readonly node: string;
  readonly quorum?: readonly QuorumMember[];
  /** This says how many machines of its group may be unavailable at once, and how many others already are. */
  readonly group?: { readonly limit: number; readonly unavailable: number };
  readonly holdings?: readonly Holding[];
  /** The engine says that the node is up. */
  readonly isUp?: boolean;
  /** The cluster file lets a repair destroy volumes. */
  readonly mayLoseData?: boolean;
}

export interface Verdict {
  /** This clause says why the step must not be taken now. Without it the step is safe, but for what it loses. */
  readonly obstacle?: string;
  /** The step destroys these, so a user must have confirmed them. */
  readonly loses: readonly Holding[];
}

/** Data on the machine's disk outlasts a drain and goes only with the machine. */
export const isOnDisk = ({ kind }: Holding): boolean => kind === "claim" || kind === "volume" || kind === "store";

const majorityOf = (members: number): number => Math.floor(members / 2) + 1;

/** Returns how many of the other members must be healthy. */
function othersNeeded(step: Step, self: QuorumMember, members: number): number {
  if (step === "discard" || step === "repair") return majorityOf(members);
  // The members must agree to the removal, and those that stay must then have a majority of their own.
  if (step === "leave") return Math.max(majorityOf(members) - Number(self.healthy), majorityOf(members - 1));
  // Restarting a member that serves nothing takes nothing away. With one or two, no moment is better than another.
  return self.healthy && members >= 3 ? majorityOf(members) : 0;
}

function quorumObstacle({ step, node, quorum = [] }: Situation): string | undefined {
  const self = quorum.find((member) => member.node === node);
  if (!self) return;
  const others = quorum.filter((member) => member !== self);
  const healthy = others.filter((member) => member.healthy).length;
  if (healthy >= othersNeeded(step, self, quorum.length)) return;
  if (others.length === 0) return `${node} is the control plane's only member, so without it there is no quorum`;
  const unhealthy = others.filter((member) => !member.healthy).map((member) => member.node);
  const cause = unhealthy.length > 0 ? ` (not healthy: ${unhealthy.join(", ")})` : "";
  return `without ${node}, only ${healthy} of the control plane's ${quorum.length} members would be healthy, which is no quorum${cause}`;
}

function groupObstacle({ group }: Situation): string | undefined {
  if (!group || group.unavailable < group.limit) return;
  if (group.unavailable === 0) return "its group is too small to tell a dead machine from a wider fault";
  return `its group is already without ${plural(group.unavailable, "other machine")}`;
}

/** A silent agent says nothing about its machine, so a repair needs the engine's word as well. */
function repairObstacle({ step, isUp, mayLoseData }: Situation, loses: readonly Holding[]): string | undefined {
  if (step !== "repair") return;
  if (isUp === undefined) return "the control plane cannot say whether its node is down";
  if (isUp) return "its node is up";
  const names = loses.filter(isOnDisk).map(({ name }) => name);
  if (names.length === 0 || mayLoseData) return;
  const more = names.length > 3 ? ` and ${names.length - 3} more` : "";
  return `it holds the data of ${names.slice(0, 3).join(", ")}${more}`;
}

function lossesOf({ step, node, holdings = [] }: Situation): Holding[] {
  if (step === "restart") return [];
  const held = holdings.filter((holding) => holding.node === node);
  return step === "drain" ? held.filter((holding) => !isOnDisk(holding)) : held;
}

export function assess(situation: Situation): Verdict {
  const loses = lossesOf(situation);
  const obstacle = repairObstacle(situation, loses) ?? quorumObstacle(situation) ?? groupObstacle(situation);
  return { obstacle, loses };
}
