/** How a manager reaches the swarm that Keelson founded, and no other, and how that swarm's quorum really stands. */

import { Docker, DockerError } from "../../../clients/docker/client.ts";
import {
  hostnameOf,
  identityOf,
  isDown,
  isReachable,
  type Swarm,
  type SwarmNode,
} from "../../../clients/docker/objects.ts";
import { replacedByRestore } from "../../../interfaces/swarm.ts";
import { assess, type Member, NotReady, type QuorumMember, type Survey, waiting } from "../../../sdk/index.ts";
import { ownDocker } from "../node/node.ts";
import type { ManagerContext } from "./definition.ts";

export interface Reached {
  readonly api: Docker;
  readonly swarm: Swarm;
  readonly nodes: readonly SwarmNode[];
}

export const recordedSwarm = ({ endpoints }: ManagerContext): string | undefined =>
  endpoints.peers.relation.ownApplicationData.swarm;

/** The other managers' units, but for those whose machines are going, and those that a restore has left behind. */
export const fellowsOf = ({ endpoints }: ManagerContext): Member[] =>
  endpoints.peers.relation.members.filter(
    ({ life, data }) => life !== "dead" && data["node-id"] && data.unfit !== replacedByRestore,
  );

function claimedIds(context: ManagerContext): string[] {
  return [context.endpoints.peers.nodeId, ...fellowsOf(context).map(({ data }) => data["node-id"])].flatMap(
    (id) => id ?? [],
  );
}

/** Until its identity is on record, the swarm is the one that has the managers' nodes. */
function isOurs(context: ManagerContext, { swarm, nodes }: Reached): boolean {
  const recorded = recordedSwarm(context);
  if (recorded) return identityOf(swarm) === recorded;
  const claimed = claimedIds(context);
  return nodes.filter(({ ID }) => claimed.includes(ID)).length >= claimed.length / 2;
}

/**
 * Records the swarm's identity once a manager has announced its node. Until then the founder may have to start
 * over.
 */
export function recordSwarm(context: ManagerContext, { swarm }: Reached): void {
  if (claimedIds(context).length > 0) context.endpoints.peers.relation.publishApplication({ swarm: identityOf(swarm) });
}

export async function apiAt({ host }: ManagerContext, url: string): Promise<Docker> {
  return new Docker(host, { url, tls: url.startsWith("https:") ? await host.certificate("admin") : undefined });
}

/** The other managers' APIs, those that are staying and are heard from first. */
export function throughOthers(context: ManagerContext): Promise<Docker[]> {
  const rank = ({ lost, life }: Member): number => Number(lost) * 2 + Number(life !== "alive");
  const urls = fellowsOf(context)
    .sort((a, b) => rank(a) - rank(b))
    .flatMap(({ data }) => data.api ?? []);
  return Promise.all(urls.map((url) => apiAt(context, url)));
}

/** Only Swarm's own leader answers these calls, so an answer shows that the daemon is part of a quorum. */
async function ask(context: ManagerContext, api: Docker): Promise<Reached> {
  const [swarm, nodes] = await Promise.all([api.swarm(), api.nodes()]);
  const reached = { api, swarm, nodes };
  if (!isOurs(context, reached)) throw new DockerError(409, `the daemon manages another swarm, ${swarm.ID}`);
  return reached;
}

/** Reaches the swarm through the first of these daemons that answers. If none does, it throws the first one's error. */
export async function reachSwarm(context: ManagerContext, apis: readonly Docker[]): Promise<Reached | undefined> {
  let failure: DockerError | undefined;
  for (const api of apis) {
    try {
      return await ask(context, api);
    } catch (error) {
      if (!(error instanceof DockerError)) throw error;
      failure ??= error;
    }
  }
  if (failure) throw failure;
}

/** Asks every manager at once, so that it takes one timeout however many are cut off. */
async function poll(context: ManagerContext): Promise<Map<string, Reached | undefined>> {
  const { endpoints, host } = context;
  const answerOf = async (node: string, api: Docker | undefined): Promise<[string, Reached | undefined]> => [
    node,
    api && (await ask(context, api).catch(() => undefined)),
  ];
  const others = fellowsOf(context).map(async ({ nodeName, data }) =>
    answerOf(nodeName, data.api && !data.unfit ? await apiAt(context, data.api) : undefined),
  );
  const { nodeId, unfit } = endpoints.peers;
  const own = nodeId ? [answerOf(host.nodeName, unfit ? undefined : ownDocker(context))] : [];
  return new Map(await Promise.all([...own, ...others]));
}

/** Swarm is slow to call a manager unreachable, so a unit's manager is healthy only if it also answers for itself. */
function quorumOf(nodes: readonly SwarmNode[], answers: ReadonlyMap<string, Reached | undefined>): QuorumMember[] {
  return nodes
    .filter(({ ManagerStatus }) => ManagerStatus)
    .map((node) => {
      const name = hostnameOf(node) || node.ID;
      return { node: name, healthy: isReachable(node) && (!answers.has(name) || answers.get(name) !== undefined) };
    });
}

export async function liveQuorum(context: ManagerContext, nodes: readonly SwarmNode[]): Promise<QuorumMember[]> {
  return quorumOf(nodes, await poll(context));
}

export async function surveySwarm(context: ManagerContext): Promise<Survey> {
  const answers = await poll(context);
  const nodes = [...answers.values()].find(Boolean)?.nodes;
  if (!nodes) return answers.size > 0 ? { quorum: [...answers.keys()].map((node) => ({ node, healthy: false })) } : {};
  const up = new Set(nodes.filter((node) => !isDown(node)).map(hostnameOf));
  const names = nodes.map(hostnameOf).filter(Boolean);
  return { quorum: quorumOf(nodes, answers), nodes: Object.fromEntries(names.map((name) => [name, up.has(name)])) };
}

/** Throws `NotReady` unless the swarm keeps its quorum while this manager's Docker is down. */
export async function checkRestart(context: ManagerContext): Promise<void> {
  const { quorum } = await surveySwarm(context);
  const { obstacle } = assess({ step: "restart", node: context.host.nodeName, quorum });
  if (obstacle)
    throw new NotReady(waiting(`the other managers: ${obstacle}`, { on: context.endpoints.peers, retryIn: 1000 }));
}
