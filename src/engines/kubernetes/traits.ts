import type { EngineTraits } from "../traits.ts";

export const kubernetesTraits: EngineTraits = {
  runsOperators: true,
  listsEveryWorkload: true,
  hasPodNetworks: true,
  hasTaints: true,
  controlGroup: { name: "control", role: "control-plane" },
  magnumName: "kubernetes",
  clientScheme: "https",
  credentialsCommand: "kubeconfig",
  connectLine: (cluster) => `keelson kubeconfig ${cluster} > ${cluster}.kubeconfig`,
  innerDomains: ({ network }) => [".svc", `.${network.dnsDomain}`],
};
