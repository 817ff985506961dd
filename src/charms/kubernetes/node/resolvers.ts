import { isIPv4, type SeenResolvers } from "../../../interfaces/kube-resolvers.ts";
import type { Host } from "../../../sdk/index.ts";
import { upstreamResolvConf } from "../../machine/machine-facts.ts";

/** The resolvers that this node's pods inherit or, if there are none, those that only the host itself can reach. */
export function resolversOf(host: Host): SeenResolvers {
  const text = host.read(upstreamResolvConf(host) || "/etc/resolv.conf") ?? "";
  const addresses = [...text.matchAll(/^\s*nameserver\s+(\S+)/gm)].map(([, address = ""]) => address).filter(isIPv4);
  return { addresses, seenAt: host.now() };
}
