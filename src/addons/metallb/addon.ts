/** MetalLB in layer 2, for Services of type LoadBalancer. */
import { providerTraits } from "../../providers/traits.ts";
import { addonVersion } from "../../releases/components.ts";
import type { Config } from "../../sdk/index.ts";
import { type AddonCluster, defineAddon } from "../addon.ts";
import { deployerApplication } from "../deployer.ts";
import { argsConfig, isTurnedOn, settingsOf, workloadConfig } from "../workload-field.ts";
import { definitions, metallbCharm } from "./charm.ts";
import { type LoadBalancerField, loadBalancerField, loadBalancerProblems } from "./field.ts";
import { healthPort, imageOf, memberlistPort, speaker } from "./manifests.ts";
import { formatRange, rangesIn } from "./ranges.ts";

/** A provider chooses its subnet only when it makes the cluster, so the charm finds that from its machine's address. */
function poolConfig({ spec, value }: AddonCluster<LoadBalancerField>): Config {
  const { addresses = [] } = settingsOf(value);
  const { spareAddresses } = providerTraits(spec.provider.type);
  const ranges = rangesIn(...addresses).sort((one, other) => one.first - other.first);
  return {
    addresses: ranges.map(formatRange).join(" "),
    ...(spareAddresses && { "first-spare": spareAddresses.first, "last-spare": spareAddresses.last }),
  };
}

export const metallb = defineAddon<LoadBalancerField>({
  field: loadBalancerField,
  isEnabled: isTurnedOn,
  check: loadBalancerProblems,

  components: ["metallb"],
  definitions: [{ ...definitions, component: "metallb" }],
  images: (["controller", "speaker"] as const).map((program) => ({
    name: `metallb-${program}`,
    title: `MetalLB ${program}`,
    reference: (version) => imageOf(program, version),
    version: (components) => addonVersion(components, "metallb"),
  })),

  hostRequirements: () => ({
    ports: [
      { number: memberlistPort, protocol: "tcp", openTo: "nodes" },
      { number: memberlistPort, protocol: "udp", openTo: "nodes" },
      { number: healthPort, protocol: "tcp" },
    ],
  }),

  secretWatchers: [speaker],

  applications: [
    {
      ...deployerApplication(metallbCharm),
      config(cluster, components) {
        const settings = settingsOf(cluster.value);
        return {
          ...workloadConfig(cluster, addonVersion(components, "metallb"), 1),
          ...poolConfig(cluster),
          ...argsConfig("controller-settings", settings.controller?.args),
          ...argsConfig("speaker-settings", settings.speaker?.args),
        };
      },
      fieldsBehind: {
        addresses: "addons.loadBalancer.addresses",
        "controller-settings": "addons.loadBalancer.controller.args",
        "speaker-settings": "addons.loadBalancer.speaker.args",
      },
      removal: "Services of type LoadBalancer lose their addresses; objects of your own stay",
    },
  ],
  milestone: ({ hasExternalNetwork }) => (hasExternalNetwork ? undefined : "load balancer"),
});
