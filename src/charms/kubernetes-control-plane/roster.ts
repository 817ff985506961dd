/** Every node of the cluster, worker or control plane, as the leader sees it. */

import type { DrainAnswer } from "../../interfaces/drain.ts";
import { isTrue } from "../../interfaces/encoding.ts";
import type { Worker } from "../../interfaces/kube-control.ts";
import { encodeVolumeOrders } from "../../interfaces/volumes.ts";
import { type Member, nodeSubnetPrefix, splitItems, subnetsOf } from "../../sdk/index.ts";
import type { ControlPlaneContext } from "./definition.ts";
import type { NodeTraits } from "./labels.ts";

export interface RosterEntry
  extends NodeTraits,
    Pick<Worker, "unit" | "nodeName" | "address" | "life" | "drainRequest" | "erased" | "orderVolumes"> {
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
      erased: splitItems(data.erased ?? ""),
      orderVolumes: (orders) => ledger.relation.publishApplication({ [`volumes/${name}`]: encodeVolumeOrders(orders) }),
      drainAnswer: () => ledger.drainAnswerFor(name),
      answerDrain: (answer) => ledger.answerDrain(name, answer),
    }),
  );
  return [...controlPlanes, ...endpoints["kube-control"].workers];
}

/** Gives each new node the lowest free subnet, and tells the network plug-ins of those that are committed. */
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
  endpoints["pod-network"].publish(
    roster.flatMap(({ nodeName, address }) => {
      const subnet = ledger.subnets.get(nodeName);
      return subnet ? [{ nodeName, address, subnet }] : [];
    }),
  );
}
