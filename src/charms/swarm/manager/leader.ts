/** What the managers' leader does for the whole swarm: invitations, labels, drains, removals and rotation. */

import { type Docker, DockerError } from "../../../clients/docker/client.ts";
import {
  hostnameOf,
  isDown,
  isReachable,
  records,
  type Swarm,
  type SwarmNode,
} from "../../../clients/docker/objects.ts";
import { SwarmMember } from "../../../interfaces/swarm.ts";
import { attempt, blocked, maintenance, NotReady, type Relation, waiting } from "../../../sdk/index.ts";
import { labelsFor, retryWindow } from "../../machine/labels.ts";
import { digestOfAuthority } from "../node/state.ts";
import type { ManagerContext } from "./definition.ts";
import { drainOf, queuedAmong } from "./drain.ts";
import { isChanging, obstacleToDemoting } from "./membership.ts";
import { liveQuorum, type Reached } from "./quorum.ts";
import { claimOf, nodeOf, straysAmong, stubsAmong, updateFor } from "./roster.ts";

/** A node that someone is joining by hand has this long to say its name, before it is taken for a failed join. */
const stubPatience = 10_000;

function membersOf({ config, endpoints, host, unit }: ManagerContext): {
  managers: SwarmMember[];
  workers: SwarmMember[];
} {
  const peers = endpoints.peers.relation;
  const life = unit.dying ? "dying" : "alive";
  const self = {
    name: unit.name,
    life,
    nodeName: host.nodeName,
    address: host.address,
    lost: false,
    data: peers.ownData,
  } as const;
  return {
    managers: [self, ...peers.members].map((member) => new SwarmMember(peers, member, config)),
    workers: endpoints.swarm.relations.flatMap((relation) =>
      relation.members.map((member) => new SwarmMember(relation, member)),
    ),
  };
}

/**
 * Takes one step towards removing a node. A manager is demoted, and removed only once the quorum no longer
 * counts it.
 */
async function dismiss({ log }: ManagerContext, api: Docker, node: SwarmNode): Promise<void> {
  if (!node.ManagerStatus) {
    await api.call("DELETE", `/nodes/${node.ID}?force=true`);
    log.event(`removed the node ${hostnameOf(node) || node.ID}`);
  } else if (node.Spec.Role === "manager") await api.updateNode(node, { Role: "worker" });
}

/**
 * The nodes that their own units have given up, and that can go now. A node's labels are stored first, so that they
 * outlast it, and a manager stays for as long as the quorum cannot do without it.
 */
async function unfitAmong(
  context: ManagerContext,
  members: readonly SwarmMember[],
  nodes: readonly SwarmNode[],
): Promise<SwarmNode[]> {
  const unfit: SwarmNode[] = [];
  for (const member of members) {
    const node = member.unfit ? nodeOf(nodes, claimOf(member)) : undefined;
    if (!node) continue;
    const { Labels = {}, Availability, Role } = node.Spec;
    if (records.labels in Labels && member.former?.ID !== node.ID) {
      member.keepFormer({ ID: node.ID, Labels, Availability });
      continue;
    }
    const isNeeded = Role === "manager" && obstacleToDemoting(nodes, await liveQuorum(context, nodes), node);
    if (!isNeeded) unfit.push(node);
  }
  return unfit;
}

/** Gives a unit's new node the labels and availability of its old one, those that were set by hand among them. */
async function inherit(api: Docker, member: SwarmMember, node: SwarmNode): Promise<void> {
  const { former } = member;
  if (!former || member.unfit) return;
  if (node.Spec.Labels?.[records.labels] !== undefined) return member.keepFormer(undefined);
  await api.updateNode(node, { Labels: former.Labels, Availability: former.Availability });
  throw new NotReady(maintenance(`labelling ${member.unit.nodeName}`, { retryIn: 0 }));
}

/** A manager that was demoted by hand, or for a fault that then passed, is made a manager again. */
async function promoteDemoted(
  { log }: ManagerContext,
  api: Docker,
  managers: readonly SwarmMember[],
  nodes: readonly SwarmNode[],
): Promise<void> {
  if (nodes.some(isChanging) || managers.some(({ isInvited }) => isInvited)) return;
  const node = managers
    .filter(({ unit, unfit, drainRequest }) => unit.life === "alive" && !unit.lost && !unfit && !drainRequest)
    .map((member) => nodeOf(nodes, claimOf(member)))
    .find((each) => each?.Spec.Role === "worker" && each.Status.State === "ready");
  if (!node) return;
  await api.updateNode(node, { Role: "manager" });
  log.event(`promoted ${hostnameOf(node)} again, which had been demoted`);
  throw new NotReady(maintenance(`promoting ${hostnameOf(node)}`, { retryIn: 200 }));
}

