/** Why a member does not serve, in words, with what to do about it. */
import { isTrue } from "../../../interfaces/encoding.ts";
import { blocked, type Certificate, type Status, waiting } from "../../../sdk/index.ts";
import { peerUrl } from "./client.ts";
import { type Damage, etcdDirectory, joinedAddress, memberDirectory } from "./data.ts";
import type { EtcdContext } from "./definition.ts";
import { hasOtherVoters } from "./membership.ts";
import { membershipsOf, type Quorum, strangersTo } from "./quorum.ts";
import { giveUpCorruptData, rebuild, restoreFromHere, restoreNewest } from "./remedies.ts";
import { newestSnapshot } from "./snapshots.ts";

const retryIn = 3000;
const inWords = (names: readonly string[]): string => new Intl.ListFormat("en-GB").format(names);

export const describeDamage = ({ host }: EtcdContext, damage: Damage): string =>
  ({
    lost: `etcd's data on ${host.nodeName} is gone`,
    damaged: `etcd's data on ${host.nodeName} is damaged`,
    diverged: `etcd on ${host.nodeName} has become a cluster of its own`,
  })[damage];

/** The status of a member that cannot get its data back from the others. */
export function noOtherCopy(context: EtcdContext, damage: Damage, detail?: readonly string[]): Status {
  const snapshot = newestSnapshot(context.host);
  const remedy = snapshot
    ? `This machine's newest snapshot is ${snapshot}. To go back to it, ${restoreFromHere(context, snapshot)}. The controller may have a later one.`
    : `To go back to the newest snapshot, ${restoreNewest(context)}.`;
  const hint = `${remedy} If you can put ${memberDirectory} back as it was, etcd starts again by itself.`;
  return blocked(`${describeDamage(context, damage)}, and no other member has a copy`, { hint, detail, retryIn });
}

/** Gives a status if most members are away or without data, which no wait will mend. `damage` is this member's own. */
export function lostQuorum(context: EtcdContext, { probes }: Quorum, damage?: Damage): Status | undefined {
  const { endpoints, host } = context;
  const others = endpoints.cluster.relation.members.filter(({ data }) => isTrue(data.voting));
  const silent = others.filter(({ address }) => !probes.some((probe) => probe.address === address));
  const away = silent.filter(({ lost, data }) => lost && !data.damage).map(({ nodeName }) => nodeName);
  const emptied = silent.filter(({ data }) => data.damage).map(({ nodeName }) => nodeName);
  if (damage) emptied.push(host.nodeName);
  const voters = others.length + 1;
  if (voters - away.length - emptied.length > voters / 2) return;
  if (damage && emptied.length === voters) return noOtherCopy(context, damage);

  const causes = [];
  if (away.length > 0) causes.push(`${inWords(away)} away`);
  if (emptied.length > 0) causes.push(`the data of ${inWords(emptied.sort())} gone`);
  const remedy = damage
    ? `do what a member that has its data says, or ${restoreNewest(context)}`
    : restoreFromHere(context);
  const hint =
    voters - emptied.length > voters / 2
      ? `Bring those machines back. If they are gone for good, ${remedy}.`
      : `To go on from a copy that is left, which may lack the last writes, ${remedy}.`;
  return blocked(`etcd has lost its quorum, with ${causes.join(" and ")}`, { hint, retryIn });
}

/** Gives a status if this member cannot reach the others on the port on which they replicate. */
export async function partition(context: EtcdContext, tls: Certificate, quorum: Quorum): Promise<Status | undefined> {
  const { endpoints, host } = context;
  const others = endpoints.cluster.relation.members.filter(({ life, data }) => life !== "dead" && isTrue(data.voting));
  const answers = await Promise.all(
    others.map(({ address }) => host.request({ url: `${peerUrl(address)}/version`, tls, timeout: 2000 })),
  );
  const unreachable = others.filter((_, index) => answers[index]?.status === 0).map(({ nodeName }) => nodeName);
  const hint =
    "The control planes must reach each other on TCP ports 2379 and 2380. Look at their firewalls and routes.";
  if (unreachable.length > 0 && unreachable.length >= (others.length + 1) / 2)
    return waiting(`a quorum: ${host.nodeName} gets no answer from ${inWords(unreachable)} on port 2380`, {
      hint,
      retryIn: 1000,
    });
  const isLeftOut = quorum.probes.some(({ address, serves }) => address === host.address && !serves);
  if (isLeftOut && quorum.serving.length > 0)
    return waiting(`a quorum: the other members have one, and ${host.nodeName} does not hear from their leader`, {
      hint,
      retryIn: 1000,
    });
}

/**
 * Gives a status if this member serves a cluster that half of the others are not in, and no majority says which
 * is right.
 */
export function split(context: EtcdContext, { probes }: Quorum): Status | undefined {
  const { cluster, host } = context;
  const own = probes.find(({ address, serves }) => address === host.address && serves);
  const strangers = own ? strangersTo(own, membershipsOf(context)) : [];
  if (strangers.length === 0) return;
  const giveUp = `keelson exec ${cluster.name} ${context.unit.machine} -- mv ${memberDirectory} ${etcdDirectory}/diverged`;
  const hint = `This member follows the others once most of them are healthy. To make it follow now, run \`${giveUp}\`.`;
  return blocked(`etcd has split: ${host.nodeName} is in a cluster without ${inWords(strangers)}`, { hint, retryIn });
}

/**
 * Gives a status if etcd exits because its data differs from another member's. A sound member does that too when the
 * other is the corrupt one, so neither's data is given up unasked. `failure` is what starting the service threw.
 */
export function inconsistency({ host }: EtcdContext, failure: Status): Status | undefined {
  if (!failure.detail?.some((line) => line.includes("found data inconsistency with peers"))) return;
  const compare = "`etcdctl endpoint hashkv --cluster --rev=N` on another control plane, with a recent revision for N";
  const hint = `Compare the other members with ${compare}. If they agree, run \`${giveUpCorruptData}\` on ${host.nodeName}, which then joins afresh.`;
  const message = `etcd does not start on ${host.nodeName}, since its data differs from another member's`;
  return blocked(message, { hint, detail: failure.detail, retryIn });
}

/** Gives a status if the machine has lost the address that it joined with, by which the other members know it. */
export async function changedAddress(context: EtcdContext): Promise<Status | undefined> {
  const { cluster, host } = context;
  const joined = joinedAddress(host) ?? host.address;
  if (joined === host.address) {
    const { stdout } = await host.run(["ip", "-json", "-4", "address", "show"], { reusable: true });
    const links = JSON.parse(stdout) as { addr_info?: { local?: string }[] }[];
    if (links.some(({ addr_info }) => addr_info?.some(({ local }) => local === joined))) return;
  }
  const otherwise = hasOtherVoters(context)
    ? `run \`keelson remove-machine ${cluster.name} ${context.unit.machine} --force --replace\``
    : `while etcd still runs, ${rebuild(context)}`;
  const hint = `Give the machine ${joined} back, and all goes on by itself. Otherwise, ${otherwise}.`;
  return blocked(`${host.nodeName} no longer has the address ${joined}, by which etcd knows it`, { hint, retryIn });
}
