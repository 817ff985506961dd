/** What the control plane's leader does through the Kubernetes API. */

import { type Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import { keepApplied } from "../../../../clients/kubernetes/manifests.ts";
import { annotations, type Node } from "../../../../clients/kubernetes/objects.ts";
import { withReason } from "../../../../clients/kubernetes/reasons.ts";
import { Worker } from "../../../../interfaces/kube-control/provider.ts";
import { blocked, maintenance, NotReady, type Status, waiting } from "../../../../sdk/index.ts";
import { drainLimitIn } from "../../../machine/disruption.ts";
import { isJustRestored, tendedKey } from "../../../machine/restore.ts";
import type { Duty, DutyNode } from "../../node/duty.ts";
import { decodeOidc, groupBindings } from "../access/oidc.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { doChores } from "../keys/do-chores.ts";
import { idleManager } from "../leases.ts";
import { rolesFor } from "../roles.ts";
import { answerRequest } from "../tokens.ts";
import { drain, forgetNode, isOutOfUse, uncordon } from "./drain.ts";
import { isConflict, markNode, type NodeLabelError } from "./labeller.ts";
import { marksFor } from "./labels.ts";
import { type RosterEntry, rosterOf } from "./roster.ts";

async function cleanUpDepartures(
  { endpoints, log }: ControlPlaneContext,
  api: Kubernetes,
  duties: readonly Duty[],
): Promise<void> {
  const ledger = endpoints.peers;
  for (const { unit, nodeName, acknowledge } of [...endpoints["kube-control"].departures, ...ledger.departures]) {
    // Revoked everywhere first, so that a machine that is not really dead cannot register again.
    if (ledger.grants.has(unit) || !ledger.hasSpread(ledger.serial)) continue;
    await forgetNode(api, nodeName);
    ledger.setSubnet(nodeName, undefined);
    ledger.answerDrain(unit, undefined);
    for (const { key } of duties) ledger.order(unit, key, undefined);
    acknowledge();
    log.event(`removed node ${nodeName} with its credentials and pod subnet`);
  }
}

/**
 * Returns the Nodes, after removing two kinds that no machine stands behind. A restored cluster has those of its old
 * machines, under names that new ones will take. And a leader that was paused or cut off may have made a departed
 * machine's Node again. No kubelet has registered that one, so nothing runs on it.
 *
 * A restore in place also brings back the Nodes of machines that have been removed since. If a host has joined again
 * under the same name, its former Node may have another subnet, and a Node's cannot be changed.
 */
async function currentNodes(
  { cluster, endpoints }: ControlPlaneContext,
  api: Kubernetes,
  roster: readonly RosterEntry[],
): Promise<Map<string, Node>> {
  const { uuid } = cluster;
  const names = new Set(roster.map(({ nodeName }) => nodeName));
  const isStray = ({ metadata: { name }, spec, status }: Node): boolean =>
    isJustRestored(cluster)
      ? !names.has(name) || (!!spec?.podCIDR && spec.podCIDR !== (endpoints.peers.subnets.get(name) ?? spec.podCIDR))
      : !names.has(name) && !status?.nodeInfo?.kubeletVersion;
  const nodes = new Map<string, Node>();
  for (const node of await api.list<Node>("/api/v1/nodes")) {
    const maker = node.metadata.annotations?.[annotations.cluster];
    if (maker && (maker !== uuid || isStray(node))) await forgetNode(api, node.metadata.name);
    else nodes.set(node.metadata.name, node);
  }
  return nodes;
}

/**
 * An unhealthy unit gets its permit out of turn, though its pods may be serving, and one fault can make all units
 * unhealthy. So a node that is to stay is drained only while its group has room for that.
 */
function mustQueue(entry: RosterEntry, outOfUse: ReadonlySet<RosterEntry>): boolean {
  if (entry.life !== "alive" || outOfUse.has(entry)) return false;
  const others = [...outOfUse].filter(({ application }) => application === entry.application);
  return others.length >= drainLimitIn(entry.config);
}

/** Returns whether the drain is still going on. A node that it begins to drain is added to `outOfUse`. */
async function tendDrain(
  { host, memory }: ControlPlaneContext,
  api: Kubernetes,
  entry: RosterEntry,
  node: Node | undefined,
  isOnlyNode: boolean,
  outOfUse: Set<RosterEntry>,
): Promise<boolean> {
  const purpose = entry.drainRequest;
  if (!purpose) {
    if (node) await uncordon(api, node);
    entry.answerDrain(undefined);
    return false;
  }
  const answer = entry.drainAnswer();
  const earlier = answer?.purpose === purpose ? answer : undefined;
  if (earlier && !earlier.obstacle) return false;
  const since = earlier?.since ?? host.now();
  let obstacle: string | undefined;
  // The only node's pods have nowhere to go.
  if (node && !isOnlyNode) {
    if (mustQueue(entry, outOfUse)) {
      entry.answerDrain(undefined);
      return false;
    }
    // With these idle, an evicted pod would stay in its Service and get no successor.
    const idle = await idleManager(memory, api, entry.unit, `${purpose} ${since}`);
    obstacle = idle ? withReason(`${idle.name} is not yet at work`, idle.reason) : await drain(api, node, purpose);
    if (!idle) outOfUse.add(entry);
  }
  entry.answerDrain({ purpose, since, obstacle });
  return obstacle !== undefined;
}

function statusFor(errors: readonly NodeLabelError[]): Status | undefined {
  const final = errors.find((error) => error.final);
  if (final) return blocked(final.message, { hint: "Change the label, or what refuses it." });
  const [first] = errors.filter((error) => !isConflict(error));
  if (first) return maintenance(`trying again: ${first.message}`, { retryIn: 2000 });
  return errors.length > 0 ? maintenance("labelling nodes", { retryIn: 50 }) : undefined;
}

async function tendNodes(context: ControlPlaneContext, api: Kubernetes): Promise<Status | undefined> {
  const { endpoints, log } = context;
  api.watch("/api/v1/nodes");
  const everyone = rosterOf(context);
  const nodes = await currentNodes(context, api, everyone);
  const roster = everyone.filter(({ life }) => life !== "dead");
  const errors: NodeLabelError[] = [];
  const draining: string[] = [];
  const emptied = new Set([...nodes.values()].filter(isOutOfUse).map(({ metadata }) => metadata.name));
  const outOfUse = new Set(roster.filter(({ nodeName }) => emptied.has(nodeName)));
  for (const entry of roster) {
    const subnet = endpoints.peers.subnets.get(entry.nodeName);
    const node = nodes.get(entry.nodeName);
    const marks = marksFor(entry);
    for (const warning of marks.warnings) log.warn(warning);
    const error = subnet ? await markNode(context, api, node, { name: entry.nodeName, subnet, marks }) : undefined;
    if (error) errors.push(error);
    if (entry instanceof Worker && subnet && (node || !error)) answerRequest(endpoints.peers, entry);
    if (await tendDrain(context, api, entry, node, roster.length === 1, outOfUse)) draining.push(entry.nodeName);
  }
  return (
    statusFor(errors) ??
    (draining.length > 0 ? maintenance(`draining ${draining.join(", ")}`, { retryIn: 500 }) : undefined)
  );
}

/** Runs one duty, so that Kubernetes' refusal of it holds up none of the others. Its topic is then added to `refused`. */
async function attend(
  refused: string[],
  topic: string,
  duty: () => Promise<Status | undefined> | Promise<void>,
): Promise<Status | undefined> {
  try {
    return (await duty()) ?? undefined;
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
    refused.push(topic);
    if (error.status === 0) return waiting("the API server", { detail: [error.message], retryIn: 1000 });
    return waiting(withReason(`the API server, to tend ${topic}`, error.message), { retryIn: 1000 });
  }
}

function nodesFor({ key }: Duty, roster: readonly RosterEntry[]): DutyNode[] {
  return roster.map((entry) => ({
    nodeName: entry.nodeName,
    report: entry.report,
    orders: entry.ordersUnder(key),
    order: (text) => entry.order(key, text),
  }));
}

/** Does all of the leader's work, and throws `NotReady` while any of it is unfinished. */
export async function lead(context: ControlPlaneContext, api: Kubernetes, duties: readonly Duty[]): Promise<void> {
  const refused: string[] = [];
  const nodes = await attend(refused, "the Nodes", async () => {
    await cleanUpDepartures(context, api, duties);
    return tendNodes(context, api);
  });
  // The nodes need none of the rest to start.
  await context.flush();
  const rights = await attend(refused, "its roles", async () => {
    const ofGroups = groupBindings(decodeOidc(context.config["oidc-settings"]));
    await keepApplied(context, api, "roles", [...rolesFor(context.cluster.users), ...ofGroups]);
  });
  const living = rosterOf(context).filter(({ life }) => life !== "dead");
  let status = nodes ?? rights;
  for (const duty of duties) {
    const unfinished = await attend(refused, duty.subject, async () =>
      duty.onLeader?.(context, api, nodesFor(duty, living)),
    );
    status ??= unfinished;
  }
  const chores = await attend(refused, "the change of keys", () => doChores(context, api));
  status ??= chores;
  if (isJustRestored(context.cluster) && refused.length === 0)
    context.endpoints.peers.relation.publishApplication({ [tendedKey]: `${context.cluster.generation}` });
  if (status) throw new NotReady(status);
}
