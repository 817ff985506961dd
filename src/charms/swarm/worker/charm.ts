import { dockerInterface } from "../../../interfaces/docker.ts";
import { swarmInterface } from "../../../interfaces/swarm.ts";
import { attempt, defineCharm, terminated, waiting } from "../../../sdk/index.ts";
import { drainLimitOption, vacate } from "../../machine/disruption.ts";
import {
  announce,
  askDocker,
  join,
  leave,
  makeWayForDocker,
  membershipOf,
  nodeStatus,
  startAfresh,
  swarmNodeOptions,
  wasRemoved,
} from "../node/node.ts";
import { faultOf, faultOfAuthority } from "../node/state.ts";

export const swarmWorker = defineCharm({
  name: "swarm-worker",
  options: {
    ...swarmNodeOptions,
    "max-unavailable": drainLimitOption,
  },
  endpoints: { swarm: swarmInterface.requirer, docker: dockerInterface.provider },

  async reconcile(context) {
    const { swarm } = context.endpoints;
    const { own, silence } = await askDocker(context);
    const fault = swarm.nodeId
      ? ((await faultOf(context.host, own)) ?? faultOfAuthority(context.host, swarm))
      : undefined;
    if (wasRemoved(swarm, own)) return startAfresh(context, swarm, own);
    if (own || fault) swarm.declareUnfit(fault?.reason);
    if (fault) {
      const what = `the managers to remove its old node, as ${fault.reason}`;
      return waiting(what, { on: swarm, detail: fault.detail, retryIn: 3000 });
    }
    await makeWayForDocker(context, swarm);
    if (!own) throw silence;
    if (own.LocalNodeState !== "inactive" || swarm.nodeId)
      return nodeStatus(context, swarm, await announce(context, swarm, own));
    await join(context, swarm);
    return nodeStatus(context, swarm, await announce(context, swarm, await membershipOf(context)));
  },

  async remove(context) {
    const { config, endpoints, host } = context;
    if (endpoints.swarm.nodeId) vacate(host, endpoints.swarm, "leave", config["drain-timeout"]);
    // The leader removes the node whether or not its daemon could say goodbye.
    await attempt(() => leave(context));
    return terminated();
  },
});
