import { dockerInterface } from "../../interfaces/docker.ts";
import { swarmInterface } from "../../interfaces/swarm.ts";
import { attempt, defineCharm, maintenance, terminated } from "../../sdk/index.ts";
import { vacate } from "../node/disruption.ts";
import {
  announce,
  join,
  leave,
  makeWayForDocker,
  membershipOf,
  nodeStatus,
  swarmNodeOptions,
} from "../swarm-node/node.ts";

export const swarmWorker = defineCharm({
  name: "swarm-worker",
  options: swarmNodeOptions,
  endpoints: { swarm: swarmInterface.requirer, docker: dockerInterface.provider },

  async reconcile(context) {
    const { swarm } = context.endpoints;
    makeWayForDocker(context, swarm);
    let membership = await membershipOf(context);
    if (membership.LocalNodeState === "inactive") {
      await join(context, swarm);
      membership = await membershipOf(context);
    }
    const nodeId = announce(swarm, membership);
    if (swarm.stateOf(nodeId) !== "removed") return nodeStatus(context, swarm, nodeId);
    await leave(context);
    return maintenance("joining again, as the swarm no longer had this node", { retryIn: 0 });
  },

  async remove(context) {
    const { config, endpoints, host } = context;
    if (endpoints.swarm.nodeId) vacate(host, endpoints.swarm, "leave", config["drain-timeout"]);
    // The leader removes the node whether or not its daemon could say goodbye.
    await attempt(() => leave(context));
    return terminated();
  },
});
