/** What `network.apiAddress` stands for, and all that the file alone can show to be wrong with it. */
import { isHostIn, lastHostOf, overlaps } from "../../basics/cidr.ts";
import { parseDestination } from "../../basics/endpoints.ts";
import type { Spec, SpecProblem } from "../spec.ts";

/** Returns the floating address of a cluster that has a node at `nodeAddress`. Local machines share a /24. */
export function apiAddressOf({ network: { apiAddress } }: Spec, nodeAddress: string): string | undefined {
  return apiAddress === "auto" ? lastHostOf(`${nodeAddress}/24`) : apiAddress;
}

function refusal({ engine, provider }: Spec): string | undefined {
  if (provider.type === "existing") return "needs control planes that Keelson runs. Remove it.";
  if (provider.type === "openstack")
    return "cannot float between a cloud's ports. Use `provider.loadBalancer: true` in its place.";
  if (engine === "swarm") return "needs `engine: kubernetes`. Name a balancer of yours in `network.apiEndpoint`.";
}

function flaw(spec: Spec, address: string, unusable: Readonly<Record<string, string>>): string | undefined {
  const { provider, network, nodeGroups } = spec;
  if (address === "auto")
    return provider.type === "local" ? undefined : "auto is for local machines. Give a free address of your network.";
  const ranges = { ...unusable, [network.podCidr]: "pod", [network.serviceCidr]: "service" };
  const clash = Object.entries(ranges).find(([range]) => overlaps(range, `${address}/32`));
  if (clash) return `${address} is in the ${clash[1]} range ${clash[0]}. Give one in the control planes' network.`;
  if (provider.type === "local" && /\.(0|1|255)$/.test(address))
    return `${address} is the first, the last or the gateway of the machines' /24. Give another, or auto.`;
  if (provider.type !== "ssh") return;
  const hosts = Object.values(nodeGroups).flatMap((group) => group.hosts ?? []);
  if (hosts.some((host) => parseDestination(host)?.host === address))
    return `${address} is a host's own address. Give one that no machine has.`;
  if (provider.subnet && !isHostIn(provider.subnet, address))
    return `${address} is not in provider.subnet, ${provider.subnet}. Give a free address there.`;
}

/** `unusable` names the ranges in which no machine has an address. */
export function apiAddressProblems(spec: Spec, unusable: Readonly<Record<string, string>>): SpecProblem[] {
  const { apiAddress } = spec.network;
  const message = apiAddress && (refusal(spec) ?? flaw(spec, apiAddress, unusable));
  return message ? [{ path: ["network", "apiAddress"], given: ["provider"], message }] : [];
}
