/** The cluster file's `provider.ports`: ports of this machine that lead into a local cluster. */
import { parseAddress } from "../../basics/cidr.ts";
import { quote } from "../../basics/suggest.ts";

export interface Endpoint {
  readonly address: string;
  readonly port: number;
}

/** A port of the controller's machine. */
export interface Listener extends Endpoint {
  readonly protocol: "tcp" | "udp";
}

export interface PublishedPort extends Listener {
  /** The port in the cluster that it leads to. */
  readonly clusterPort: number;
}

/** A connection to the listener goes to whichever of the targets takes it. */
export interface PortRoute extends Listener {
  readonly targets: readonly Endpoint[];
}

export const mostPorts = 100;

const loopback = "127.0.0.1";
const anyAddress = "0.0.0.0";

/** Returns the port, or what is wrong with it. */
export function parsePort(text: string): PublishedPort | string {
  const [, address = loopback, outer, inner, protocol] =
    /^(?:([\d.]+):)?(\d{1,5}):(\d{1,5})(?:\/(tcp|udp))?$/.exec(text) ?? [];
  if (!outer || !inner)
    return `${quote(text)} is not a published port. Write it as 8080:80, as 0.0.0.0:8080:80 to open it to others, or as 5353:53/udp.`;
  if (parseAddress(address) === undefined) return `${quote(address)} is not an IPv4 address.`;
  const outside = [outer, inner].find((port) => Number(port) < 1 || Number(port) > 65_535);
  if (outside) return `${outside} is not a port. Use one from 1 to 65535.`;
  return { address, port: Number(outer), clusterPort: Number(inner), protocol: protocol === "udp" ? "udp" : "tcp" };
}

/** Reads a list that the schema has checked. */
export function portsIn(texts: readonly string[] = []): PublishedPort[] {
  return texts.map(parsePort).filter((port) => typeof port !== "string");
}

export const describeListener = ({ address, port, protocol }: Listener): string =>
  `${address}:${port}${protocol === "udp" ? "/udp" : ""}`;

export const isOpenToOthers = ({ address }: Listener): boolean => !address.startsWith("127.");

/** Tells whether only one of the two could be bound. */
export function contend(one: Listener, other: Listener): boolean {
  const shareAddress = one.address === other.address || [one.address, other.address].includes(anyAddress);
  return shareAddress && one.port === other.port && one.protocol === other.protocol;
}
