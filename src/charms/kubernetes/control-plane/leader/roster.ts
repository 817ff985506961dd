/** Every node of the cluster, worker or control plane, as the leader sees it. */

import type { DrainAnswer } from "../../../../interfaces/drain.ts";
import { isTrue } from "../../../../interfaces/encoding.ts";
import type { Worker } from "../../../../interfaces/kube-control/provider.ts";
import type { OrderRecipient } from "../../../../interfaces/node-orders.ts";
import { type Member, nodeSubnetPrefix, subnetsOf } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import type { NodeTraits } from "./labels.ts";

export interface RosterEntry
  extends NodeTraits,
    OrderRecipient,
    Pick<Worker, "unit" | "nodeName" | "address" | "life" | "drainRequest"> {
  drainAnswer(): DrainAnswer | undefined;
  answerDrain(answer: DrainAnswer | undefined): void;
}

export function rosterOf({ config, endpoints, host, unit }: ControlPlaneContext): RosterEntry[] {
  const ledger = endpoints.peers;
  const self: Member = {
    name: unit.name,
    nodeName: host.nodeName,
    address: host.address,
    life: "alive",
    lost: false,
    data: ledger.relation.ownData,
  };
  const controlPlanes = [self, ...ledger.relation.members].map(
    ({ name, nodeName, address, life, data }): RosterEntry => ({
      unit: name,
      nodeName,
      address,
      life,
      application: unit.application,
      config,
      gpu: isTrue(data.gpu),
      controlPlane: config.dedicated ? "dedicated" : "shared",
      drainRequest: data.drain,
      report: data,
      ordersUnder: (key) => ledger.ordersFor(name, key),
      order: (key, text) => ledger.order(name, key, text),
      drainAnswer: () => ledger.drainAnswerFor(name),
      answerDrain: (answer) => ledger.answerDrain(name, answer),
    }),
  );
  return [...controlPlanes, ...endpoints["kube-control"].workers];
}

/** Gives each new node the lowest free subnet. */
export function allocateSubnets({ config, endpoints, log }: ControlPlaneContext, roster: readonly RosterEntry[]): void {
  const ledger = endpoints.peers;
  const taken = new Set(ledger.subnets.values());
  const subnets = subnetsOf(config["pod-cidr"], nodeSubnetPrefix);
  for (const { nodeName } of roster.filter((entry) => !ledger.subnets.has(entry.nodeName))) {
    let free = subnets.next().value;
    while (free && taken.has(free)) free = subnets.next().value;
    if (free) ledger.setSubnet(nodeName, free);
    else log.warn(`node ${nodeName} has no pod subnet until another node has left`);
  }
}

/** With more nodes than this on their way, routes are held back until their number has doubled. */
const manyExpected = 20;

/** What was last published, and when. */
export interface Publication {
  readonly count: number;
  readonly at: number;
}

/**
 * Each publication costs every node a pass, so new routes are gathered while more nodes are expected. The time for
 * that grows with the cluster, so that the publications take the same share of it at any size.
 */
export function isGathering(last: Publication, count: number, expected: number, now: number): boolean {
  if (count <= last.count || count >= 2 * last.count || expected <= 0) return false;
  if (expected > manyExpected) return now < last.at + Math.max(10_000, 20 * last.count);
  return last.count > 100 && now < last.at + 2 * last.count;
}

/** Tells the network plug-ins of the subnets that are committed. Returns whether it is holding some back. */
export function publishRoutes(
  { endpoints, host, memory }: ControlPlaneContext,
  roster: readonly RosterEntry[],
): boolean {
  const routes = roster.flatMap(({ nodeName, address }) => {
    const subnet = endpoints.peers.subnets.get(nodeName);
    return subnet ? [{ nodeName, address, subnet }] : [];
  });
  const last = memory.get("routes") as Publication | undefined;
  const controlPlanes = roster.length - endpoints["kube-control"].workers.length;
  const expected = endpoints["kube-control"].planned + controlPlanes - routes.length;
  if (last && isGathering(last, routes.length, expected, host.now())) return true;
  endpoints["pod-network"].publish(routes);
  if (routes.length !== last?.count) memory.set("routes", { count: routes.length, at: host.now() });
  return false;
}
