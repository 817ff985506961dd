/** Which of its node group's server groups a machine goes in. It does no I/O. */
import { providerOf } from "../../../spec/provider.ts";
import type { Spec } from "../../../spec/spec.ts";

/** Nova's default quota of members in one server group. */
const defaultMembers = 10;

export const policyOf = (spec: Spec): string =>
  providerOf(spec, "openstack").settings.nodes_affinity_policy ?? "soft-anti-affinity";

/**
 * How many servers go in one server group, which is 0 if none is made. Nova holds a policy only within a group, so the
 * servers of a policy that must hold are never split.
 */
export function capacityOf(spec: Spec): number {
  const policy = policyOf(spec);
  if (policy === "none") return 0;
  return policy.startsWith("soft-") ? defaultMembers : Number.POSITIVE_INFINITY;
}

/** `taken` has the number of each other machine's server group. A new group is begun only when all that exist are full. */
export function chooseServerGroup(taken: readonly number[], capacity: number): number {
  const sizeOf = (number: number): number => taken.filter((each) => each === number).length;
  const withRoom = [...new Set(taken)].filter((number) => sizeOf(number) < capacity);
  if (withRoom.length > 0) return Math.min(...withRoom);
  let unused = 0;
  while (taken.includes(unused)) unused++;
  return unused;
}
