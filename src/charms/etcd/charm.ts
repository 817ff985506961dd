import { isTrue } from "../../interfaces/encoding.ts";
import {
  active,
  attempt,
  type Certificate,
  defineCharm,
  NotReady,
  type Status,
  terminated,
  waiting,
} from "../../sdk/index.ts";
import { EtcdError } from "./client.ts";
import { type EtcdContext, endpoints, options } from "./definition.ts";
import { assureQuorumWithout, found, join, leave, lostQuorum, removeDeparted } from "./membership.ts";
import { localUrl, runEtcd, takeSnapshot } from "./service.ts";

/** etcd refuses a change of membership for a few seconds after the last, and while a learner catches up. */
async function changingMembers({ endpoints }: EtcdContext, what: string, step: () => Promise<void>): Promise<void> {
  try {
    await step();
  } catch (error) {
    if (!(error instanceof EtcdError)) throw error;
    throw new NotReady(waiting(`etcd to ${what}`, { on: endpoints.cluster, detail: [error.message], retryIn: 500 }));
  }
}

/** Recorded once, so that no later unit can start a second, empty cluster. */
function founderOf({ endpoints, unit }: EtcdContext): string | undefined {
  const { relation } = endpoints.cluster;
  const { founder, founded } = relation.ownApplicationData;
  if (!unit.leader) return founder;
  const anyVoter = [relation.ownData, ...relation.members.map(({ data }) => data)].some((data) => isTrue(data.voting));
  if (anyVoter) relation.publishApplication({ founded: "True" });
  // A founder that was removed before it had founded anything leaves nothing to lose.
  else if (!founded && founder !== unit.name && !relation.goal[founder ?? ""])
    relation.publishApplication({ founder: unit.name });
  return founder;
}

async function serve(context: EtcdContext, tls: Certificate): Promise<Status> {
  const { endpoints, host, log } = context;
  // With one or two members any restart interrupts, so there is nothing to wait for.
  const spare = (voters: number): number => (voters < 3 ? 0 : Math.floor(voters / 2) + 1);
  const beforeRestart = (): Promise<void> =>
    changingMembers(context, "list its members", () => assureQuorumWithout(context, tls, spare));
  const obstacle = await attempt(() => runEtcd(context, tls, true, beforeRestart));
  if (obstacle) {
    const lost = lostQuorum(context);
    if (lost) return lost;
    throw obstacle;
  }
  endpoints.db.announce(localUrl);
  const label = endpoints.db.snapshotWanted;
  if (label && label !== endpoints.db.lastSnapshot) {
    log.event(`saved a snapshot as ${await takeSnapshot(host, label)}`);
    endpoints.db.snapshotTaken(label);
  }
  return active();
}

export const etcd = defineCharm({
  name: "etcd",
  options,
  endpoints,

  async reconcile(context) {
    const { endpoints, host, unit } = context;
    const { relation } = endpoints.cluster;
    const tls = await host.certificate("member");
    const founder = founderOf(context);
    const voting = isTrue(relation.ownData.voting);
    const cleanUp = async (): Promise<void> => {
      if (unit.leader)
        await changingMembers(context, "remove a dead member", () => removeDeparted(context, tls, voting));
    };
    if (!voting) {
      await cleanUp();
      if (!founder) return waiting("the founding member to be chosen", { on: endpoints.cluster });
      if (founder === unit.name) await found(context, tls);
      else await changingMembers(context, "accept this member", () => join(context, tls));
      relation.publish({ voting: "True" });
      return serve(context, tls);
    }
    // Before its own service, which may be waiting for a turn that only this can free.
    const unfinished = await attempt(cleanUp);
    const status = await serve(context, tls);
    return status.kind === "active" && unfinished ? unfinished.status : status;
  },

  async remove(context) {
    const { endpoints, host } = context;
    if (endpoints.db.inUse) return waiting("the API server to stop", { on: endpoints.db });
    const tls = await host.certificate("member");
    await changingMembers(context, "let this member go", () => leave(context, tls));
    endpoints.cluster.relation.publish({ voting: undefined });
    await host.removeService("etcd");
    return terminated();
  },
});
