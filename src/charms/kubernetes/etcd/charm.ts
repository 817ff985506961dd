import { isTrue } from "../../../interfaces/encoding.ts";
import {
  active,
  allDone,
  attempt,
  type Certificate,
  defineCharm,
  type Status,
  terminated,
  waiting,
} from "../../../sdk/index.ts";
import { hasStoodDown } from "../../machine/restore.ts";
import { attendToAlarms } from "./alarms.ts";
import { hasData, isSealed, seal } from "./data.ts";
import { type EtcdContext, endpoints, options } from "./definition.ts";
import { changedAddress, inconsistency, lostQuorum, partition, split } from "./diagnosis.ts";
import { assureSafe, changingMembers, found, hasOtherVoters, join, leave, removeDeparted } from "./membership.ts";
import { hasDiverged, lookAtQuorum } from "./quorum.ts";
import { isDamaged, noteIntact, recover } from "./recovery.ts";
import { followRestore } from "./restore/in-place.ts";
import { shareGeneration } from "./restore/start-guard.ts";
import { localUrl, programOf, runEtcd } from "./service.ts";
import { takeSnapshot } from "./snapshots.ts";
import { assureCanStep, finishStep, prepareStep } from "./steps.ts";
import { memberCertificate } from "./user.ts";

/** The leader records the founder once, so that no later unit can start a second, empty cluster. */
function founderOf(context: EtcdContext): string | undefined {
  const { endpoints, unit } = context;
  const { relation } = endpoints.cluster;
  const { founder, founded } = relation.ownApplicationData;
  if (!unit.leader) return founder;
  if (isTrue(relation.ownData.voting) || hasOtherVoters(context)) relation.publishApplication({ founded: "True" });
  // A founder that was removed before it had founded anything leaves nothing to lose.
  else if (!founded && founder !== unit.name && !relation.goal[founder ?? ""])
    relation.publishApplication({ founder: unit.name });
  return founder;
}

async function saveWantedSnapshot({ config, endpoints, host, log }: EtcdContext): Promise<void> {
  const { relation } = endpoints.cluster;
  if (config.snapshot && config.snapshot !== relation.ownData.snapshot)
    log.event(`saved a snapshot as ${await takeSnapshot(host, config.snapshot)}`);
  // With no label the last one is taken back, so that a step that is called off and planned again gets a new snapshot.
  relation.publish({ snapshot: config.snapshot });
}

async function serve(context: EtcdContext, tls: Certificate): Promise<Status> {
  const { config, endpoints, host } = context;
  if (!hasData(host)) return recover(context, tls, "lost");
  const beforeRestart = async (): Promise<void> => assureSafe(context, "restart", await lookAtQuorum(context, tls));
  const unprepared = await attempt(() => prepareStep(context, tls));
  const obstacle = unprepared ?? (await attempt(() => runEtcd(context, tls, true, beforeRestart)));
  if (obstacle && !unprepared && (await isDamaged(context, obstacle, tls)))
    return recover(context, tls, "damaged", obstacle.status.detail);

  const quorum = await lookAtQuorum(context, tls);
  if (hasDiverged(quorum, host.address)) return recover(context, tls, "diverged");
  const own = quorum.probes.find(({ address }) => address === host.address);
  if (own) noteIntact(context);
  const trouble = split(context, quorum);
  if (trouble) return trouble;
  if (obstacle && !own?.serves) {
    // A member that has started with no quorum answers nothing at all.
    const isRunning = obstacle.status.kind === "waiting";
    const cause =
      inconsistency(context, obstacle.status) ??
      lostQuorum(context, quorum) ??
      (isRunning ? await partition(context, tls, quorum) : undefined);
    // Only the words change, so a member that waits for a permit to restart goes on asking for it.
    obstacle.status = cause ?? (own && (await attendToAlarms(context, tls, quorum))) ?? obstacle.status;
    throw obstacle;
  }
  const alarm = await attendToAlarms(context, tls, quorum);
  // A member that serves on its former version is sound, and must not be given a permit out of turn.
  if (unprepared) unprepared.status = { ...unprepared.status, healthy: true };
  if (obstacle) throw obstacle.soonerThan(alarm?.retryIn);

  await shareGeneration(context, tls);
  endpoints.db.reportVersion(config.version);
  endpoints.db.announce(localUrl);
  await saveWantedSnapshot(context);
  const unfinished = await finishStep(context, tls);
  return alarm ?? unfinished ?? active();
}

/** Founds the cluster or joins it, and then serves. */
async function enter(context: EtcdContext, tls: Certificate, founder: string | undefined): Promise<Status> {
  const { endpoints, host, unit } = context;
  const { relation } = endpoints.cluster;
  if (!founder) return waiting("the founding member to be chosen", { on: endpoints.cluster });
  const founds = founder === unit.name && !hasOtherVoters(context);
  const hasFounded = isSealed(context) || isTrue(relation.ownApplicationData.founded);
  if (founds && hasFounded && !hasData(host)) return recover(context, tls, "lost");
  assureCanStep(context);

  const obstacle = await attempt(() =>
    founds ? found(context, tls) : changingMembers(context, "accept this member", () => join(context, tls)),
  );
  if (obstacle) {
    if (await isDamaged(context, obstacle, tls)) return recover(context, tls, "damaged", obstacle.status.detail);
    // A new member exits for as long as it cannot reach the others.
    const isCrashing = obstacle.status.kind === "blocked";
    const cause = isCrashing && (await partition(context, tls, await lookAtQuorum(context, tls)));
    if (cause) return cause;
    throw obstacle;
  }
  relation.publish({ voting: "True" });
  return serve(context, tls);
}

export const etcd = defineCharm({
  name: "etcd",
  options,
  endpoints,

  async reconcile(context) {
    const { endpoints, host, unit } = context;
    // A new member's program is copied while its certificate is signed. Any obstacle to that comes up again later.
    const [tls] = await allDone([memberCertificate(host), !hasData(host) && attempt(() => programOf(context))]);
    await followRestore(context, tls);
    const founder = founderOf(context);
    const voting = isTrue(endpoints.cluster.relation.ownData.voting);
    // Dead members go first, since this unit's own service may be waiting for a turn that only their removal frees.
    const unfinished = await attempt(async () => {
      if (unit.leader) await changingMembers(context, "remove a dead member", () => removeDeparted(context, tls));
    });
    if (voting || hasData(host)) {
      const moved = await changedAddress(context);
      if (moved) return moved;
      await seal(context);
    }
    if (unfinished && !voting) throw unfinished;
    const status = await (voting ? serve(context, tls) : enter(context, tls, founder));
    return status.kind === "active" && unfinished ? unfinished.status : status;
  },

  async remove(context) {
    const { endpoints, host } = context;
    const tls = await memberCertificate(host);
    await followRestore(context, tls);
    if (endpoints.db.inUse) return waiting("the API server to stop", { on: endpoints.db });
    await changingMembers(context, "let this member go", () => leave(context, tls));
    endpoints.cluster.relation.publish({ voting: undefined });
    await host.removeService("etcd");
    return terminated();
  },

  async survey(context) {
    if (!hasStoodDown(context.endpoints.cluster.relation.ownData, context.cluster.generation)) return {};
    const { voters } = await lookAtQuorum(context, await memberCertificate(context.host));
    return { quorum: voters };
  },
});
