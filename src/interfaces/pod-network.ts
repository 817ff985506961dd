/** `pod-network`: the control plane tells the network plug-ins which pod subnet is on which node. */
import type { Data, EndpointDefinition } from "../sdk/index.ts";

export interface NodeRoute {
  readonly nodeName: string;
  readonly address: string;
  readonly subnet: string;
}

/** Each node has a key of its own, so that a new node is one small change to every other. */
const prefix = "node/";

const provider: EndpointDefinition<{ publish(routes: readonly NodeRoute[]): void }> = {
  interface: "pod-network",
  role: "provider",
  bind: ({ relations }) => ({
    publish(routes) {
      for (const relation of relations) {
        const changes: Record<string, string> = {};
        for (const key of Object.keys(relation.ownApplicationData)) changes[key] = "";
        for (const { nodeName, address, subnet } of routes) changes[prefix + nodeName] = `${subnet} ${address}`;
        relation.publishApplication(changes);
      }
    },
  }),
};

function routesIn(data: Data): NodeRoute[] {
  const routes: NodeRoute[] = [];
  for (const key of Object.keys(data).sort()) {
    const value = data[key] ?? "";
    if (!key.startsWith(prefix) || !/^[\d.]+\/\d+ [\d.]+$/.test(value)) continue;
    const gap = value.indexOf(" ");
    routes.push({ nodeName: key.slice(prefix.length), subnet: value.slice(0, gap), address: value.slice(gap + 1) });
  }
  return routes;
}

const requirer: EndpointDefinition<{ readonly name: string; readonly routes: readonly NodeRoute[] }> = {
  interface: "pod-network",
  role: "requirer",
  bind: ({ name, relations }) => ({
    name,
    routes: routesIn(relations[0]?.applicationData ?? {}),
  }),
};

export const podNetwork = { provider, requirer };
