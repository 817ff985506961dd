/** `pod-network`: the control plane tells the network plug-ins which pod subnet is on which node. */
import { type Data, type EndpointDefinition, memoize } from "../sdk/index.ts";

export interface NodeRoute {
  readonly nodeName: string;
  readonly address: string;
  readonly subnet: string;
}

/**
 * Every node holds the routes to all others. So they come in pages, each a text with a line for each of some
 * neighbouring subnets. A node then has few values to keep and compare, and a new node changes only one of them.
 */
const prefix = "routes/";
const subnetsInPage = 64;

function placeOf(subnet: string): { key: string; line: number } {
  const [first, second, third] = subnet.split(".");
  const line = Number(third) % subnetsInPage;
  return { key: `${prefix}${first}.${second}.${Number(third) - line}`, line };
}

export function pagesOf(routes: readonly NodeRoute[]): Data {
  const pages = new Map<string, string[]>();
  for (const { nodeName, address, subnet } of routes) {
    const { key, line } = placeOf(subnet);
    const lines = pages.get(key) ?? [];
    lines[line] = `${subnet} ${address} ${nodeName}\n`;
    pages.set(key, lines);
  }
  return Object.fromEntries([...pages].map(([key, lines]) => [key, lines.join("")]));
}

const validLine = /[\d.]+\/\d+ [\d.]+ \S+\n/y;

/** Subnets and addresses go into commands, so a line that has anything else in their place is left out. */
export function routesOn(page: string): NodeRoute[] {
  const routes: NodeRoute[] = [];
  for (let start = 0, end = page.indexOf("\n"); end >= 0; start = end + 1, end = page.indexOf("\n", start)) {
    validLine.lastIndex = start;
    if (!validLine.test(page)) continue;
    const first = page.indexOf(" ", start);
    const second = page.indexOf(" ", first + 1);
    routes.push({
      subnet: page.slice(start, first),
      address: page.slice(first + 1, second),
      nodeName: page.slice(second + 1, end),
    });
  }
  return routes;
}

/** The routes to all nodes. It stays the same object until one of them changes. */
export class RouteTable {
  readonly pages: ReadonlyMap<string, string>;
  private readonly found = new Map<string, NodeRoute | undefined>();

  constructor(data: Data) {
    const keys = Object.keys(data).filter((key) => key.startsWith(prefix));
    this.pages = new Map(keys.sort().map((key) => [key, data[key] ?? ""]));
  }

  routeTo(nodeName: string): NodeRoute | undefined {
    if (!this.found.has(nodeName)) {
      const ending = ` ${nodeName}\n`;
      const page = [...this.pages.values()].find((text) => text.includes(ending)) ?? "";
      const route = routesOn(page).find((each) => each.nodeName === nodeName);
      this.found.set(nodeName, route);
    }
    return this.found.get(nodeName);
  }
}

const tableIn = memoize((data: Data) => new RouteTable(data));

const provider: EndpointDefinition<{ publish(routes: readonly NodeRoute[]): void }> = {
  interface: "pod-network",
  role: "provider",
  bind: ({ relations }) => ({
    publish(routes) {
      const pages = pagesOf(routes);
      for (const relation of relations) {
        const others = Object.fromEntries(Object.keys(relation.ownApplicationData).map((key) => [key, ""]));
        relation.publishApplication({ ...others, ...pages });
      }
    },
  }),
};

const requirer: EndpointDefinition<{ readonly name: string; readonly routes: RouteTable }> = {
  interface: "pod-network",
  role: "requirer",
  bind: ({ name, relations }) => ({ name, routes: tableIn(relations[0]?.applicationData ?? {}) }),
};

export const podNetwork = { provider, requirer };
