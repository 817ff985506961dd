/** Each node says which resolvers its host has. From those the control plane tells the DNS charm where to forward. */
import { parseCidr } from "../sdk/index.ts";
import { decodeJson } from "./encoding.ts";

export type Upstreams =
  /** Every node has resolvers that a pod can reach, so each pod uses its own node's. */
  | { readonly kind: "inherited" }
  /** Only some nodes have, so every pod uses these. */
  | { readonly kind: "listed"; readonly addresses: readonly string[] }
  /** The only resolvers are at these loopback addresses, so each node passes on its pods' questions. */
  | { readonly kind: "relayed"; readonly addresses: readonly string[]; readonly podCidr: string }
  | { readonly kind: "none" };

/** CoreDNS does not start with more. */
const mostUpstreams = 15;

export const isIPv4 = (text: string): boolean => parseCidr(`${text}/32`) !== undefined;

/** An empty value would be no value, which means that the node has not said yet. */
export const encodeResolvers = (addresses: readonly string[]): string => addresses.join(" ") || "none";

/** They go into a Corefile, so nothing but addresses gets through. */
export const decodeResolvers = (text: string | undefined): string[] | undefined => text?.split(" ").filter(isIPv4);

export const isLoopback = (address: string): boolean => address.startsWith("127.") || address === "0.0.0.0";

const distinct = (addresses: readonly string[]): string[] => [...new Set(addresses)].sort().slice(0, mostUpstreams);

/** The control planes' resolvers come first, so that one worker cannot answer for the whole cluster's outside names. */
export function chooseUpstreams(
  controlPlanes: readonly (readonly string[])[],
  workers: readonly (readonly string[])[],
  podCidr: string,
): Upstreams {
  const nodes = [...controlPlanes, ...workers];
  if (nodes.every((own) => own.some((address) => !isLoopback(address)))) return { kind: "inherited" };
  for (const group of [controlPlanes, workers]) {
    const addresses = distinct(group.flat().filter((address) => !isLoopback(address)));
    if (addresses.length > 0) return { kind: "listed", addresses };
  }
  const addresses = distinct(nodes.flat());
  return addresses.length > 0 ? { kind: "relayed", addresses, podCidr } : { kind: "none" };
}

/** Only the control plane on the same machine writes it. */
export const decodeUpstreams = (text: string | undefined): Upstreams | undefined =>
  decodeJson(text) as Upstreams | undefined;
