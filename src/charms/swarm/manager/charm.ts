import { isReachable, type Membership } from "../../../clients/docker/objects.ts";
import { replacedByRestore } from "../../../interfaces/swarm.ts";
import { attempt, defineCharm, NotReady, type Status, terminated, waiting } from "../../../sdk/index.ts";
import { vacate } from "../../machine/disruption.ts";
import { isJustRestored, tendedKey } from "../../machine/restore.ts";
import {
  announce,
  askDocker,
  join,
  leave,
  makeWayForDocker,
  membershipOf,
  nodeStatus,
  ownDocker,
  patiently,
  startAfresh,
  wasRemoved,
} from "../node/node.ts";
import { type Fault, faultOf } from "../node/state.ts";
import { apiService, serveApi, withdrawApi } from "./api-proxy.ts";
import { endpoints, type ManagerContext, options, restoreKey } from "./definition.ts";
import { followRestore } from "./in-place.ts";
import { lead } from "./leader.ts";
import { lostQuorum, statusOfUnfit, withCutOffHint } from "./losses.ts";
import { found, mayFound, stepDown } from "./membership.ts";
import { checkRestart, reachSwarm, recordedSwarm, recordSwarm, surveySwarm, throughOthers } from "./quorum.ts";
import { restore, retireOldManager } from "./restore.ts";
import { guardStart } from "./start-guard.ts";

/**
 * Does the leader's work, through its own daemon if that is in the quorum, and else through another's. It returns what
 * is unfinished and does not throw it, because others may be waiting for the rest of this unit's pass.
 */
function takeLead(context: ManagerContext, own: Membership | undefined): Promise<NotReady | undefined> {
  return attempt(async () => {
    if (!context.unit.leader) return;
    const apis = [...(own?.ControlAvailable ? [ownDocker(context)] : []), ...(await throughOthers(context))];
    // Trouble with the unit's own daemon is a root cause, so it is not reported as a wait for the peers.
    await patiently("the swarm to answer", own?.ControlAvailable ? undefined : context.endpoints.peers, async () => {
      const reached = await reachSwarm(context, apis);
      if (!reached) return;
      await reached.api.watch({ type: ["node"] });
      recordSwarm(context, reached);
      await lead(context, reached);
      if (isJustRestored(context.cluster))
        context.endpoints.peers.relation.publishApplication({ [tendedKey]: `${context.cluster.generation}` });
    });
  });
}

/** Tells the leader whether this machine can still be the node that it was. A silent daemon changes no verdict. */
async function examine(context: ManagerContext, own: Membership | undefined): Promise<Fault | undefined> {
  const { peers } = context.endpoints;
  if (peers.unfit === replacedByRestore) return { kind: "lost", reason: replacedByRestore };
  const fault = peers.nodeId ? await faultOf(context.host, own, recordedSwarm(context)) : undefined;
  if (own || fault) peers.declareUnfit(fault?.reason);
  return fault;
}

/** A drain may take long, and the API is served meanwhile, so it must hear of what has been revoked. */
async function keepApiCurrent(context: ManagerContext): Promise<void> {
  if (context.endpoints.peers.relation.ownData.api) await attempt(() => serveApi(context));
}

async function enterSwarm(context: ManagerContext, own: Membership): Promise<string> {
  const { peers } = context.endpoints;
  if (own.LocalNodeState !== "inactive" || peers.nodeId) return announce(context, peers, own);
  if (mayFound(context)) await (peers.relation.ownApplicationData[restoreKey] ? restore : found)(context);
  else await join(context, peers);
  return announce(context, peers, await membershipOf(context));
}

/** Makes a sound node a manager that serves the API, and returns the node's id. */
async function serve(context: ManagerContext, own: Membership): Promise<string> {
  const nodeId = await enterSwarm(context, own);
  await context.flush();
  const [api] = await Promise.all([serveApi(context), guardStart(context)]);
  context.endpoints.peers.relation.publish({ api });
  const reached = await patiently("the swarm to answer", undefined, () => reachSwarm(context, [ownDocker(context)]));
  const self = reached?.nodes.find(({ ID }) => ID === nodeId);
  if (!self || !isReachable(self)) throw new NotReady(waiting("its seat among the managers", { retryIn: 300 }));
  return nodeId;
}

async function standAside(context: ManagerContext, own: Membership | undefined, fault: Fault): Promise<Status> {
  // A daemon that still has the swarm in memory is the only way to what is in it.
  if (own?.ControlAvailable && fault.kind !== "foreign") await serveApi(context);
  else await withdrawApi(context);
  return statusOfUnfit(context, fault);
}

export const swarmManager = defineCharm({
  name: "swarm-manager",
  options,
  endpoints,

  async reconcile(context) {
    const { peers } = context.endpoints;
    await followRestore(context);
    mayFound(context);
    const { own, silence } = await askDocker(context);
    const isOut = wasRemoved(peers, own);
    const fault = isOut ? undefined : await examine(context, own);
    const takingOver = await attempt(() => retireOldManager(context));
    const leading = await takeLead(context, own);
    if (isOut) {
      await withdrawApi(context);
      return startAfresh(context, peers, own);
    }
    if (fault) throw new NotReady(await standAside(context, own, fault)).soonerThan(leading?.status.retryIn);
    let nodeId = "";
    const obstacle = await attempt(async () => {
      if (own && context.endpoints.docker.drainWanted) await keepApiCurrent(context);
      await makeWayForDocker(context, peers, () => checkRestart(context));
      if (!own) throw silence;
      nodeId = await serve(context, own);
    });
    const noQuorum = obstacle && lostQuorum(context);
    if (noQuorum) return noQuorum;
    const hasNoLeader = own ? own.ControlAvailable && !own.Cluster?.ID : obstacle === silence;
    if (obstacle && hasNoLeader && peers.nodeId) obstacle.status = await withCutOffHint(context, obstacle.status);
    // The obstacle is thrown and not returned, since it may be a request for a permit.
    if (obstacle) throw obstacle.soonerThan(leading?.status.retryIn);
    return (takingOver ?? leading)?.status ?? nodeStatus(context, peers, nodeId);
  },

  async remove(context) {
    const { config, endpoints, host } = context;
    await followRestore(context);
    const { own, silence } = await askDocker(context);
    const isOut = wasRemoved(endpoints.peers, own);
    const fault = isOut ? undefined : await examine(context, own);
    const leading = await takeLead(context, own);
    const nodeId = own?.NodeID || endpoints.peers.nodeId;
    const obstacle = await attempt(async () => {
      if (isOut) return;
      if (fault) throw new NotReady(await standAside(context, own, fault));
      if (!own) throw silence;
      if (!nodeId) return;
      endpoints.peers.announce(nodeId);
      await keepApiCurrent(context);
      vacate(host, endpoints.peers, "leave", config["drain-timeout"]);
      await stepDown(context, nodeId);
      if (own.LocalNodeState !== "inactive") await leave(context);
    });
    if (obstacle) throw obstacle.soonerThan(leading?.status.retryIn);
    await host.removeService(apiService);
    return terminated();
  },

  survey: surveySwarm,
});
