/** How a manager comes and goes: the first founds the swarm, and one that leaves is demoted first. */

import { hostnameOf, type SwarmNode } from "../../../clients/docker/objects.ts";
import { assess, NotReady, type QuorumMember, waiting } from "../../../sdk/index.ts";
import { addressesOf, ownDocker, patiently } from "../node/node.ts";
import type { ManagerContext } from "./definition.ts";
import { liveQuorum, reachSwarm, throughOthers } from "./quorum.ts";

/**
 * This is ten years, in nanoseconds. A node whose certificate has expired cannot come back, and `rotate`
 * replaces them anyway.
 */
const nodeCertificateLifetime = 10 * 365 * 86_400 * 1e9;

/** The leader records the founder once, so that no later unit can start a second, empty swarm. */
export function mayFound({ endpoints, unit }: ManagerContext): boolean {
  const { relation } = endpoints.peers;
  const { founder, founded } = relation.ownApplicationData;
  if (unit.leader && !founded) {
    const anyNode = [relation.ownData, ...relation.members.map(({ data }) => data)].some((data) => data["node-id"]);
    if (anyNode) relation.publishApplication({ founded: "True" });
    // A founder that was removed before it had founded anything leaves nothing to lose.
    else if (founder !== unit.name && !relation.goal[founder ?? ""])
      relation.publishApplication({ founder: unit.name });
  }
  return founder === unit.name && !founded && !endpoints.peers.nodeId;
}

export async function found(context: ManagerContext): Promise<void> {
  const { config, host, log } = context;
  const request = {
    ...addressesOf(host),
    DefaultAddrPool: [config["address-pool"]],
    SubnetSize: 24,
    Spec: { CAConfig: { NodeCertExpiry: nodeCertificateLifetime } },
  };
  await patiently("Docker to found the swarm", undefined, () =>
    ownDocker(context).call("POST", "/swarm/init", request, 120_000),
  );
  log.event("founded the swarm");
}

/** While a node's role and its membership of the quorum disagree, it is being promoted or demoted. */
export const isChanging = (node: SwarmNode): boolean => (node.Spec.Role === "manager") !== !!node.ManagerStatus;

/** Says why this manager cannot be demoted just now, in words that follow "waiting for". */
export function obstacleToDemoting(
  nodes: readonly SwarmNode[],
  quorum: readonly QuorumMember[],
  self: SwarmNode,
): string | undefined {
  const others = nodes.filter(({ ID }) => ID !== self.ID);
  if (others.some((node) => isChanging(node) && node.Status.State === "ready"))
    return "another manager to finish joining or leaving";
  if (!others.some(({ ManagerStatus }) => ManagerStatus)) return "another manager to take over";
  const { obstacle } = assess({ step: "leave", node: hostnameOf(self), quorum });
  return obstacle && `the other managers: ${obstacle}`;
}

/** Returns once another manager confirms that this one has left the quorum. */
export async function stepDown(context: ManagerContext, nodeId: string): Promise<void> {
  const { endpoints, host, log } = context;
  const wait = (what: string): NotReady => new NotReady(waiting(what, { on: endpoints.peers, retryIn: 300 }));
  await patiently("the other managers to answer", endpoints.peers, async () => {
    const reached = await reachSwarm(context, await throughOthers(context));
    if (!reached) throw wait("another manager to take over");
    const { api, nodes } = reached;
    const self = nodes.find(({ ID }) => ID === nodeId);
    if (self?.Spec.Role === "manager") {
      const obstacle = obstacleToDemoting(nodes, await liveQuorum(context, nodes), self);
      if (obstacle) throw wait(obstacle);
      host.permit("leave the managers");
      await api.updateNode(self, { Role: "worker" });
      log.event("demoted to a worker");
    }
    if (self?.Spec.Role === "manager" || self?.ManagerStatus) throw wait("its demotion to be confirmed");
  });
}
