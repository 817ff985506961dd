import { attempt, defineCharm, maintenance, NotReady, terminated, waiting } from "../../sdk/index.ts";
import { isReachable, type Membership } from "../docker-api/objects.ts";
import { vacate } from "../node/disruption.ts";
import {
  announce,
  join,
  leave,
  makeWayForDocker,
  membershipOf,
  nodeStatus,
  ownDocker,
  patiently,
} from "../swarm-node/node.ts";
import { apiService, serveApi } from "./api-proxy.ts";
import { endpoints, type ManagerContext, options, restoreKey } from "./definition.ts";
import { lead } from "./leader.ts";
import { found, lostQuorum, mayFound, stepDown, throughOther } from "./membership.ts";
import { restore, retireOldManager } from "./restore.ts";

/**
 * The leader's part, through its own daemon if that is a manager, and else through another's. Returns what is
 * unfinished, so that the unit's own affairs, which others may be waiting for, still get their turn.
 */
function takeLead(context: ManagerContext, own: Membership | undefined): Promise<NotReady | undefined> {
  return attempt(async () => {
    if (!context.unit.leader) return;
    const api = own?.ControlAvailable ? ownDocker(context) : await throughOther(context);
    if (!api) return;
    api.watchNodes();
    // Its own daemon's trouble is a root cause, and no wait for the others.
    await patiently("the swarm to answer", own?.ControlAvailable ? undefined : context.endpoints.peers, async () =>
      lead(context, api, await api.nodes()),
    );
  });
}

async function takeSeat(context: ManagerContext, before: Membership): Promise<string> {
  const { peers } = context.endpoints;
  let membership = before;
  if (mayFound(context) && membership.LocalNodeState === "inactive")
    await (peers.relation.ownApplicationData[restoreKey] ? restore : found)(context);
  else if (membership.LocalNodeState === "inactive") {
    peers.relation.publish({ api: undefined });
    await join(context, peers);
  }
  if (before.LocalNodeState === "inactive") membership = await membershipOf(context);
  return announce(peers, membership);
}

export const swarmManager = defineCharm({
  name: "swarm-manager",
  options,
  endpoints,

  async reconcile(context) {
    const { peers } = context.endpoints;
    mayFound(context);
    let own: Membership | undefined;
    const silent = await attempt(async () => {
      own = await membershipOf(context);
    });
    const takingOver = await attempt(() => retireOldManager(context));
    const leading = await takeLead(context, own);
    let nodeId = "";
    const obstacle = await attempt(async () => {
      makeWayForDocker(context, peers);
      if (!own) throw silent;
      nodeId = await takeSeat(context, own);
      await context.flush();
      peers.relation.publish({ api: await serveApi(context) });
      if (peers.stateOf(nodeId) === "removed") return leave(context);
      const api = ownDocker(context);
      const self = (await patiently("the swarm to answer", undefined, () => api.nodes())).find(
        ({ ID }) => ID === nodeId,
      );
      if (!self || !isReachable(self)) throw new NotReady(waiting("its seat among the managers", { retryIn: 300 }));
    });
    if (obstacle) {
      const isManager = own ? own.LocalNodeState !== "inactive" : peers.nodeId !== undefined;
      return lostQuorum(context, isManager) ?? obstacle.soonerThan(leading?.status.retryIn).status;
    }
    if (peers.stateOf(nodeId) === "removed")
      return maintenance("joining again, as the swarm no longer had this node", { retryIn: 0 });
    return (takingOver ?? leading)?.status ?? nodeStatus(context, peers, nodeId);
  },

  async remove(context) {
    const { config, endpoints, host } = context;
    const own = await membershipOf(context);
    const leading = await takeLead(context, own);
    const nodeId = own.NodeID || endpoints.peers.nodeId;
    const obstacle = await attempt(async () => {
      if (!nodeId) return;
      if (own.NodeID) endpoints.peers.announce(own.NodeID);
      vacate(host, endpoints.peers, "leave", config["drain-timeout"]);
      await stepDown(context, nodeId);
      if (own.LocalNodeState !== "inactive") await leave(context);
    });
    if (obstacle) throw obstacle.soonerThan(leading?.status.retryIn);
    await host.removeService(apiService);
    return terminated();
  },
});
