/** Each node says which resolvers its host has. From those the control plane tells the DNS charm where to forward. */
import { type Data, parseCidr } from "../sdk/index.ts";
import { decodeJson } from "./encoding.ts";

export type Upstreams =
  /** Every node has only resolvers that a pod can reach, so each pod uses those that its node had when the pod was made. */
  | { readonly kind: "inherited"; readonly changedAt?: number }
  /** Only some can be reached, so every pod uses these. */
  | { readonly kind: "listed"; readonly addresses: readonly string[] }
  /** The only resolvers are at these loopback addresses, so each node passes on its pods' questions. */
  | { readonly kind: "relayed"; readonly addresses: readonly string[]; readonly podCidr: string }
  | { readonly kind: "none" };

/** The DNS server does not start with more upstreams than this. */
export const mostUpstreams = 15;

export const isIPv4 = (text: string): boolean => parseCidr(`${text}/32`) !== undefined;

export interface Resolvers {
  readonly addresses: readonly string[];
  /** When the host last got other resolvers, if it ever has. */
  readonly changedAt?: number;
}

export interface SeenResolvers {
  readonly addresses: readonly string[];
  readonly seenAt: number;
}

/** From a node's own relation data. The addresses go into a Corefile, so nothing else gets through. */
export function decodeResolvers(data: Data): Resolvers | undefined {
  if (!data.resolvers) return;
  const changedAt = Number(data["resolvers-changed-at"]);
  return {
    addresses: data.resolvers.split(" ").filter(isIPv4),
    changedAt: Number.isSafeInteger(changedAt) ? changedAt : undefined,
  };
}

/** What a node adds to its relation data, given what it has said before. */
export function encodeResolvers({ addresses, seenAt }: SeenResolvers, before: Data): Data {
  // An empty value would be no value, which means that the node has not said yet.
  const resolvers = [...addresses].sort().join(" ") || "none";
  const hasChanged = before.resolvers !== undefined && before.resolvers !== resolvers;
  return hasChanged ? { resolvers, "resolvers-changed-at": `${seenAt}` } : { resolvers };
}

export const isLoopback = (address: string): boolean => address.startsWith("127.") || address === "0.0.0.0";

const reachable = ({ addresses }: Resolvers): string[] => addresses.filter((address) => !isLoopback(address));

const distinct = (addresses: readonly string[]): string[] => [...new Set(addresses)].sort().slice(0, mostUpstreams);

/** The control planes' resolvers come first, so that one worker cannot answer for the whole cluster's outside names. */
export function chooseUpstreams(
  controlPlanes: readonly Resolvers[],
  workers: readonly Resolvers[],
  podCidr: string,
): Upstreams {
  const nodes = [...controlPlanes, ...workers];
  // A pod inherits the whole list, and a loopback address in that would lead the DNS server back to itself.
  if (nodes.every(({ addresses }) => addresses.length > 0 && !addresses.some(isLoopback))) {
    const changedAt = Math.max(0, ...nodes.map((node) => node.changedAt ?? 0));
    return { kind: "inherited", changedAt: changedAt || undefined };
  }
  for (const group of [controlPlanes, workers]) {
    const addresses = distinct(group.flatMap(reachable));
    if (addresses.length > 0) return { kind: "listed", addresses };
  }
  const addresses = distinct(nodes.flatMap((node) => node.addresses));
  return addresses.length > 0 ? { kind: "relayed", addresses, podCidr } : { kind: "none" };
}

/** Only the control plane on the same machine writes it. */
export const decodeUpstreams = (text: string | undefined): Upstreams | undefined =>
  decodeJson(text) as Upstreams | undefined;
