/** `pod-network`: the control plane tells the network plug-ins which pod subnet is on which node. */
import type { EndpointDefinition } from "../sdk/index.ts";

export interface NodeRoute {
  readonly nodeName: string;
  readonly address: string;
  readonly subnet: string;
}

/** One key for each node, so that a new node is one small change to every other. */
const prefix = "node/";

const provider: EndpointDefinition<{ publish(routes: readonly NodeRoute[]): void }> = {
  interface: "pod-network",
  role: "provider",
  bind: ({ relations }) => ({
    publish(routes) {
      const current = Object.fromEntries(
        routes.map(({ nodeName, address, subnet }) => [prefix + nodeName, `${subnet} ${address}`]),
      );
      for (const relation of relations) {
        const cleared = Object.fromEntries(Object.keys(relation.ownApplicationData).map((key) => [key, ""]));
        relation.publishApplication({ ...cleared, ...current });
      }
    },
  }),
};

const requirer: EndpointDefinition<{ readonly name: string; readonly routes: readonly NodeRoute[] }> = {
  interface: "pod-network",
  role: "requirer",
  bind: ({ name, relations }) => ({
    name,
    routes: Object.entries(relations[0]?.applicationData ?? {})
      .flatMap(([key, value]) => {
        const [, subnet, address] = /^([\d.]+\/\d+) ([\d.]+)$/.exec(value) ?? [];
        return key.startsWith(prefix) && subnet && address
          ? [{ nodeName: key.slice(prefix.length), subnet, address }]
          : [];
      })
      .sort((a, b) => (a.nodeName < b.nodeName ? -1 : 1)),
  }),
};

export const podNetwork = { provider, requirer };
