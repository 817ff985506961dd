import type { Spec } from "./spec.ts";

/** The spec as a file to edit: without a count that its hosts imply, or fields that mean nothing to its engine. */
export function asFile(spec: Spec): object {
  if (spec.provider.type === "existing") return { ...spec, nodeGroups: undefined, network: undefined };
  const { podCidr, apiEndpoint, proxy } = spec.network;
  const isSwarm = spec.engine === "swarm";
  const groups = Object.entries(spec.nodeGroups).map(([name, group]) => [
    name,
    { ...group, count: group.hosts ? undefined : group.count, taints: isSwarm ? undefined : group.taints },
  ]);
  return {
    ...spec,
    nodeGroups: Object.fromEntries(groups),
    network: isSwarm ? { podCidr, apiEndpoint, proxy } : spec.network,
  };
}
