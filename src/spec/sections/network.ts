/** The fields of `network`, apart from those that add-ons bring. */
import type * as z from "zod";
import { formatCidr, parseAddress, parseCidr } from "../../basics/cidr.ts";
import { parseEndpoint } from "../../basics/endpoints.ts";
import { isDnsName } from "../../basics/names.ts";
import { quote } from "../../basics/suggest.ts";
import { choice, either, list, text } from "../fields.ts";
import { hints, inSwarm, policies } from "../policy/policy.ts";
import { proxySchema } from "../proxy.ts";

function range(longest: number): z.ZodString {
  return text((value) => {
    const cidr = parseCidr(value);
    if (!cidr) return `${quote(value)} is not an IPv4 range such as 10.244.0.0/16.`;
    if (formatCidr(cidr) !== value) return `${value} does not start its range. Did you mean ${formatCidr(cidr)}?`;
    return cidr.prefix > longest ? `${value} is too small. Use a /${longest} or larger.` : undefined;
  });
}

const nodePortRange = text((value) => {
  const cidr = parseCidr(value);
  if (!cidr) return `${quote(value)} is not an IPv4 range such as 192.0.2.0/24, or 0.0.0.0/0 for every address.`;
  if (formatCidr(cidr) !== value) return `${value} does not start its range. Did you mean ${formatCidr(cidr)}?`;
  return value.startsWith("127.") ? `${value} is on loopback, where no NodePort can answer. Remove it.` : undefined;
});

export const networkDefaults = { serviceCidr: "10.96.0.0/16", dnsDomain: "cluster.local" } as const;

/** Plain routes need the nodes to share a link, which only local machines are sure to do. */
export const defaultNetwork = (provider: string): "bridge" | "vxlan" => (provider === "local" ? "bridge" : "vxlan");

const networkName = choice(["bridge", "vxlan"]);

export const networkFields = {
  cni: either(choice(["bridge", "vxlan", "none"]), list(networkName), Array.isArray)
    .optional()
    .describe("The pod network, or a list of them. Default: bridge on local machines, and vxlan elsewhere.")
    .register(policies, { access: "admin", fixed: (from, to) => from === "none" || to === "none", secret: false })
    .register(hints, { omitted: inSwarm }),
  defaultCni: networkName
    .optional()
    .describe("Which of several networks pods use. Default: the first by name.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { omitted: inSwarm }),
  podCidr: range(24)
    .default("10.244.0.0/16")
    .describe("Pod addresses. Each node takes a /24.")
    .register(policies, { access: "admin", fixed: true, secret: false }),
  serviceCidr: range(28)
    .default(networkDefaults.serviceCidr)
    .describe("Service addresses.")
    .register(policies, { access: "admin", fixed: true, secret: false })
    .register(hints, { omitted: inSwarm }),
  dnsDomain: text((value) => (isDnsName(value) ? undefined : `${quote(value)} is not a lower-case DNS name.`))
    .default(networkDefaults.dnsDomain)
    .describe("The cluster's DNS domain.")
    .register(policies, { access: "admin", fixed: true, secret: false })
    .register(hints, { omitted: inSwarm }),
  apiAddress: text((value) =>
    value === "auto" || parseAddress(value) !== undefined
      ? undefined
      : `${quote(value)} is not an IPv4 address such as 192.0.2.10, or auto.`,
  )
    .optional()
    .describe("A free address in the control planes' network, which floats among them. On local machines, also `auto`.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { consequence: "get kubeconfigs again afterwards" }),
  apiEndpoint: text((value) => (parseEndpoint(value) ? undefined : `${quote(value)} is not a host or host:port.`))
    .optional()
    .describe("A name or address of yours that leads to the API servers, as host or host:port.")
    .register(policies, { access: "admin", fixed: false, secret: false }),
  nodePortAddresses: list(nodePortRange)
    .optional()
    .describe("NodePorts answer on a node's addresses in these ranges. Default: only on the node's own address.")
    .register(policies, { access: "admin", fixed: false, secret: false })
    .register(hints, { unordered: true, omitted: inSwarm }),
  proxy: proxySchema.optional().describe("An HTTP proxy, through which machines get packages and images."),
};
