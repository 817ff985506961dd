/** Reads the kernel's network through `nft`, `iptables` and `ip`, and says which parts of a fixture it lacks. */

import type { NetworkParts } from "../sdk/host.ts";
import type { System } from "./system.ts";

type Run = System["run"];
type Part<K extends keyof NetworkParts> = NonNullable<NetworkParts[K]>;

/** Only the chain is listed, since a whole table grows with the cluster's Services. nft 1.0.6 lists one in each run. */
async function missingChain(run: Run, table: string, chain: string, rules: readonly string[] = []): Promise<string[]> {
  const { stdout } = await run(["nft", "list", "chain", ...table.split(" "), chain], { mayFail: true });
  const isWhole = /^\t\t(?!type |comment )\S/m.test(stdout) && rules.every((rule) => stdout.includes(rule));
  return isWhole ? [] : [`the rules of the nftables chain ${table} ${chain}`];
}

async function missingRules(run: Run, { table, chain, rules }: Part<"iptables">[number]): Promise<string[]> {
  const command = ["iptables", "--wait", "--table", table, "--list-rules", ...(chain ? [chain] : [])];
  const { stdout } = await run(command, { mayFail: true });
  return rules.filter((rule) => !stdout.includes(rule)).map((rule) => `\`${rule}\` in the iptables table ${table}`);
}

interface Link {
  readonly ifname?: string;
  readonly flags?: readonly string[];
  readonly master?: string;
  readonly addr_info?: readonly { readonly local?: string }[];
}

async function missingLinks(run: Run, wanted: Part<"links">): Promise<string[]> {
  if (wanted.length === 0) return [];
  const links = JSON.parse((await run(["ip", "-json", "address", "show"])).stdout) as Link[];
  return wanted.flatMap(({ name, master, address }) => {
    const link = links.find(({ ifname }) => ifname === name);
    if (!link?.flags?.includes("UP")) return [`the link ${name}`];
    if (master && link.master !== master) return [`${name} as a port of ${master}`];
    if (address && !link.addr_info?.some(({ local }) => local === address)) return [`${address} on ${name}`];
    return [];
  });
}

async function missingRoutes(run: Run, { protocol, destinations }: Part<"routes">): Promise<string[]> {
  const wanted = [...destinations];
  if (wanted.length === 0) return [];
  const { stdout } = await run(["ip", "-oneline", "route", "show", "proto", `${protocol}`]);
  const held = new Set(stdout.split("\n").map((line) => line.split(" ")[0]));
  return wanted.filter((each) => !held.has(each)).map((each) => `the route to ${each}`);
}

async function missingWay(run: Run, address: string): Promise<string[]> {
  return (await run(["ip", "route", "get", address], { mayFail: true })).code === 0 ? [] : [`a route to ${address}`];
}

export async function missingParts(run: Run, parts: NetworkParts): Promise<string[]> {
  const { nftables = [], iptables = [], links = [], routes, routable = [] } = parts;
  const found = await Promise.all([
    ...nftables.flatMap(({ table, chains, rules }) => chains.map((chain) => missingChain(run, table, chain, rules))),
    ...iptables.map((table) => missingRules(run, table)),
    missingLinks(run, links),
    routes ? missingRoutes(run, routes) : [],
    ...routable.map((address) => missingWay(run, address)),
  ]);
  return found.flat();
}