/**
 * Replaces the join tokens when a node that knew one has gone. A rotation also replaces the nodes' authority. So does a
 * restore in place, since the snapshot knows nothing of the nodes that were removed after it.
 */
async function renewKeys(
  { cluster, log }: ManagerContext,
  api: Docker,
  swarm: Swarm,
  someoneLeft: boolean,
): Promise<boolean> {
  const stamp = `${cluster.uuid} ${cluster.epoch}`;
  const held = swarm.Spec.Labels?.[records.keys];
  const isRestored = Number(swarm.Spec.Labels?.[records.generation] ?? 0) !== cluster.generation;
  if (held === stamp && !someoneLeft && !isRestored) return false;
  const rotates = isRestored || (held !== stamp && cluster.epoch > 0);
  const { CAConfig, Labels } = swarm.Spec;
  const spec = {
    ...swarm.Spec,
    Labels: { ...Labels, [records.keys]: stamp, [records.generation]: `${cluster.generation}` },
    CAConfig: { ...CAConfig, ForceRotate: (CAConfig?.ForceRotate ?? 0) + Number(rotates) },
  };
  const query = `version=${swarm.Version.Index}&rotateWorkerToken=true&rotateManagerToken=true`;
  await api.call("POST", `/swarm/update?${query}`, spec);
  if (rotates) log.event("replaced the join tokens and the nodes' certificate authority");
  return true;
}

/** Managers are invited one at a time, and only while no other is joining or being demoted. */
function invite(
  managers: SwarmMember[],
  workers: SwarmMember[],
  nodes: readonly SwarmNode[],
  swarm: Swarm | undefined,
): void {
  // Docker dials only the first address. That is the leader's, as Swarm is slow to notice the death of
  // any other manager.
  const addresses = nodes
    .filter((node) => isReachable(node) && node.Spec.Role === "manager")
    .sort((a, b) => Number(!!b.ManagerStatus?.Leader) - Number(!!a.ManagerStatus?.Leader));
  const to = (token: string | undefined): Parameters<SwarmMember["invite"]>[0] =>
    token ? { token, managers: addresses.flatMap(({ ManagerStatus }) => ManagerStatus?.Addr ?? []) } : undefined;
  const isNew = ({ nodeId, unit }: SwarmMember): boolean => !nodeId && unit.life === "alive" && !unit.lost;
  const next = nodes.some((node) => isChanging(node) && node.Status.State === "ready")
    ? undefined
    : managers.filter(isNew).sort((a, b) => Number(b.isInvited) - Number(a.isInvited))[0];
  for (const manager of managers) manager.invite(to(manager === next ? swarm?.JoinTokens.Manager : undefined));
  for (const worker of workers) worker.invite(to(isNew(worker) ? swarm?.JoinTokens.Worker : undefined));
}

async function applyLabelsAndAvailability(
  { host, log, memory }: ManagerContext,
  api: Docker,
  member: SwarmMember,
  node: SwarmNode,
  drains: boolean,
): Promise<void> {
  const wanted = labelsFor(member.application, member.config);
  for (const warning of wanted.warnings) log.warn(warning);
  const { Availability, Labels } = node.Spec;
  if (Availability !== "active" && !drains && Labels?.[records.drained] === undefined) {
    const remedy = `\`docker node update --availability active ${hostnameOf(node)}\` undoes that.`;
    log.warn(`node ${hostnameOf(node)} is set to ${Availability}, so it gets no new tasks. ${remedy}`);
  }
  const key = `labels:${node.ID}`;
  const update = updateFor(node, wanted, drains);
  try {
    if (update) await api.updateNode(node, update.spec);
    memory.delete(key);
  } catch (error) {
    if (!(error instanceof DockerError)) throw error;
    const since = Number(memory.get(key) ?? host.now());
    memory.set(key, since);
    const what = `${update?.changed.map((label) => `label ${label}`).join(", ") || "its availability"} on node ${hostnameOf(node)}`;
    const isFinal = error.status === 400 || host.now() - since >= retryWindow;
    const evidence = { detail: [error.message], retryIn: isFinal ? 5000 : 200 };
    throw new NotReady(
      isFinal ? blocked(`could not set ${what}: ${error.message}`, evidence) : maintenance(`setting ${what}`, evidence),
    );
  }
}

