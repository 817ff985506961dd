import { isIPv4, type SeenResolvers } from "../../../interfaces/kube-resolvers.ts";
import type { Host } from "../../../sdk/index.ts";
import { upstreamResolvConf } from "../../machine/machine-facts.ts";

/** The resolvers that this node's pods inherit or, if there are none, those that only the host itself can reach. */
export function resolversOf(host: Host): SeenResolvers {
  const text = host.read(upstreamResolvConf(host) || "/etc/resolv.conf") ?? "";
  const listed = [...text.matchAll(/^\s*nameserver\s+(\S+)/gm)].map(([, address = ""]) => address);
  // Only IPv4 is reported, but the control plane must know of any loopback, which pods must not inherit.
  const addresses = [...new Set(listed.map((address) => (address === "::1" ? "127.0.0.1" : address)))].filter(isIPv4);
  return { addresses, seenAt: host.now() };
}
