/** Which of this machine's DNS resolvers its local machines use. */
import { addressIn, parseAddress } from "../../basics/cidr.ts";
import { readIfPresent } from "../../system/files.ts";
import { run } from "../../system/processes/run.ts";

export const isLoopback = (address: string): boolean => address.startsWith("127.");
export const isLinkLocal = (address: string): boolean => address.startsWith("169.254.");

/** systemd-resolved's stubs answer on no other interface, and its own file lists what they ask. */
const resolvedStubs = ["127.0.0.53", "127.0.0.54"];
/** The C library reads no more than this many. */
const mostResolvers = 3;

function serversIn(file: string): string[] {
  const servers = [...file.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)].map(([, address = ""]) => address);
  return servers
    .filter((address) => parseAddress(address) !== undefined && !resolvedStubs.includes(address))
    .map((address) => (address === "0.0.0.0" ? "127.0.0.1" : address));
}

/** Returns those of the first file that has any with a route. If none has, it returns one on the loopback, if there is one. */
export async function chooseResolvers(
  files: readonly string[],
  hasRoute: (address: string) => Promise<boolean>,
): Promise<string[]> {
  for (const file of files) {
    const routed: string[] = [];
    for (const address of serversIn(file)) if (!isLoopback(address) && (await hasRoute(address))) routed.push(address);
    if (routed.length > 0) return routed.slice(0, mostResolvers);
  }
  return files.flatMap(serversIn).filter(isLoopback).slice(0, 1);
}

let looking: Promise<string[]> | undefined;

/** Machines that start together share one look. */
export function hostResolvers(): Promise<string[]> {
  looking ??= chooseResolvers(
    ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"].map((path) => readIfPresent(path) ?? ""),
    async (address) => (await run(["ip", "route", "get", address], { mayFail: true })).code === 0,
  ).finally(() => {
    looking = undefined;
  });
  return looking;
}

export const resolvConfHeading = "# Keelson writes this file at each boot, unless you remove this line.\n";

/** Machines ask a resolver on this machine's loopback at the bridge's address, and the cluster's table passes that on. */
export function resolvConfOf(resolvers: readonly string[], subnet: string): string {
  const addresses = resolvers.map((address) => (isLoopback(address) ? addressIn(subnet, 1) : address));
  return resolvConfHeading + addresses.map((address) => `nameserver ${address}\n`).join("");
}