/** Labels a node, drains it if it asks, and tells it how it stands. */
async function attend(
  context: ManagerContext,
  api: Docker,
  member: SwarmMember,
  nodes: readonly SwarmNode[],
  isQueued: boolean,
): Promise<void> {
  const node = nodeOf(nodes, claimOf(member));
  // An unfit member's node is about to go, and may have been changed in this very pass.
  if (node && member.unfit) return;
  if (node) await inherit(api, member, node);
  const drains = member.drainRequest !== undefined && !isQueued;
  if (node) await applyLabelsAndAvailability(context, api, member, node, drains);
  const answer = drains ? await drainOf(context, api, member, node) : undefined;
  member.answerDrain(answer);
  if (node) member.tellState(answer ? "drained" : node.Status.State);
  else if (!member.nodeId || nodes.some(({ ID }) => ID === member.nodeId)) member.tellState(undefined);
  else {
    // This manager's list may be a moment behind. A lookup by id is answered by Swarm's own leader.
    const isGone = (error: unknown): boolean => error instanceof DockerError && error.status === 404;
    if (await api.call("GET", `/nodes/${member.nodeId}`).then(() => false, isGone)) member.tellState("removed");
  }
  // Tasks send no events, so a drain is polled.
  if (answer?.obstacle) throw new NotReady(maintenance(`draining ${member.unit.nodeName}`, { retryIn: 300 }));
}

/** Does all of the leader's work once, and throws `NotReady` while any of it is unfinished. */
export async function lead(context: ManagerContext, reached: Reached): Promise<void> {
  const { endpoints } = context;
  const { api, nodes } = reached;
  const { managers, workers } = membersOf(context);
  const root = context.cluster.generation > 0 ? reached.swarm.TLSInfo?.TrustRoot : undefined;
  for (const relation of endpoints.swarm.relations)
    relation.publishApplication({ authority: root && digestOfAuthority(root) });
  const present = [...managers, ...workers].filter(({ unit }) => unit.life !== "dead");
  const relations: Relation[] = [endpoints.peers.relation, ...endpoints.swarm.relations];
  const departed = relations.flatMap((relation) => relation.departed.map((each) => ({ ...each, relation })));
  const strays = straysAmong(
    nodes,
    present.map(claimOf),
    departed.map(({ nodeName }) => nodeName),
  );
  strays.push(...(await unfitAmong(context, present, nodes)));
  const isJoining = present.some(({ nodeId, unit }) => !nodeId && !unit.lost);
  const stubs = isJoining ? [] : stubsAmong(nodes, present.map(claimOf));
  strays.push(...stubs.filter(({ CreatedAt }) => context.host.now() - Date.parse(CreatedAt) > stubPatience));
  // The quorum changes by one manager at a time, and a demotion that is under way comes first.
  const [manager] = strays
    .filter((node) => node.ManagerStatus)
    .sort((a, b) => Number(isChanging(b)) - Number(isChanging(a)));
  for (const node of manager ? [manager] : strays) await dismiss(context, api, node);

  let swarm = strays.length === 0 ? reached.swarm : undefined;
  if (swarm) {
    if (await renewKeys(context, api, swarm, departed.length > 0)) swarm = await api.swarm();
    for (const { relation, name } of departed) relation.acknowledge(name);
    await promoteDemoted(context, api, managers, nodes);
  }
  // A new node may have a departed one's name, so it joins only after that is acknowledged.
  invite(managers, workers, nodes, departed.length === 0 ? swarm : undefined);

  const unfinished: NotReady[] = [];
  const queued = queuedAmong(present, nodes);
  for (const member of present) {
    const obstacle = await attempt(() => attend(context, api, member, nodes, queued.has(member)));
    if (obstacle) unfinished.push(obstacle);
  }
  const worst = unfinished.find(({ status }) => status.kind === "blocked") ?? unfinished[0];
  if (worst) throw worst.soonerThan(300);
  if (!swarm) throw new NotReady(maintenance(`removing ${strays.map(hostnameOf).join(", ")}`, { retryIn: 200 }));
  if (present.some((member) => member.unfit && nodeOf(nodes, claimOf(member))))
    throw new NotReady(maintenance("waiting to remove a node that its machine has given up", { retryIn: 1000 }));
  if (stubs.length > 0) throw new NotReady(maintenance("removing what a failed join has left", { retryIn: 1000 }));
  // A rotation ends when every node has its new certificate, so it is not awaited while a node is away.
  if (swarm.RootRotationInProgress && !nodes.some(isDown))
    throw new NotReady(waiting("every node to take its new certificate", { on: endpoints.swarm, retryIn: 500 }));
}
