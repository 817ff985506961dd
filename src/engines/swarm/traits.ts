import type { EngineTraits } from "../traits.ts";

export const swarmTraits: EngineTraits = {
  runsOperators: false,
  // The managers know nothing of a container that is not a service's task.
  listsEveryWorkload: false,
  hasPodNetworks: false,
  hasTaints: false,
  upgradeObstacle: "Keelson cannot upgrade a swarm: Docker comes from its servers' packages.",
  controlGroup: { name: "managers", role: "manager" },
  magnumName: "swarm-mode",
  clientScheme: "tcp",
  credentialsCommand: "docker-env",
  connectLine: (cluster) => `eval "$(keelson docker-env ${cluster})"`,
  innerDomains: () => [],
};
