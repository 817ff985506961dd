/** The cluster file's `addons.ingress`. */
import { parseAddress } from "../../basics/cidr.ts";
import type { AddonField } from "../../spec/addon-fields.ts";
import type { SpecProblem } from "../../spec/spec.ts";
import type { AddonCluster } from "../addon.ts";
import { type Args, argsField, replicasField, settingsOf } from "../workload-field.ts";

export interface NodePorts {
  readonly http: number;
  readonly https: number;
}

interface IngressSettings {
  readonly replicas?: number;
  readonly args?: Args;
  readonly default?: boolean;
  readonly gateway?: boolean;
  readonly address?: string;
  readonly nodePorts?: Partial<NodePorts>;
  readonly trafficPolicy?: "Local" | "Cluster";
}

export type IngressField = boolean | IngressSettings;

const usualNodePorts: NodePorts = { http: 30_080, https: 30_443 };

const addressProblem = (text: string): string | undefined =>
  parseAddress(text) === undefined ? "is not an IPv4 address, as 10.0.0.20 is." : undefined;

export const ingressField: AddonField<IngressField> = {
  section: "addons",
  name: "ingress",
  schema(kit) {
    const { either, flag, section, text, integer, choice, policies, hints } = kit;
    const byAdmin = { access: "admin", fixed: false, secret: false } as const;
    const nodePort = (protocol: keyof NodePorts) =>
      integer(1, 65_535)
        .optional()
        .describe(`Default: ${usualNodePorts[protocol]}.`)
        .register(policies, byAdmin)
        .register(hints, { realigns: true });
    return either(
      flag().register(policies, byAdmin),
      section({
        replicas: replicasField(kit, "2, or 1 where only one node can take them"),
        args: argsField(kit, "Traefik"),
        default: flag()
          .optional()
          .describe("Whether `traefik` is the default IngressClass. Default: true.")
          .register(policies, byAdmin),
        gateway: flag()
          .optional()
          .describe("Whether to install the Gateway API, with a GatewayClass and a Gateway. Default: true.")
          .register(policies, byAdmin),
        address: text(addressProblem)
          .optional()
          .describe("The address to ask the load balancer for. Default: any that is free.")
          .register(policies, byAdmin),
        nodePorts: section({ http: nodePort("http"), https: nodePort("https") })
          .optional()
          .describe("The ports at which every node answers, in a cluster with no load balancer.")
          .register(hints, { itemized: true }),
        trafficPolicy: choice(["Local", "Cluster"])
          .optional()
          .describe("The Service's externalTrafficPolicy. Default: Local with a load balancer, and Cluster without.")
          .register(policies, byAdmin),
      }),
      (input) => typeof input === "object",
    )
      .describe("Traefik, for Ingress and the Gateway API.")
      .register(hints, { realigns: true });
  },
};

/** Returns nothing in a cluster that has a load balancer. */
export function nodePortsOf(cluster: AddonCluster<IngressField>): NodePorts | undefined {
  const { http = usualNodePorts.http, https = usualNodePorts.https } = settingsOf(cluster.value).nodePorts ?? {};
  return cluster.has("loadBalancer") ? undefined : { http, https };
}

export function ingressProblems(cluster: AddonCluster<IngressField>): SpecProblem[] {
  const { address, nodePorts: given } = settingsOf(cluster.value);
  const nodePorts = nodePortsOf(cluster);
  const problem = (field: string, message: string): SpecProblem[] => [
    { path: ["addons", "ingress", field], message, given: ["addons", "loadBalancer"] },
  ];
  if (!nodePorts) return given ? problem("nodePorts", "are not used with addons.loadBalancer. Remove them.") : [];
  if (address)
    return problem("address", "needs a load balancer to give it. Turn on addons.loadBalancer, or remove it.");
  if (nodePorts.http === nodePorts.https) return problem("nodePorts", "http and https need a port each.");
  const outside = Object.values(nodePorts).find((port) => port < 30_000 || port > 32_767);
  if (!outside || JSON.stringify(cluster.spec).includes("service-node-port-range")) return [];
  return problem(
    "nodePorts",
    `${outside} is outside 30000-32767. To use it, set service-node-port-range in kubernetes.apiServer.args.`,
  );
}
