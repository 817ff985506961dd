export interface Port {
  readonly number: number;
  readonly protocol: "tcp" | "udp";
  /**
   * Whom a cloud's firewall must let in. `clients` are those outside who may reach the cluster's API. Without this, only
   * the host itself uses the port.
   */
  readonly openTo?: "nodes" | "control-plane" | "clients";
  /** Nothing of Keelson's listens on it in this cluster, so a host need not have it free. */
  readonly isSpare?: boolean;
}

export interface KernelRequirements {
  /** Each must be built in or loadable. */
  readonly modules: readonly string[];
  readonly oldest?: string;
  /** This is the oldest version of the `nft` program that will do. */
  readonly oldestNft?: string;
}

/** Containers and their networks need these under either engine. */
export const containerModules = [
  "overlay",
  "bridge",
  "veth",
  "br_netfilter",
  "nf_conntrack",
  "nf_nat",
  "nf_tables",
  "xt_comment",
  "xt_conntrack",
] as const;

/** What an engine needs of a host, and all that it leaves there outside Keelson's own directories and units. */
export interface HostRequirements {
  readonly ports: readonly Port[];
  /** IP protocols that have no ports, by number, which a cloud's firewall must let in from the other nodes. */
  readonly ipProtocols?: readonly number[];
  readonly kernel: KernelRequirements;
  /** Where this is false, a host that swaps to a disk gets a warning. */
  readonly allowsSwap: boolean;
  /** Services of Keelson's whose names a host may already use. */
  readonly services: readonly string[];
  /** Packaged units that are turned off while Keelson has the host, and then put back as they were. */
  readonly displaces: readonly string[];
  /** Directories that must be empty at first, and are emptied at the end. */
  readonly data: readonly string[];
  /** Paths and interfaces that are removed at the end, unless the host had them before. */
  readonly scratch: readonly string[];
  readonly links: readonly string[];
  /** Directories that others may use too. The same holds for them, but only if they are empty by then. */
  readonly shared: readonly string[];
  /** nftables tables, as `ip name`. */
  readonly tables: readonly string[];
  readonly routeProtocols: readonly number[];
  /** Extended regular expressions: for the start of its iptables chains' names, and for its other rules. */
  readonly chains: string;
  readonly rules?: string;
  /** Under `/proc/sys`. They are put back as they were. */
  readonly sysctls: readonly string[];
  /** Shell lines that end what outlives its services. They may call `unmount_under PREFIX` and `erase PATH`. */
  readonly stop: readonly string[];
}

/** The ports that Keelson's services listen on, each written as `6443/tcp`. */
export function portsInUse({ ports }: HostRequirements): string[] {
  return ports.filter(({ isSpare }) => !isSpare).map(({ number, protocol }) => `${number}/${protocol}`);
}

export const packagedRuntimes = ["docker.socket", "docker.service", "containerd.service"] as const;

export const forwardingSysctls = ["net/ipv4/ip_forward", "net/bridge/bridge-nf-call-iptables"] as const;

/** Kills what a stopped service has left running. */
export function killLeftovers(service: string): string {
  const processes = `grep -ls ':/system.slice/${service}.service$' /proc/[0-9]*/cgroup | cut -d/ -f3`;
  return `${processes} | xargs -r kill -KILL 2>/dev/null || true`;
}

/** Kills every container whose state runc keeps in this directory. */
export function killContainers(root: string): string {
  return `for id in $(ls ${root} 2>/dev/null); do runc --root ${root} delete --force "$id" || true; done`;
}
