/** What differs between the versions of containerd, runc and the CNI plug-ins. */
import { compareVersions } from "../basics/versions.ts";
import type { Components } from "./components.ts";

export type RuntimeVersions = Pick<Components, "containerd" | "runc" | "cni" | "pause">;

const isAtLeast = (version: string, floor: string): boolean => compareVersions(version, floor) >= 0;

/** Keelson's own networks call these plug-ins. */
export const ownCniPlugins = ["bridge", "host-local", "loopback", "portmap"] as const;

/** These are all the plug-ins of one release. A network that the user brings may call any of them. */
export function cniPlugins(version: string): string[] {
  const interfaces = ["host-device", "ipvlan", "macvlan", "ptp", "vlan"];
  const addresses = ["dhcp", "static"];
  const chained = ["bandwidth", "firewall", "sbr", "tuning", "vrf"];
  const names = [...ownCniPlugins, ...interfaces, ...addresses, ...chained];
  if (isAtLeast(version, "1.2.0")) names.push("dummy");
  if (isAtLeast(version, "1.3.0")) names.push("tap");
  return names.sort();
}

/** Returns the ids of all that a node needs before it can start a pod. */
export function runtimeArtifacts(versions: RuntimeVersions, hasExternalNetwork: boolean): string[] {
  const plugins = hasExternalNetwork ? cniPlugins(versions.cni) : ownCniPlugins;
  return [
    `containerd@${versions.containerd}`,
    `containerd-shim-runc-v2@${versions.containerd}`,
    `ctr@${versions.containerd}`,
    `runc@${versions.runc}`,
    ...plugins.map((name) => `cni-${name}@${versions.cni}`),
    `pause-image@${versions.pause}`,
  ];
}
