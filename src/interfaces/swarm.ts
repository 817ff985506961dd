/**
 * `swarm`: the managers provide it and each worker requires it, and the managers also speak it among themselves.
 * A node publishes `node-id` once it has joined, and `drain` when it wants to be emptied. The managers' leader
 * addresses to each node its `join-token` and `managers` until it has joined, and from then on its `state`.
 * A node that can no longer be the one with its id says why under `unfit`. The leader then removes that node, and keeps
 * its labels under `former` until the unit has joined afresh. Once the swarm has been restored in place, the leader also
 * publishes the digest of its `authority`.
 */
import type { Config, EndpointDefinition, Member, Relation } from "../sdk/index.ts";
import { type DrainAnswer, type DrainChannel, decodeDrainAnswer } from "./drain.ts";
import { decodeJson } from "./encoding.ts";
import { peers } from "./peers.ts";

/** A manager is `unfit` for this reason from a restore in place until it has joined afresh. */
export const replacedByRestore = "the swarm has been restored since it joined";

export interface Invitation {
  readonly token: string;
  /** As `address:port`. */
  readonly managers: readonly string[];
}

/** What a removed node hands on to the one that takes its place. */
export interface FormerNode {
  readonly ID: string;
  readonly Labels: Readonly<Record<string, string>>;
  readonly Availability: "active" | "pause" | "drain";
}

/** What one node says to the managers' leader, and hears from it. */
export class SwarmMembership implements DrainChannel {
  constructor(
    readonly relation: Relation,
    readonly name: string,
  ) {}

  get invitation(): Invitation | undefined {
    const { "join-token": token, managers } = this.relation.received;
    return token && managers ? { token, managers: managers.split(" ") } : undefined;
  }

  get nodeId(): string | undefined {
    return this.relation.ownData["node-id"];
  }

  announce(nodeId: string | undefined): void {
    this.relation.publish({ "node-id": nodeId });
  }

  get authority(): string | undefined {
    return this.relation.applicationData.authority;
  }

  get unfit(): string | undefined {
    return this.relation.ownData.unfit;
  }

  declareUnfit(reason: string | undefined): void {
    this.relation.publish({ unfit: reason });
  }

  /** Docker's word for the node's state, such as `ready`. The leader sends it once it has labelled the node. */
  stateOf(nodeId: string): string | undefined {
    const [id, state] = this.relation.received.state?.split(" ") ?? [];
    return id === nodeId ? state : undefined;
  }

  requestDrain(purpose: string | undefined): void {
    this.relation.publish({ drain: purpose });
  }

  drainAnswer(): DrainAnswer | undefined {
    return decodeDrainAnswer(this.relation.received.drain);
  }
}

/** A node, as the leader sees it. */
export class SwarmMember {
  readonly nodeId: string | undefined;
  readonly drainRequest: string | undefined;
  readonly unfit: string | undefined;

  constructor(
    private readonly relation: Relation,
    readonly unit: Member,
    /** Its application's `labels`, `cloud` and `max-unavailable`, from the stored config. */
    readonly config: Config = relation.config,
  ) {
    this.nodeId = unit.data["node-id"];
    this.drainRequest = unit.data.drain;
    this.unfit = unit.data.unfit;
  }

  get application(): string {
    return this.relation.application;
  }

  get isInvited(): boolean {
    return "join-token" in this.relation.sentTo(this.unit.name);
  }

  invite(invitation: Invitation | undefined): void {
    this.relation.address(this.unit.name, {
      "join-token": invitation?.token,
      managers: invitation?.managers.join(" "),
    });
  }

  get former(): FormerNode | undefined {
    return decodeJson(this.relation.sentTo(this.unit.name).former) as FormerNode | undefined;
  }

  keepFormer(node: FormerNode | undefined): void {
    this.relation.address(this.unit.name, { former: node && JSON.stringify(node) });
  }

  tellState(state: string | undefined): void {
    this.relation.address(this.unit.name, { state: state && `${this.nodeId} ${state}` });
  }

  drainAnswer(): DrainAnswer | undefined {
    return decodeDrainAnswer(this.relation.sentTo(this.unit.name).drain);
  }

  answerDrain(answer: DrainAnswer | undefined): void {
    this.relation.address(this.unit.name, { drain: answer && JSON.stringify(answer) });
  }
}

const provider: EndpointDefinition<{ readonly name: string; readonly relations: readonly Relation[] }> = {
  interface: "swarm",
  role: "provider",
  cleansUp: true,
  bind: ({ name, relations }) => ({ name, relations }),
};

const requirer: EndpointDefinition<SwarmMembership> = {
  interface: "swarm",
  role: "requirer",
  shares: ["labels", "cloud", "max-unavailable"],
  bind({ name, relations: [relation] }) {
    if (!relation) throw new Error(`the relation "${name}" is missing`);
    return new SwarmMembership(relation, name);
  },
};

export const swarmInterface = {
  provider,
  requirer,
  peer: peers("swarm-managers", (relation, name) => new SwarmMembership(relation, name)),
};
