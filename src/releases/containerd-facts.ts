/** What differs between the versions of containerd, runc and the CNI plug-ins. */

import { compareVersions } from "../basics/versions.ts";
import type { Components } from "./components.ts";
import { minorOf } from "./minors.ts";

export type RuntimeVersions = Pick<Components, "containerd" | "runc" | "cni" | "pause">;

/** A node publishes this once it has moved, and the controller waits for it. */
export const encodeVersions = ({ containerd, runc, cni, pause }: RuntimeVersions): string =>
  `${containerd} ${runc} ${cni} ${pause}`;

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

/** Returns the newest format of configuration that a containerd reads. It warns about any older one. */
export function configFormat(containerd: string): 2 | 3 | 4 {
  if (isAtLeast(containerd, "2.3")) return 4;
  return isAtLeast(containerd, "2.0") ? 3 : 2;
}

/** containerd migrates its records only upwards, so it must never go back to an earlier minor. */
export function wouldDowngrade(running: string, wanted: string): boolean {
  return compareVersions(minorOf(wanted), minorOf(running)) < 0;
}

/** Before 1.9, portmap's nftables rules also took the packets that a node only forwards. */
export const portmapCanUseNftables = (cni: string): boolean => isAtLeast(cni, "1.9.0");
