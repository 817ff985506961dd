/** What the managers' leader does for the whole swarm: invitations, labels, drains, removals and rotation. */
import type { DrainAnswer } from "../../interfaces/drain.ts";
import { SwarmMember } from "../../interfaces/swarm.ts";
import { attempt, blocked, maintenance, NotReady, plural, type Relation, waiting } from "../../sdk/index.ts";
import { type Docker, DockerError, filters } from "../docker-api/client.ts";
import { hostnameOf, isReachable, records, type Swarm, type SwarmNode, type Task } from "../docker-api/objects.ts";
import { labelsFor, retryWindow } from "../node/labels.ts";
import type { ManagerContext } from "./definition.ts";
import { isChanging } from "./membership.ts";
import { type Claim, nodeOf, straysAmong, stubsAmong, updateFor } from "./roster.ts";

const liveStates = ["assigned", "accepted", "preparing", "ready", "starting", "running"];

/** Long enough for a node that someone is joining by hand to have said its name. */
const stubPatience = 10_000;

const claimOf = ({ nodeId, unit }: SwarmMember): Claim => ({ nodeId, nodeName: unit.nodeName });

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

/** One step for one node. A manager is demoted, and removed only once the quorum no longer counts it. */
async function dismiss({ log }: ManagerContext, api: Docker, node: SwarmNode): Promise<void> {
  if (!node.ManagerStatus) {
    await api.call("DELETE", `/nodes/${node.ID}?force=true`);
    log.event(`removed the node ${hostnameOf(node) || node.ID}`);
  } else if (node.Spec.Role === "manager") await api.updateNode(node, { Role: "worker" });
}

/** New join tokens when a node that knew one has gone, and with each rotation a new authority for the nodes too. */
async function renewKeys(
  { cluster, log }: ManagerContext,
  api: Docker,
  swarm: Swarm,
  someoneLeft: boolean,
): Promise<boolean> {
  const [stamp, held] = [`${cluster.uuid} ${cluster.epoch}`, swarm.Spec.Labels?.[records.keys]];
  if (held === stamp && !someoneLeft) return false;
  const rotates = held !== stamp && cluster.epoch > 0;
  const { CAConfig, Labels } = swarm.Spec;
  const spec = {
    ...swarm.Spec,
    Labels: { ...Labels, [records.keys]: stamp },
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
  // Docker dials only the first, and Swarm is slow to notice a manager that has died, unless it led.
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

async function drainOf(
  { host }: ManagerContext,
  api: Docker,
  member: SwarmMember,
  node?: SwarmNode,
): Promise<DrainAnswer | undefined> {
  const purpose = member.drainRequest;
  if (!purpose) return;
  const earlier = member.drainAnswer();
  const since = earlier?.purpose === purpose ? earlier.since : host.now();
  // The tasks of a node that is down are already being run elsewhere, and it will never report their end.
  const tasks =
    node && node.Status.State !== "down" ? await api.call<Task[]>("GET", `/tasks${filters({ node: [node.ID] })}`) : [];
  const live = tasks.filter(({ ServiceID, Status }) => ServiceID && liveStates.includes(Status.State));
  if (live.length === 0) return { purpose, since };
  const service = await api
    .call<{ Spec: { Name: string } }>("GET", `/services/${live[0]?.ServiceID}`)
    .catch(() => undefined);
  return {
    purpose,
    since,
    obstacle: `${plural(live.length, "task")} to stop, such as one of ${service?.Spec.Name ?? "a removed service"}`,
  };
}

async function mark(
  { host, log, memory }: ManagerContext,
  api: Docker,
  member: SwarmMember,
  node: SwarmNode,
): Promise<void> {
  const wanted = labelsFor(member.application, member.config);
  for (const warning of wanted.warnings) log.warn(warning);
  const [key, update] = [`labels:${node.ID}`, updateFor(node, wanted, member.drainRequest !== undefined)];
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
): Promise<void> {
  const node = nodeOf(nodes, claimOf(member));
  if (node) await mark(context, api, member, node);
  const answer = await drainOf(context, api, member, node);
  member.answerDrain(answer);
  if (node) member.tellState(answer ? "drained" : node.Status.State);
  else if (!member.nodeId || nodes.some(({ ID }) => ID === member.nodeId)) member.tellState(undefined);
  else {
    // This manager's list may be a moment behind. A lookup by id is answered by Swarm's own leader.
    const isGone = (error: unknown): boolean => error instanceof DockerError && error.status === 404;
    if (await api.call("GET", `/nodes/${member.nodeId}`).then(() => false, isGone)) member.tellState("removed");
  }
  // Tasks send no events.
  if (answer?.obstacle) throw new NotReady(maintenance(`draining ${member.unit.nodeName}`, { retryIn: 300 }));
}

/** Throws `NotReady` while any of it is unfinished. */
export async function lead(context: ManagerContext, api: Docker, nodes: readonly SwarmNode[]): Promise<void> {
  const { endpoints } = context;
  const { managers, workers } = membersOf(context);
  const present = [...managers, ...workers].filter(({ unit }) => unit.life !== "dead");
  const relations: Relation[] = [endpoints.peers.relation, ...endpoints.swarm.relations];
  const departed = relations.flatMap((relation) => relation.departed.map((each) => ({ ...each, relation })));
  const strays = straysAmong(
    nodes,
    present.map(claimOf),
    departed.map(({ nodeName }) => nodeName),
  );
  const isJoining = present.some(({ nodeId, unit }) => !nodeId && !unit.lost);
  const stubs = isJoining ? [] : stubsAmong(nodes, present.map(claimOf));
  strays.push(...stubs.filter(({ CreatedAt }) => context.host.now() - Date.parse(CreatedAt) > stubPatience));
  // One change of the quorum at a time: a demotion that is under way comes first.
  const [manager] = strays
    .filter((node) => node.ManagerStatus)
    .sort((a, b) => Number(isChanging(b)) - Number(isChanging(a)));
  for (const node of manager ? [manager] : strays) await dismiss(context, api, node);

  let swarm = strays.length === 0 ? await api.call<Swarm>("GET", "/swarm") : undefined;
  if (swarm) {
    if (await renewKeys(context, api, swarm, departed.length > 0)) swarm = await api.call<Swarm>("GET", "/swarm");
    for (const { relation, name } of departed) relation.acknowledge(name);
  }
  // A new node may have a departed one's name, so it joins only after that is acknowledged.
  invite(managers, workers, nodes, departed.length === 0 ? swarm : undefined);

  const unfinished: NotReady[] = [];
  for (const member of present) {
    const obstacle = await attempt(() => attend(context, api, member, nodes));
    if (obstacle) unfinished.push(obstacle);
  }
  const worst = unfinished.find(({ status }) => status.kind === "blocked") ?? unfinished[0];
  if (worst) throw worst.soonerThan(300);
  if (!swarm) throw new NotReady(maintenance(`removing ${strays.map(hostnameOf).join(", ")}`, { retryIn: 200 }));
  if (stubs.length > 0) throw new NotReady(maintenance("removing what a failed join has left", { retryIn: 1000 }));
  // It ends when every node has its new certificate, so one that is away holds it up.
  if (swarm.RootRotationInProgress && nodes.every(({ Status }) => Status.State !== "down"))
    throw new NotReady(waiting("every node to take its new certificate", { on: endpoints.swarm, retryIn: 500 }));
}
