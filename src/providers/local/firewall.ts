/** A cluster's nftables table, and the IP forwarding that its NAT needs. */

import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { addressIn } from "../../basics/cidr.ts";
import { providerOf } from "../../spec/provider.ts";
import { readIfPresent } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";
import type { ClusterRef } from "../provider.ts";
import { bridgeOf, type ClusterId } from "./network.ts";
import { isLinkLocal, isLoopback } from "./resolvers.ts";

const forwardingSwitch = "/proc/sys/net/ipv4/ip_forward";
/** An empty table that says "Keelson turned forwarding on". It is in the kernel so that every home sees it. */
const forwardingMarker = "keelson-forwarding";

const tableNamed = ({ uuid }: ClusterId, hasNat: boolean): string =>
  `keelson-${uuid.slice(0, 8)}${hasNat ? "-nat" : ""}`;
const tableOf = (cluster: ClusterRef): string => tableNamed(cluster, providerOf(cluster.spec, "local").egress);
const nft = (script: string): Promise<unknown> => run(["nft", "--file", "-"], { input: script });
/** The table is declared first, so that deleting it cannot fail. */
const dropTable = (name: string): string => `table ip ${name}\ndelete table ip ${name}\n`;

export const bridgeFilterIsLoaded = (): boolean => existsSync("/proc/sys/net/bridge");

export const forwardingIsOn = (): boolean => readIfPresent(forwardingSwitch)?.trim() === "1";

const dns = "meta l4proto { tcp, udp } th dport 53";

/**
 * The kernel passes the machines' questions on to a resolver on the loopback, so no process of Keelson's has to run.
 * Such a resolver answers only the loopback, so they seem to come from there. Nothing else may reach it from the bridge.
 */
function loopbackRelay(bridge: string, subnet: string, resolver: string): string {
  return `chain loopback-guard {
    type filter hook prerouting priority raw;
    iifname "${bridge}" ip daddr 127.0.0.0/8 drop
    iifname "${bridge}" ip saddr 127.0.0.0/8 drop
  }
  chain dns-destination {
    type nat hook prerouting priority dstnat;
    iifname "${bridge}" ip daddr ${addressIn(subnet, 1)} ${dns} dnat to ${resolver}
  }
  chain dns-source {
    type nat hook input priority 100;
    iifname "${bridge}" ip daddr ${resolver} ${dns} snat to 127.0.0.1
  }`;
}

export function rulesOf(cluster: ClusterRef, subnet: string, resolvers: readonly string[]): string {
  const bridge = bridgeOf(cluster);
  const loopback = resolvers.find(isLoopback);
  const provider = providerOf(cluster.spec, "local");
  const { network } = cluster.spec;
  const outward = `iifname "${bridge}" oifname != "${bridge}"`;
  // Link-local holds a cloud's metadata service, which would give pods the credentials of the machine outside.
  // Some clouds have their resolver at the same address, so that one port is let through.
  const allowed = resolvers.filter(isLinkLocal).map((address) => `${outward} ip daddr ${address} ${dns} accept`);
  const forbidden = provider.egress ? ["169.254.0.0/16", network.podCidr, network.serviceCidr] : ["0.0.0.0/0"];
  const nat = `chain postrouting {
    type nat hook postrouting priority srcnat;
    ip saddr ${subnet} oifname != "${bridge}" masquerade
  }`;
  return `table ip ${tableOf(cluster)} {
  chain forward {
    type filter hook forward priority filter;
    ${allowed.join("\n    ")}
    ${forbidden.map((range) => `${outward} ip daddr ${range} reject`).join("\n    ")}
    oifname "${bridge}" iifname != "${bridge}" ct state != { established, related } drop
  }
  ${provider.egress ? nat : ""}
  ${loopback ? loopbackRelay(bridge, subnet, loopback) : ""}
}
`;
}

/** Returns whether it had to turn forwarding on. */
export async function openFirewall(
  cluster: ClusterRef,
  subnet: string,
  resolvers: readonly string[],
): Promise<boolean> {
  // The bridge may lead to the loopback only while the table guards that.
  const loopbackSwitch = `/proc/sys/net/ipv4/conf/${bridgeOf(cluster)}/route_localnet`;
  const hasRelay = resolvers.some(isLoopback);
  if (!hasRelay) await writeFile(loopbackSwitch, "0");
  await nft(dropTable(tableOf(cluster)) + rulesOf(cluster, subnet, resolvers));
  if (hasRelay) await writeFile(loopbackSwitch, "1");
  if (!providerOf(cluster.spec, "local").egress || forwardingIsOn()) return false;
  await nft(`table ip ${forwardingMarker}\n`);
  await writeFile(forwardingSwitch, "1");
  return true;
}

export async function closeFirewall(cluster: ClusterId): Promise<void> {
  await nft(dropTable(tableNamed(cluster, true)) + dropTable(tableNamed(cluster, false)));
  const { stdout } = await run(["nft", "list", "tables", "ip"]);
  if (!stdout.includes(`table ip ${forwardingMarker}\n`) || /^table ip keelson-\w+-nat$/m.test(stdout)) return;
  await writeFile(forwardingSwitch, "0");
  await nft(dropTable(forwardingMarker));
}
