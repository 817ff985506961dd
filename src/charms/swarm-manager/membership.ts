/** How a manager comes and goes: the first founds the swarm, and one that leaves is demoted first. */
import { blocked, type Member, NotReady, type Status, waiting } from "../../sdk/index.ts";
import { dockerData } from "../docker/charm.ts";
import { Docker } from "../docker-api/client.ts";
import { isReachable, type SwarmNode } from "../docker-api/objects.ts";
import { addressesOf, ownDocker, patiently } from "../swarm-node/node.ts";
import type { ManagerContext } from "./definition.ts";

export const swarmState = `${dockerData}/swarm`;
/** Ten years, in nanoseconds. A node whose certificate has expired cannot come back, and `rotate` replaces them anyway. */
const nodeCertificateLifetime = 10 * 365 * 86_400 * 1e9;

const serving = ({ endpoints }: ManagerContext): Member[] =>
  endpoints.peers.relation.members.filter(({ life, data }) => life !== "dead" && data.api);

/** Recorded once, so that no later unit can start a second, empty swarm. */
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

/** The API of another manager, those that are staying and are heard from first. */
export async function throughOther(context: ManagerContext): Promise<Docker | undefined> {
  const rank = ({ lost, life }: Member): number => Number(lost) * 2 + Number(life !== "alive");
  const url = serving(context).sort((a, b) => rank(a) - rank(b))[0]?.data.api;
  if (!url) return;
  return new Docker(context.host, {
    url,
    tls: url.startsWith("https:") ? await context.host.certificate("admin") : undefined,
  });
}

/** Its role and its seat in the quorum disagree, so a change of membership is under way. */
export const isChanging = (node: SwarmNode): boolean => (node.Spec.Role === "manager") !== !!node.ManagerStatus;

/** Why this manager cannot be demoted just now, to follow "waiting for". Pure. */
export function obstacleToDemoting(nodes: readonly SwarmNode[], nodeId: string): string | undefined {
  const others = nodes.filter(({ ID }) => ID !== nodeId);
  if (others.some((node) => isChanging(node) && node.Status.State === "ready"))
    return "another manager to finish joining or leaving";
  const staying = others.filter(({ ManagerStatus }) => ManagerStatus);
  if (staying.length === 0) return "another manager to take over";
  if (staying.filter(isReachable).length <= staying.length / 2)
    return "enough other managers to be reachable to keep a quorum";
}

/** Returns once another manager confirms that this one has left the quorum. */
export async function stepDown(context: ManagerContext, nodeId: string): Promise<void> {
  const { endpoints, host, log } = context;
  const wait = (what: string): NotReady => new NotReady(waiting(what, { on: endpoints.peers, retryIn: 300 }));
  const api = await throughOther(context);
  if (!api) throw wait("another manager to take over");
  await patiently("the other managers to answer", endpoints.peers, async () => {
    const nodes = await api.nodes();
    const self = nodes.find(({ ID }) => ID === nodeId);
    if (self?.Spec.Role === "manager") {
      const obstacle = obstacleToDemoting(nodes, nodeId);
      if (obstacle) throw wait(obstacle);
      host.permit("leave the managers");
      await api.updateNode(self, { Role: "worker" });
      log.event("demoted to a worker");
    }
    if (self?.Spec.Role === "manager" || self?.ManagerStatus) throw wait("its demotion to be confirmed");
  });
}

/** For a manager that gets no answer: is that because most of the others are gone? */
export function lostQuorum(context: ManagerContext, isManager: boolean): Status | undefined {
  const { cluster, endpoints } = context;
  const others = serving(context);
  const [all, lost] = [others.length + Number(isManager), others.filter((other) => other.lost)];
  if (all - lost.length > all / 2 || !endpoints.peers.relation.ownApplicationData.founded) return;
  const cause =
    lost.length > 0 ? `with ${lost.map(({ nodeName }) => nodeName).join(" and ")} away` : "as no manager is left";
  const hint = `Bring the managers back. If they are gone for good, run \`keelson down ${cluster.name}\` and \`keelson restore\` from a backup.`;
  return blocked(`the swarm has lost its quorum, ${cause}`, { hint, retryIn: 3000 });
}
