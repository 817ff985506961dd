/** A cluster's nftables table, and the IP forwarding that its NAT needs. */

import { writeFile } from "node:fs/promises";
import { providerOf } from "../../spec/provider.ts";
import { readIfPresent } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";
import type { ClusterRef } from "../provider.ts";
import type { ClusterId } from "./network.ts";

const forwardingSwitch = "/proc/sys/net/ipv4/ip_forward";
/** An empty table that says "Keelson turned forwarding on". It is in the kernel so that every home sees it. */
const forwardingMarker = "keelson-forwarding";

const tableNamed = ({ uuid }: ClusterId, hasNat: boolean): string =>
  `keelson-${uuid.slice(0, 8)}${hasNat ? "-nat" : ""}`;
const tableOf = (cluster: ClusterRef): string => tableNamed(cluster, providerOf(cluster.spec, "local").egress);
const nft = (script: string): Promise<unknown> => run(["nft", "--file", "-"], { input: script });
/** The table is declared first, so that deleting it cannot fail. */
const dropTable = (name: string): string => `table ip ${name}\ndelete table ip ${name}\n`;

export const forwardingIsOn = (): boolean => readIfPresent(forwardingSwitch)?.trim() === "1";

export function rulesOf(cluster: ClusterRef, bridge: string, subnet: string): string {
  const provider = providerOf(cluster.spec, "local");
  const { network } = cluster.spec;
  const outward = `iifname "${bridge}" oifname != "${bridge}"`;
  // Link-local holds a cloud's metadata service, which would give pods the credentials of the machine outside.
  const forbidden = provider.egress ? ["169.254.0.0/16", network.podCidr, network.serviceCidr] : ["0.0.0.0/0"];
  const nat = `chain postrouting {
    type nat hook postrouting priority srcnat;
    ip saddr ${subnet} oifname != "${bridge}" masquerade
  }`;
  return `table ip ${tableOf(cluster)} {
  chain forward {
    type filter hook forward priority filter;
    ${forbidden.map((range) => `${outward} ip daddr ${range} reject`).join("\n    ")}
    oifname "${bridge}" iifname != "${bridge}" ct state != { established, related } drop
  }
  ${provider.egress ? nat : ""}
}
`;
}

/** Returns whether it had to turn forwarding on. */
export async function openFirewall(cluster: ClusterRef, bridge: string, subnet: string): Promise<boolean> {
  await nft(dropTable(tableOf(cluster)) + rulesOf(cluster, bridge, subnet));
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
