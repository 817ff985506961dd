/** Traefik, for Ingress and the Gateway API. */
import { addonVersion, type Components } from "../../releases/components.ts";
import type { Config } from "../../sdk/index.ts";
import { type AddonCluster, defineAddon } from "../addon.ts";
import { deployerApplication } from "../deployer.ts";
import { argsConfig, isTurnedOn, settingsOf, workloadConfig } from "../workload-field.ts";
import { definitions, traefikCharm } from "./charm.ts";
import { type IngressField, ingressField, ingressProblems, nodePortsOf } from "./field.ts";
import { imageOf, place } from "./manifests.ts";

function configOf(cluster: AddonCluster<IngressField>, components: Components): Config {
  const { replicas, args = {}, address = "", gateway = true, trafficPolicy, ...rest } = settingsOf(cluster.value);
  const groups = Object.values(cluster.spec.nodeGroups);
  const count = (role: string): number =>
    groups
      .filter((group) => group.role === role && group.taints.length === 0)
      .reduce((sum, group) => sum + group.count, 0);
  const usableNodes = count("worker") || count("control-plane") || 1;
  const nodePorts = nodePortsOf(cluster);
  // Traefik takes a flag's name in any case, and its documentation mixes them.
  const flags = Object.fromEntries(Object.entries(args).map(([name, value]) => [name.toLowerCase(), value]));
  return {
    ...workloadConfig(cluster, addonVersion(components, "traefik"), replicas ?? Math.min(2, usableNodes)),
    ...argsConfig("program-settings", flags),
    "gateway-api-version": gateway ? addonVersion(components, "gatewayApi") : "",
    "default-class": rest.default ?? true,
    // It faces the outside and reads every Secret, so it stays off the control planes while a worker can take it.
    "on-control-plane": count("worker") === 0,
    "traffic-policy": trafficPolicy ?? (nodePorts ? "Cluster" : "Local"),
    address,
    ...(nodePorts && { "http-node-port": nodePorts.http, "https-node-port": nodePorts.https }),
  };
}

export const traefik = defineAddon<IngressField>({
  field: ingressField,
  isEnabled: isTurnedOn,
  check: ingressProblems,

  components: ["traefik", "gatewayApi"],
  definitions: [{ ...definitions, component: "gatewayApi" }],
  images: [
    {
      name: "traefik",
      title: "Traefik",
      reference: imageOf,
      version: (components) => addonVersion(components, "traefik"),
    },
  ],

  hostRequirements: (cluster) => ({
    ports: Object.values(nodePortsOf(cluster) ?? {}).map((number) => ({ number, protocol: "tcp", openTo: "clients" })),
  }),

  entrance(cluster, port, addresses) {
    if (port !== 80 && port !== 443) return;
    const nodePorts = nodePortsOf(cluster);
    if (nodePorts) return { port: port === 80 ? nodePorts.http : nodePorts.https };
    const address = addresses[0]?.split(":")[0];
    return address ? { address, port } : undefined;
  },

  secretWatchers: [place],

  applications: [
    {
      ...deployerApplication(traefikCharm),
      config: configOf,
      fieldsBehind: {
        replicas: "addons.ingress.replicas",
        "program-settings": "addons.ingress.args",
        "default-class": "addons.ingress.default",
        "traffic-policy": "addons.ingress.trafficPolicy",
        address: "addons.ingress.address",
        "http-node-port": "addons.ingress.nodePorts.http",
        "https-node-port": "addons.ingress.nodePorts.https",
      },
      removal: "Ingresses and routes stop answering; they stay, and so do the definitions that they need",
    },
  ],
  milestone: ({ hasExternalNetwork }) => (hasExternalNetwork ? undefined : "ingress"),
});
