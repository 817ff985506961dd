import type { Host } from "../../sdk/index.ts";

/** The resolver file that pods may inherit, or "" if there is none. A loopback stub would be the pod's own loopback. */
export function upstreamResolvConf(host: Host): string {
  const isUsable = (path: string): boolean => /^\s*nameserver\s+(?!127\.|::1\b)\S/m.test(host.read(path) ?? "");
  return ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"].find(isUsable) ?? "";
}

export function hasGpu(host: Host, setting: "auto" | "true" | "false"): boolean {
  return setting === "auto" ? host.list("/dev").some((name) => /^nvidia\d+$/.test(name)) : setting === "true";
}
