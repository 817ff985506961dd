/** Changes to etcd's membership: one at a time, learners first, and the dead before the living. */

import { isTrue } from "../../interfaces/encoding.ts";
import { blocked, byName, type Certificate, type Member, NotReady, type Status, waiting } from "../../sdk/index.ts";
import { Etcd, isAt, peerUrl } from "./client.ts";
import { type EtcdContext, restoreKey } from "./definition.ts";
import { bootstrap, isBootstrapped, localUrl, restoreSnapshot, runEtcd } from "./service.ts";

const votersAmong = (members: readonly Member[]): Member[] => members.filter(({ data }) => isTrue(data.voting));

/** Through the other members, those that are heard from first. */
export function throughOthers({ endpoints, host }: EtcdContext, tls: Certificate, ...own: string[]): Etcd {
  const voters = votersAmong(endpoints.cluster.relation.members).filter(({ life }) => life !== "dead");
  return new Etcd(host, tls, [
    ...own,
    ...voters.sort((a, b) => Number(a.lost) - Number(b.lost)).map(({ address }) => address),
  ]);
}

export async function found(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host } = context;
  if (!isBootstrapped(host)) {
    if (endpoints.cluster.relation.ownApplicationData[restoreKey]) await restoreSnapshot(context);
    await bootstrap(context, [`${host.nodeName}=${peerUrl(host.address)}`], "new");
    // A first member is elected before the API server has got as far as asking, so the two start together.
    endpoints.db.announce(localUrl);
    await context.flush();
  } else endpoints.db.announce(undefined);
  await runEtcd(context, tls, true);
}

export async function join(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host, log, unit } = context;
  const { cluster } = endpoints;
  const { goal, members, departed } = cluster.relation;
  if (!isBootstrapped(host)) {
    const isSettled = (name: string): boolean =>
      members.some((member) => member.name === name && (member.lost || isTrue(member.data.voting)));
    const ahead = Object.keys(goal).find(
      (name) => goal[name] === "alive" && byName(name, unit.name) < 0 && !isSettled(name),
    );
    if (ahead || votersAmong(members).length === 0)
      throw new NotReady(waiting(`${ahead ?? "the first member"} to join`, { on: cluster }));
    if (departed.length > 0 || Object.values(goal).includes("dead"))
      throw new NotReady(waiting("a dead member to be removed", { on: cluster }));
  }
  const etcd = throughOthers(context, tls);
  let listed = await etcd.members();
  if (!listed.some((member) => isAt(member, host.address))) listed = await etcd.addLearner(host.address);
  if (!isBootstrapped(host)) {
    const entries = listed.map(
      (member) => `${isAt(member, host.address) ? host.nodeName : member.name || member.ID}=${member.peerURLs[0]}`,
    );
    await bootstrap(context, entries, "existing");
  }
  await runEtcd(context, tls, false);
  const self = listed.find((member) => isAt(member, host.address));
  if (!self?.isLearner) return;
  await etcd.promote(self);
  log.event("joined etcd as a voting member");
}

/** The leader's part. A new machine may have a dead one's address, but joins only after this. */
export async function removeDeparted(context: EtcdContext, tls: Certificate, voting: boolean): Promise<void> {
  const { endpoints, host, log } = context;
  const { relation } = endpoints.cluster;
  if (relation.departed.length === 0) return;
  if (voting || votersAmong(relation.members).length > 0) {
    const etcd = throughOthers(context, tls, ...(voting ? [host.address] : []));
    const addresses = [host.address, ...relation.members.map(({ address }) => address)];
    for (const member of await etcd.members()) {
      const isDeparted = relation.departed.some(({ nodeName }) => nodeName === member.name);
      if (!isDeparted && addresses.some((address) => isAt(member, address))) continue;
      await etcd.remove(member);
      log.event(`removed the dead etcd member ${member.name || member.peerURLs[0]}`);
    }
  }
  for (const { name } of relation.departed) relation.acknowledge(name);
}

/** Throws unless the others would keep a quorum without this member. */
export async function assureQuorumWithout(
  context: EtcdContext,
  tls: Certificate,
  needed: (voters: number) => number,
): Promise<void> {
  const { endpoints, host } = context;
  const etcd = throughOthers(context, tls, host.address);
  const voters = (await etcd.members()).filter(({ isLearner }) => !isLearner);
  let healthy = 0;
  for (const member of voters.filter((voter) => !isAt(voter, host.address))) {
    if (await etcd.isHealthy((member.peerURLs[0] ?? "").replace(/2380$/, "2379"))) healthy++;
  }
  if (healthy < needed(voters.length)) {
    throw new NotReady(
      waiting("enough other members to be healthy to keep a quorum", { on: endpoints.cluster, retryIn: 2000 }),
    );
  }
}

/** A live member is removed before it is stopped, so that the quorum shrinks with it. */
export async function leave(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host, log } = context;
  const { cluster } = endpoints;
  if (!isBootstrapped(host)) return;
  if (cluster.relation.departed.length > 0) throw new NotReady(waiting("a dead member to be removed", { on: cluster }));
  const etcd = throughOthers(context, tls);
  const self = (await etcd.members()).find((member) => isAt(member, host.address));
  if (!self) return;
  host.permit("leave etcd");
  if (!self.isLearner) await assureQuorumWithout(context, tls, (voters) => Math.floor((voters - 1) / 2) + 1);
  await etcd.remove(self);
  log.event("left etcd");
}

/** For a member that is not healthy: is that because most of the others are gone? */
export function lostQuorum({ cluster, endpoints }: EtcdContext): Status | undefined {
  const voters = votersAmong(endpoints.cluster.relation.members);
  const lost = voters.filter((voter) => voter.lost);
  if (voters.length + 1 - lost.length > (voters.length + 1) / 2) return;
  const names = lost.map(({ nodeName }) => nodeName).join(" and ");
  const hint = `Bring those machines back. If they are gone for good, run \`keelson down ${cluster.name}\` and \`keelson restore\` from a backup.`;
  return blocked(`etcd has lost its quorum, with ${names} away`, { hint, retryIn: 3000 });
}
