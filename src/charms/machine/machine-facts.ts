import type { Host } from "../../sdk/index.ts";

/** The resolver file that pods may inherit, or "" if there is none. A loopback stub would be the pod's own loopback. */
export function upstreamResolvConf(host: Host): string {
  const isUsable = (path: string): boolean => /^\s*nameserver\s+(?!127\.|::1\b)\S/m.test(host.read(path) ?? "");
  return ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"].find(isUsable) ?? "";
}

export function hasGpu(host: Host, setting: "auto" | "true" | "false"): boolean {
  return setting === "auto" ? host.list("/dev").some((name) => /^nvidia\d+$/.test(name)) : setting === "true";
}

/** Whether the machine shares its kernel and disk with others, as a local machine or an LXD container does. */
export const isContainer = (host: Host): boolean => host.read("/run/systemd/container") !== undefined;

export interface Underlay {
  readonly device: string;
  readonly mtu: number;
}

export async function underlayOf(host: Host): Promise<Underlay> {
  const { stdout } = await host.run(["ip", "-json", "-4", "address", "show"], { reusable: true });
  const links = JSON.parse(stdout) as { ifname?: string; mtu?: number; addr_info?: { local?: string }[] }[];
  const link = links.find(({ addr_info }) => addr_info?.some(({ local }) => local === host.address));
  if (!link?.ifname || !link.mtu) throw new Error(`no interface has this machine's address, ${host.address}`);
  return { device: link.ifname, mtu: link.mtu };
}
