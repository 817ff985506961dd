import type { Spec } from "../../spec/spec.ts";
import { rulesOf } from "./firewall/rules.ts";
import { capacityOf } from "./stacks/placement.ts";

export interface GroupCounts {
  readonly serverGroups: number;
  readonly largestServerGroup: number;
  readonly securityGroups: number;
  /** Neutron adds two rules of its own to each group, for what goes out. They are not counted here. */
  readonly securityGroupRules: number;
  readonly stacks: number;
}

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

/** How many groups, rules and stacks a cluster of this spec takes when it is made from nothing. */
export function groupsOf(spec: Spec): GroupCounts {
  const capacity = capacityOf(spec);
  const counts = Object.values(spec.nodeGroups).flatMap(({ count }) => count || []);
  const serverGroups = capacity === 0 ? 0 : sum(counts.map((count) => Math.max(1, Math.ceil(count / capacity))));
  return {
    serverGroups,
    largestServerGroup: Math.min(capacity, Math.max(0, ...counts)),
    securityGroups: 2,
    securityGroupRules: rulesOf(spec).length,
    stacks: 1 + serverGroups + sum(counts),
  };
}
