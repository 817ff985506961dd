/** The CNI configuration that both networks share, and the way to call its plug-ins as the runtime does. */

import type { CommandResult, Host } from "../../../sdk/index.ts";

export const networkName = "keelson";
export const podBridge = "cni0";
/** It has a file for each address in use, which begins with the id of the sandbox that has it. */
export const addressDirectory = `/run/keelson/ipam/${networkName}`;
const cniVersion = "1.0.0";

/** The plug-ins that the controller supplies are here. */
export const cniDirectory = "/opt/keelson/cni";

/** A node that still runs its host's own packages has the plug-ins here. */
export const hostCniDirectory = (host: Host): string =>
  host.list("/usr/lib/cni").includes("bridge") ? "/usr/lib/cni" : "/usr/libexec/cni";

export const pluginsOn = (host: Host): string =>
  host.list(cniDirectory).length > 0 ? cniDirectory : hostCniDirectory(host);

export interface PortMapper extends Plugin {
  /** Without this, it writes its rules with iptables. */
  readonly backend?: "nftables";
}

/** Both networks give the same name and bridge, so they share one record of addresses and pods survive a change. */
export function conflist(subnet: string, mtu: number, portMapper: PortMapper): string {
  const ipam = { type: "host-local", ranges: [[{ subnet }]], dataDir: "/run/keelson/ipam" };
  const plugins = [
    { type: "bridge", bridge: podBridge, isDefaultGateway: true, hairpinMode: true, mtu, ipam },
    portMapper,
  ];
  return `${JSON.stringify({ cniVersion, name: networkName, plugins }, null, 2)}\n`;
}

export interface Plugin {
  readonly type: string;
  readonly [setting: string]: unknown;
}

export interface Sandbox {
  readonly id: string;
  /** The path of its network namespace. */
  readonly namespace: string;
}

export async function callPlugin(
  host: Host,
  verb: "ADD" | "DEL",
  plugin: Plugin,
  { id, namespace }: Sandbox,
): Promise<CommandResult> {
  const directory = pluginsOn(host);
  const environment = [
    `CNI_COMMAND=${verb}`,
    `CNI_CONTAINERID=${id}`,
    `CNI_NETNS=${namespace}`,
    "CNI_IFNAME=eth0",
    `CNI_PATH=${directory}`,
  ];
  const input = JSON.stringify({ cniVersion, name: networkName, ...plugin });
  return host.run(["env", ...environment, `${directory}/${plugin.type}`], { input, mayFail: true });
}
