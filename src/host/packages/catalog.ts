/** What Keelson knows of the packages that its own charms ask for, by their Debian names. */
export interface KnownPackage {
  /**
   * The package counts as installed if one of these files exists, even if another package, such as Docker's own,
   * brought it.
   */
  readonly files: readonly string[];
  /** What dnf is asked for. A path lets it choose among the repositories that the host has. */
  readonly dnf: string;
  /** What the package would start by itself. */
  readonly units?: readonly string[];
}

const program = (name: string): string[] => ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].map((bin) => `${bin}/${name}`);

export const knownPackages: ReadonlyMap<string, KnownPackage> = new Map(
  Object.entries({
    conntrack: { files: program("conntrack"), dnf: "conntrack-tools" },
    "docker-cli": { files: ["/usr/bin/docker"], dnf: "docker-ce-cli" },
    "docker.io": {
      files: program("dockerd"),
      dnf: "/usr/bin/dockerd",
      units: ["docker.socket", "docker.service", "containerd.service"],
    },
    e2fsprogs: { files: program("mkfs.ext4"), dnf: "e2fsprogs" },
    haproxy: { files: ["/usr/sbin/haproxy"], dnf: "haproxy", units: ["haproxy.service"] },
    iproute2: { files: program("ip"), dnf: "iproute" },
    iptables: { files: program("iptables-save"), dnf: "iptables" },
    keepalived: { files: program("keepalived"), dnf: "keepalived", units: ["keepalived.service"] },
    nftables: { files: program("nft"), dnf: "nftables" },
    procps: { files: program("sysctl"), dnf: "procps-ng" },
  }),
);
