/** What etcd is like now, from what each member says of itself. No single member's word is enough. */
import { isTrue } from "../../../interfaces/encoding.ts";
import type { Certificate, QuorumMember } from "../../../sdk/index.ts";
import { hasStoodDown } from "../../machine/restore.ts";
import { Etcd, type EtcdMember, isAt, type Probe } from "./client.ts";
import type { EtcdContext } from "./definition.ts";

/** A machine on which a member may run. */
export interface Membership {
  readonly node: string;
  readonly address: string;
  /** Its unit says that it votes, with its data intact, and is not leaving. */
  readonly isSettled: boolean;
}

export interface Quorum {
  readonly probes: readonly Probe[];
  /** The member list that most members agree on, learners included. */
  readonly listed: readonly EtcdMember[];
  /** The voters on that list, and the settled units that are missing from it. */
  readonly voters: readonly QuorumMember[];
  /** The addresses of the voters that serve that cluster. There are none unless they are a majority. */
  readonly serving: readonly string[];
}

const lists = (one: Probe, other: Probe): boolean => one.members.some(({ ID }) => ID === other.memberId);

/**
 * Ids alone cannot tell: etcd derives them from a founder's address and token, so a member that founded a second
 * cluster has the same ones as before. Its list gives it away.
 */
const areTogether = (a: Probe, b: Probe): boolean => a.clusterId === b.clusterId && lists(a, b) && lists(b, a);

const groupOf = (probe: Probe, probes: readonly Probe[]): Probe[] =>
  probes.filter((other) => areTogether(probe, other));

const holds = (members: readonly EtcdMember[], { node, address }: Membership): boolean =>
  members.some((member) => member.name === node || isAt(member, address));

export function quorumOf(memberships: readonly Membership[], probes: readonly Probe[]): Quorum {
  const [best] = probes.toSorted(
    (a, b) =>
      Number(b.serves) - Number(a.serves) ||
      groupOf(b, probes).length - groupOf(a, probes).length ||
      b.members.length - a.members.length,
  );
  const listed = best?.members ?? [];
  const healthy = best ? groupOf(best, probes).filter(({ serves }) => serves) : [];
  const known = listed
    .filter(({ isLearner }) => !isLearner)
    .map((member) => ({
      node: member.name || (memberships.find(({ address }) => isAt(member, address))?.node ?? member.ID),
      healthy: healthy.some(({ memberId }) => memberId === member.ID),
    }));
  const unlisted = memberships.filter((membership) => membership.isSettled && !holds(listed, membership));
  const voters = [...known, ...unlisted.map(({ node }) => ({ node, healthy: false }))];
  const serving = healthy.length > voters.length / 2 ? healthy.map(({ address }) => address) : [];
  return { probes, listed, voters, serving };
}

/** Whether the member at this address belongs to another cluster than that of the majority. */
export function hasDiverged({ probes, serving }: Quorum, address: string): boolean {
  const own = probes.find((probe) => probe.address === address);
  const majority = probes.filter((probe) => serving.includes(probe.address));
  return own !== undefined && majority.length > 0 && !majority.some((other) => areTogether(own, other));
}

/** The nodes that this member does not know of, when they are too many for it to be taken for the real cluster. */
export function strangersTo(own: Probe, memberships: readonly Membership[]): string[] {
  const settled = memberships.filter(({ isSettled }) => isSettled);
  const strangers = settled.filter((membership) => !holds(own.members, membership));
  return strangers.length >= settled.length / 2 ? strangers.map(({ node }) => node) : [];
}

/** Members that a restore has left behind do not count, or a quorum of theirs would pass for the real cluster. */
export function membershipsOf({ cluster, endpoints, host, unit }: EtcdContext): Membership[] {
  const { members, ownData } = endpoints.cluster.relation;
  const own = { nodeName: host.nodeName, address: host.address, life: unit.dying ? "dying" : "alive", data: ownData };
  const others = members.filter(({ life, data }) => life !== "dead" && hasStoodDown(data, cluster.generation));
  return [own, ...others].map(({ nodeName, address, life, data }) => ({
    node: nodeName,
    address,
    isSettled: life === "alive" && isTrue(data.voting) && !data.damage,
  }));
}

/** Asks all members at once, so it takes under five seconds however many of them are cut off. */
export async function lookAtQuorum(context: EtcdContext, tls: Certificate): Promise<Quorum> {
  const memberships = membershipsOf(context);
  const probes = await Promise.all(memberships.map(({ address }) => Etcd.probe(context.host, tls, address)));
  return quorumOf(
    memberships,
    probes.filter((probe) => probe !== undefined),
  );
}
