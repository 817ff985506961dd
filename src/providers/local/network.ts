/** A cluster's bridge, and the links from it to the machines. */

import { createServer } from "node:net";
import { addressIn, overlaps, parseCidr, subnetsOf } from "../../basics/cidr.ts";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { pause, systemClock } from "../../system/clock.ts";
import { run } from "../../system/processes/run.ts";
import type { ClusterRef } from "../provider.ts";
import { spareAddresses } from "./traits.ts";

/** All that is made for a cluster is named after its UUID, so that alone is enough to find it and remove it. */
export type ClusterId = Pick<ClusterRef, "uuid">;

const pools = ["10.213.0.0/16", "172.29.0.0/16", "192.168.128.0/17"];
export const linkPrefix = "ksn";
/** The bridge has the first address of a /24. After the machines' come the spare ones, and the last is for `apiAddress: auto`. */
export const hostNumbers = { first: 2, last: spareAddresses.first - 1 } as const;

export const bridgeOf = ({ uuid }: ClusterId): string => `${linkPrefix}${uuid.slice(0, 8)}`;
export const linkOf = (cluster: ClusterId, host: number): string => `${bridgeOf(cluster)}-${host}`;
/** The MAC address follows from the IP address, so that neighbours' caches are still right after a machine restarts. */
const macOf = (address: string): string =>
  ["02", "4b", ...address.split(".").map((part) => Number(part).toString(16).padStart(2, "0"))].join(":");
export const batch = (lines: readonly string[], ...prefix: string[]): Promise<unknown> =>
  run([...prefix, "ip", "-batch", "-"], { input: `${lines.join("\n")}\n` });

/** Homes share the network namespace, and an abstract socket is the one lock with that scope. It dies with its holder. */
export async function withNetworkLock<T>(task: () => Promise<T>): Promise<T> {
  for (const deadline = Date.now() + 60_000; ; await pause(systemClock, 25)) {
    const server = createServer((socket) => socket.destroy());
    const failure = await new Promise<Error | undefined>((resolve) =>
      server.once("error", resolve).listen("\0keelson-network", () => resolve(undefined)),
    );
    if (!failure) return task().finally(() => server.close());
    if (errnoOf(failure) !== "EADDRINUSE" || Date.now() > deadline) throw failure;
  }
}

/** The ranges that this machine already routes somewhere, leaving out default routes and the halves that VPNs use. */
export async function routedRanges(): Promise<{ range: string; device: string }[]> {
  const { stdout } = await run(["ip", "-json", "-4", "route", "show", "table", "all"]);
  const routes = JSON.parse(stdout || "[]") as { dst: string; dev?: string; type?: string }[];
  return routes
    .map(({ dst, dev = "" }) => ({ range: dst.includes("/") ? dst : `${dst}/32`, device: dev }))
    .filter(({ range }) => (parseCidr(range)?.prefix ?? 0) >= 8);
}

/** The search starts at a place of the cluster's own, so that homes seldom choose a range that another will want back after a reboot. */
export function freeSubnet({ uuid }: ClusterId, taken: readonly string[]): string {
  for (const pool of pools) {
    const subnets = [...subnetsOf(pool, 24)];
    const start = Number.parseInt(uuid.slice(0, 8), 16) % subnets.length;
    const inTurn = [...subnets.slice(start), ...subnets.slice(0, start)];
    const chosen = inTurn.find((subnet) => !taken.some((range) => overlaps(range, subnet)));
    if (chosen) return chosen;
  }
  throw new KeelsonError("failed", `no /24 is free for the machines in ${pools.join(", ")}`);
}

export const subnetAround = (address: string): string => `${addressIn(`${address}/24`, 0)}/24`;

export function chooseSubnet(cluster: ClusterRef, routed: readonly string[]): string {
  const { podCidr, serviceCidr, apiAddress = "auto" } = cluster.spec.network;
  if (apiAddress !== "auto") return subnetAround(apiAddress);
  return freeSubnet(cluster, [...routed, podCidr, serviceCidr]);
}

async function linkNames(): Promise<string[]> {
  const { stdout } = await run(["ip", "-json", "link", "show"]);
  return (JSON.parse(stdout) as { ifname: string }[]).map(({ ifname }) => ifname);
}

export async function createBridge(cluster: ClusterId, subnet: string): Promise<void> {
  const bridge = bridgeOf(cluster);
  const gateway = addressIn(subnet, 1);
  const rival = (await routedRanges()).find(
    ({ range, device }) => device.startsWith(linkPrefix) && device !== bridge && overlaps(range, subnet),
  );
  if (rival)
    throw new KeelsonError(
      "failed",
      `this cluster's range ${subnet} is now in use on ${rival.device}`,
      "Remove the cluster that has it.",
    );
  const create = (await linkNames()).includes(bridge)
    ? []
    : [`link add ${bridge} address ${macOf(gateway)} type bridge`];
  await batch([...create, `address replace ${gateway}/24 dev ${bridge}`, `link set ${bridge} up`]);
}

/** A link also goes by itself some time after its machine, so one may vanish under the command. */
async function deleteLinks(matches: (name: string) => boolean): Promise<void> {
  const names = (await linkNames()).filter(matches);
  if (names.length === 0) return;
  const { stderr } = await run(["ip", "-force", "-batch", "-"], {
    input: names.map((name) => `link delete ${name}\n`).join(""),
    mayFail: true,
  });
  if ((await linkNames()).some(matches))
    throw new KeelsonError("failed", `could not delete ${names.join(", ")}: ${stderr.trim()}`);
}

export const disconnect = (cluster: ClusterId, host: number): Promise<void> =>
  deleteLinks((name) => name === linkOf(cluster, host));
export const deleteBridge = (cluster: ClusterId): Promise<void> =>
  deleteLinks((name) => name.startsWith(bridgeOf(cluster)));

/**
 * Clusters are IPv4. With IPv6 off, a recent kube-proxy keeps no second set of rules, which costs as much as the first.
 * Loopback keeps its address, since many servers listen on ::1.
 */
const withoutIpv6 = `cd /proc/sys/net/ipv6/conf 2>/dev/null && echo 1 >all/disable_ipv6 && echo 0 >lo/disable_ipv6; exec "$@"`;

/** Gives the network namespace of process `pid` its `eth0`. Even with no egress it needs a default route, for service addresses. */
export async function connect(cluster: ClusterId, subnet: string, host: number, pid: number): Promise<void> {
  const link = linkOf(cluster, host);
  const address = addressIn(subnet, host);
  await batch([
    `link add ${link} type veth peer name eth0 address ${macOf(address)} netns ${pid}`,
    `link set ${link} master ${bridgeOf(cluster)} up`,
  ]);
  const inside = [
    "link set lo up",
    `address add ${address}/24 dev eth0`,
    "link set eth0 up",
    `route add default via ${addressIn(subnet, 1)}`,
  ];
  await batch(inside, "nsenter", `--target=${pid}`, "--net", "sh", "-c", withoutIpv6, "sh");
}
