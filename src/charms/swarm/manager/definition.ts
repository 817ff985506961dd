import { dockerInterface } from "../../../interfaces/docker.ts";
import { swarmInterface } from "../../../interfaces/swarm.ts";
import { type Context, option } from "../../../sdk/index.ts";
import { swarmNodeOptions } from "../node/node.ts";

/** With this key in the peers' application data, the founder starts from this artifact. */
export const restoreKey = "restore";
export const snapshotArtifact = "swarm-snapshot";

/** These are the options that a user may set. The engine sets the others. */
export const managerOptions = {
  ...swarmNodeOptions,
  tls: option.boolean(
    "Serve the API with mutual TLS. Without it, whoever reaches the port is root on every node.",
    true,
  ),
};

export const options = {
  ...managerOptions,
  "address-pool": option.string("The range that overlay networks come from."),
};

/**
 * The peers' application data names the `founder`, and then the `swarm` that it founded, each once. Each unit says where
 * its `api` is, while it is a manager.
 */
export const endpoints = {
  peers: swarmInterface.peer,
  swarm: swarmInterface.provider,
  docker: dockerInterface.provider,
};

export type ManagerContext = Context<typeof options, typeof endpoints>;
