/** Changes to etcd's membership: one at a time, learners first, and the dead before the living. */

import { isTrue } from "../../../interfaces/encoding.ts";
import { allDone, assess, byName, type Certificate, NotReady, waiting } from "../../../sdk/index.ts";
import { Etcd, EtcdError, isAt } from "./client.ts";
import { bootstrap, hasData, ownEntry, seal, setAside } from "./data.ts";
import { type EtcdContext, restoreKey } from "./definition.ts";
import { lookAtQuorum, type Quorum } from "./quorum.ts";
import { loadSeed } from "./seed/load.ts";
import { localUrl, programOf, runEtcd } from "./service.ts";
import { restoreSnapshot } from "./snapshots.ts";
import { awaitOthersPrepared } from "./steps.ts";

/** etcd refuses a change of membership for a few seconds after the last, and while a learner catches up. */
export async function changingMembers(context: EtcdContext, what: string, step: () => Promise<void>): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    const on = context.endpoints.cluster;
    throw new NotReady(waiting(`etcd to ${what}`, { on, detail: [error.message], retryIn: 500 }));
  }
}

export const hasOtherVoters = ({ endpoints }: EtcdContext): boolean =>
  endpoints.cluster.relation.members.some(({ data }) => isTrue(data.voting));

/** A member with no quorum behind it may have a stale list, so changes go only through members that serve. */
function through({ host }: EtcdContext, tls: Certificate, addresses: readonly string[]): Etcd {
  if (addresses.length === 0) throw new EtcdError("no majority of its members is healthy");
  return new Etcd(host, tls, addresses);
}

const throughOthers = (context: EtcdContext, tls: Certificate, { serving }: Quorum): Etcd =>
  through(
    context,
    tls,
    serving.filter((address) => address !== context.host.address),
  );

/** Throws unless the others would keep a quorum. */
export function assureSafe({ endpoints, host }: EtcdContext, step: "restart" | "leave", { voters }: Quorum): void {
  const { obstacle } = assess({ step, node: host.nodeName, quorum: voters });
  if (!obstacle) return;
  const options = { on: endpoints.cluster, detail: [obstacle], retryIn: 2000 };
  throw new NotReady(waiting("enough other members to be healthy to keep a quorum", options));
}

/** Has the others remove this machine's member, if they list one. */
export async function withdraw(context: EtcdContext, tls: Certificate, quorum: Quorum): Promise<void> {
  const etcd = throughOthers(context, tls, quorum);
  const self = quorum.listed.find((member) => isAt(member, context.host.address));
  if (!self) return;
  assureSafe(context, "leave", quorum);
  await etcd.remove(self);
}

export async function found(context: EtcdContext, tls: Certificate): Promise<void> {
  const { config, endpoints, host } = context;
  const isRestored = !hasData(host) && !!endpoints.cluster.relation.ownApplicationData[restoreKey];
  if (isRestored) {
    await restoreSnapshot(context);
    await seal(context);
  }
  const isEmpty = !hasData(host) && !isRestored && (await bootstrap(context, [ownEntry(host)], "new"));
  if (isEmpty) endpoints.db.reportBeganEmpty();
  // An API server that finds nobody listening waits a second before it tries again.
  await programOf(context);
  // A first member is elected before the API server has got as far as asking, so the two start together.
  endpoints.db.reportVersion(config.version);
  endpoints.db.announce(isRestored || isEmpty ? localUrl : undefined);
  await allDone([context.flush(), runEtcd(context, tls, true)]);
  await seal(context);
  if (isEmpty) await loadSeed(host, tls);
}

function awaitTurnToJoin({ endpoints: { cluster }, unit }: EtcdContext): void {
  const { goal, members } = cluster.relation;
  const isSettled = (name: string): boolean =>
    members.some((member) => member.name === name && (member.lost || isTrue(member.data.voting)));
  const ahead = Object.keys(goal).find(
    (name) => goal[name] === "alive" && byName(name, unit.name) < 0 && !isSettled(name),
  );
  if (ahead) throw new NotReady(waiting(`${ahead} to join`, { on: cluster }));
}

export async function join(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host, log } = context;
  const { cluster } = endpoints;
  const { goal, departed } = cluster.relation;
  if (!hasOtherVoters(context)) throw new NotReady(waiting("the first member to join", { on: cluster }));
  if (!hasData(host) && (departed.length > 0 || Object.values(goal).includes("dead")))
    throw new NotReady(waiting("a dead member to be removed", { on: cluster }));
  // A member that has been promoted is part of the quorum that it is about to ask for, so it must run first.
  if (hasData(host)) await runEtcd(context, tls, false);

  const quorum = await lookAtQuorum(context, tls);
  const etcd = throughOthers(context, tls, quorum);
  let { listed } = quorum;
  const known = listed.find((member) => isAt(member, host.address));
  // An identity that has been used is never taken up again without its data, nor is data under a new identity.
  if (!known || (known.name && !hasData(host))) {
    awaitTurnToJoin(context);
    // It joins on the wanted version, which must be able to read the log that the others send it.
    awaitOthersPrepared(context);
    await withdraw(context, tls, quorum);
    await host.removeService("etcd");
    await setAside(context, "lost");
    listed = await etcd.addLearner(host.address);
  }
  if (!hasData(host)) {
    const entries = listed.map((member) =>
      isAt(member, host.address) ? ownEntry(host) : `${member.name || member.ID}=${member.peerURLs[0]}`,
    );
    await bootstrap(context, entries, "existing");
    await runEtcd(context, tls, false);
  }
  if (!hasData(host)) throw new EtcdError("this member has yet to hear from the others");
  await seal(context);
  const self = listed.find((member) => isAt(member, host.address));
  if (!self?.isLearner) return;
  await etcd.promote(self);
  log.event("joined etcd as a voting member");
}

/** The leader removes the members whose units have gone. A new machine may reuse an address, so it joins afterwards. */
export async function removeDeparted(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host, log } = context;
  const { relation } = endpoints.cluster;
  if (relation.departed.length === 0) return;
  if (isTrue(relation.ownData.voting) || hasOtherVoters(context)) {
    const { listed, serving } = await lookAtQuorum(context, tls);
    const etcd = through(context, tls, serving);
    const present = [host, ...relation.members];
    for (const member of listed) {
      const isDeparted = relation.departed.some(({ nodeName }) => nodeName === member.name);
      const isPresent = present.some(({ address, nodeName }) => isAt(member, address) || nodeName === member.name);
      if (isPresent && !isDeparted) continue;
      await etcd.remove(member);
      log.event(`removed the dead etcd member ${member.name || member.peerURLs[0]}`);
    }
  }
  for (const { name } of relation.departed) relation.acknowledge(name);
}

/** A live member is removed before it is stopped, so that the quorum shrinks with it. */
export async function leave(context: EtcdContext, tls: Certificate): Promise<void> {
  const { endpoints, host, log } = context;
  const { cluster } = endpoints;
  // A member that never started is at most a learner, which the leader removes once this unit has gone.
  if (!isTrue(cluster.relation.ownData.voting) && !hasData(host)) return;
  if (cluster.relation.departed.length > 0) throw new NotReady(waiting("a dead member to be removed", { on: cluster }));
  const quorum = await lookAtQuorum(context, tls);
  const isListed = quorum.listed.some((member) => isAt(member, host.address));
  if (isListed) host.permit("leave etcd");
  await withdraw(context, tls, quorum);
  if (isListed) log.event("left etcd");
}
