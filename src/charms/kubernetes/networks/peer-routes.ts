/** The commands that lead from one node to all the others. Only the pages of routes that have changed are read again. */

import { type NodeRoute, type RouteTable, routesOn } from "../../../interfaces/pod-network.ts";
import { type Context, sha256 } from "../../../sdk/index.ts";

export interface Paths {
  /** Its routes carry this protocol number, so that it finds its own and touches no others. */
  readonly protocol: number;
  /** Lines for `ip -batch` and `bridge -batch` that lead to one other node. */
  pathTo(peer: NodeRoute): {
    readonly route: string;
    readonly ip?: readonly string[];
    readonly bridge?: readonly string[];
  };
}

/** Each text is whole lines. */
interface Texts {
  readonly subnets: string;
  readonly ip: string;
  readonly bridge: string;
  /** It changes whenever one of the texts does. */
  readonly stamp: string;
}

export interface PeerRoutes extends Texts {
  /** The subnets are split only when the kernel's routes are read. As JSON, the stamp stands for them. */
  readonly destinations: Iterable<string> & { readonly stamp: string };
}

interface RenderedPage extends Texts {
  readonly source: string;
}

interface Remembered {
  readonly table: RouteTable;
  readonly pages: ReadonlyMap<string, RenderedPage>;
  readonly routes: PeerRoutes;
}

const textOf = (lines: readonly string[]): string => (lines.length > 0 ? `${lines.join("\n")}\n` : "");

function render(paths: Paths, source: string, ownName: string): RenderedPage {
  const subnets: string[] = [];
  const ipLines: string[] = [];
  const bridgeLines: string[] = [];
  const protocol = ` proto ${paths.protocol}`;
  for (const peer of routesOn(source)) {
    if (peer.nodeName === ownName) continue;
    const { route, ip, bridge } = paths.pathTo(peer);
    if (ip) ipLines.push(...ip);
    if (bridge) bridgeLines.push(...bridge);
    ipLines.push(`route replace ${peer.subnet} ${route}${protocol}`);
    subnets.push(peer.subnet);
  }
  return { source, subnets: textOf(subnets), ip: textOf(ipLines), bridge: textOf(bridgeLines), stamp: sha256(source) };
}

function combine(pages: readonly RenderedPage[]): PeerRoutes {
  // Unlike `join`, adding strings copies none of them.
  const all = (part: keyof Texts): string => pages.reduce((text, page) => text + page[part], "");
  const stamp = sha256(all("stamp"));
  return {
    subnets: all("subnets"),
    ip: all("ip"),
    bridge: all("bridge"),
    stamp,
    destinations: {
      stamp,
      *[Symbol.iterator]() {
        for (const { subnets } of pages) yield* subnets.split("\n").slice(0, -1);
      },
    },
  };
}

export function peerRoutes(paths: Paths, table: RouteTable, ownName: string, memory: Context["memory"]): PeerRoutes {
  const memoryKey = `routes from ${ownName}`;
  const last = memory.get(memoryKey) as Remembered | undefined;
  if (last?.table === table) return last.routes;
  const pages = new Map<string, RenderedPage>();
  for (const [key, source] of table.pages) {
    const earlier = last?.pages.get(key);
    pages.set(key, earlier?.source === source ? earlier : render(paths, source, ownName));
  }
  const routes = combine([...pages.values()]);
  memory.set(memoryKey, { table, pages, routes } satisfies Remembered);
  return routes;
}
