import type { EngineTraits } from "../engine-traits.ts";

export const swarmTraits: EngineTraits = {
  runsOperators: false,
  // The managers know nothing of a container that is not a service's task.
  listsEveryWorkload: false,
  drainsOnlyNode: true,
  // As they thaw, its managers find every heartbeat overdue, and give the nodes up with their tasks.
  bearsFreezing: false,
  hasPodNetworks: false,
  hasAddons: false,
  hasTaints: false,
  controlGroup: { name: "managers", role: "manager" },
  magnum: {
    coe: "swarm-mode",
    takesNetworkDriver: (driver) => driver === "docker",
    refusals: { upgrade: "Keelson cannot upgrade a swarm: Docker comes from its servers' packages." },
  },
  clientScheme: "tcp",
  credentialsCommand: "docker-env",
  connectLine: (cluster) => `eval "$(keelson docker-env ${cluster})"`,
  innerDomains: () => [],
};
