/** metrics-server, for `kubectl top` and the HorizontalPodAutoscaler. */
import { addonVersion } from "../../releases/components.ts";
import { defineAddon } from "../addon.ts";
import { deployerApplication } from "../deployer.ts";
import {
  type Args,
  argsConfig,
  argsField,
  isTurnedOn,
  replicasField,
  settingsOf,
  workloadConfig,
} from "../workload-field.ts";
import { metricsServerCharm } from "./charm.ts";
import { imageOf, serviceName } from "./manifests.ts";

type MetricsField = boolean | { readonly replicas?: number; readonly args?: Args };

export const metricsServer = defineAddon<MetricsField>({
  field: {
    section: "addons",
    name: "metrics",
    schema: (kit) =>
      kit
        .either(
          kit.flag().register(kit.policies, { access: "admin", fixed: false, secret: false }),
          kit.section({ replicas: replicasField(kit, "1"), args: argsField(kit, "metrics-server") }),
          (input) => typeof input === "object",
        )
        .describe("metrics-server, for `kubectl top` and the HorizontalPodAutoscaler."),
  },
  isEnabled: isTurnedOn,

  components: ["metricsServer"],
  images: [
    {
      name: "metrics-server",
      title: "metrics-server",
      reference: imageOf,
      version: (components) => addonVersion(components, "metricsServer"),
    },
  ],

  applications: [
    {
      ...deployerApplication(metricsServerCharm, {
        serving: { commonName: serviceName, usages: ["server"], names: [serviceName] },
      }),
      config(cluster, components) {
        const { replicas = 1, args } = settingsOf(cluster.value);
        return {
          ...workloadConfig(cluster, addonVersion(components, "metricsServer"), replicas),
          ...argsConfig("program-settings", args),
        };
      },
      fieldsBehind: { replicas: "addons.metrics.replicas", "program-settings": "addons.metrics.args" },
      removal: "`kubectl top` stops working, and so does scaling by processor or memory",
    },
  ],
  milestone: ({ hasExternalNetwork }) => (hasExternalNetwork ? undefined : "metrics"),
});
