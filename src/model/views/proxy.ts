import { parseEndpoint } from "../../basics/endpoints.ts";
import { engineTraits } from "../../engines/traits.ts";
import { rangesOf } from "../../spec/rules.ts";
import type { State } from "../state/state.ts";
import type { ProxyView } from "./view.ts";

/** Returns the cluster's proxy, with all that must not go through it. */
export function proxyOf(state: State): ProxyView | undefined {
  const { spec } = state.cluster;
  const { proxy, apiEndpoint = "" } = spec.network;
  if (!proxy) return;
  const direct = [
    "localhost",
    "127.0.0.1",
    ...rangesOf(spec).map(([, range]) => range),
    ...engineTraits(spec.engine).innerDomains(spec),
    parseEndpoint(apiEndpoint)?.host ?? [],
    ...proxy.noProxy,
  ];
  const machines = state.all("machine");
  return {
    http: proxy.http,
    https: proxy.https,
    direct: [...new Set(direct.flat())],
    nodes: Object.fromEntries(machines.flatMap(({ node }) => (node ? [[node.name, node.address]] : []))),
    forming:
      !state.cluster.readyVersion && machines.some(({ node, life, fault }) => life === "alive" && !node && !fault),
  };
}
