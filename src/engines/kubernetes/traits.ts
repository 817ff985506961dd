import type { EngineTraits } from "../engine-traits.ts";

export const kubernetesTraits: EngineTraits = {
  runsOperators: true,
  listsEveryWorkload: true,
  drainsOnlyNode: false,
  bearsFreezing: true,
  hasPodNetworks: true,
  hasAddons: true,
  hasTaints: true,
  controlGroup: { name: "control", role: "control-plane" },
  magnum: {
    coe: "kubernetes",
    takesNetworkDriver: (driver) => driver !== "docker",
    refusals: {
      tlsDisabled: "Keelson cannot honour tls_disabled: Kubernetes always has TLS.",
      insecureRegistry: "Keelson cannot honour insecure_registry for Kubernetes.",
    },
  },
  clientScheme: "https",
  credentialsCommand: "kubeconfig",
  connectLine: (cluster) => `keelson kubeconfig ${cluster} > ${cluster}.kubeconfig`,
  innerDomains: ({ network }) => [".svc", `.${network.dnsDomain}`],
};
