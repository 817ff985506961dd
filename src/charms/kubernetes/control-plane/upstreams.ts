import { chooseUpstreams, decodeResolvers } from "../../../interfaces/kube-resolvers.ts";
import { resolversOf } from "../node/resolvers.ts";
import type { ControlPlaneContext } from "./definition.ts";

/** A node reports its resolvers once its kubelet gives them to pods. One that has not reported yet is left out. */
export function sendUpstreams({ config, endpoints, host }: ControlPlaneContext): void {
  const { relation, peers } = endpoints.peers;
  const own = decodeResolvers(relation.ownData) ?? resolversOf(host);
  const others = peers.map(({ data }) => decodeResolvers(data)).filter((each) => each !== undefined);
  const workers = endpoints["kube-control"].workers
    .map(({ resolvers }) => resolvers)
    .filter((each) => each !== undefined);
  endpoints["dns-provider"].sendUpstreams(chooseUpstreams([own, ...others], workers, config["pod-cidr"]));
}
