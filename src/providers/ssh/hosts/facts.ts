/** What a host says of itself. Asking changes nothing there. */

import { parseCidr } from "../../../basics/cidr.ts";
import { machinePaths } from "../../../host/paths.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import { floatingLabel } from "../../../sdk/host.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { type Family, familyOf } from "../../distribution.ts";
import { type KernelFacts, kernelInspection, parseKernel } from "../../kernel.ts";
import type { SshConnection } from "../transport/connection.ts";
import { addressPath, type Owner, ownDirectories, ownerPath, parseOwner } from "./ownership.ts";

export interface HostAddress {
  readonly address: string;
  readonly prefix: number;
  readonly device: string;
}

export interface HostFacts {
  readonly hostname: string;
  readonly machineId: string;
  /** The kernel and the processor, as `uname -sm` gives them. */
  readonly platform: string;
  readonly system: string;
  readonly family?: Family;
  readonly kernel: KernelFacts;
  /** This is the version of `nft` that the host has or, if it has none, the one that apt would install. */
  readonly nft: string;
  readonly glibc: string;
  /** These are the shared libraries that it has, among those that the inspection looks for. */
  readonly libraries: readonly string[];
  /** The features that the host has, among those that the inspection looks for. */
  readonly features: readonly string[];
  /** What sudo said, if it would not run a command. */
  readonly sudoRefusal?: string;
  /** Milliseconds by which its clock is certainly ahead of this machine's. */
  readonly clockOffset: number;
  readonly swaps: readonly string[];
  readonly listeners: readonly { readonly port: string; readonly program?: string }[];
  /** The cluster's floating address is not among these. */
  readonly addresses: readonly HostAddress[];
  /** The address by which its cluster knows it, if it is a node. */
  readonly nodeAddress?: string;
  /** The address that SSH reached, then the one from which the default route leaves. */
  readonly likelyAddresses: readonly string[];
  readonly routes: readonly { readonly range: string; readonly device: string }[];
  readonly owner?: Owner;
  /** Directories that Keelson needs and that are not empty. */
  readonly occupied: readonly string[];
  /** Unit files that Keelson would overwrite, and drop-ins that would override its own. */
  readonly rivalUnits: readonly string[];
  readonly freeBytes: number;
}

/**
 * Each line that it prints is a key, a space and a value. The controller may be taking or leaving the host meanwhile, so
 * the owner is read before and after all else: whatever is seen of Keelson's is then seen with its owner.
 */
function inspection({ data, services, kernel }: HostRequirements): string {
  const features = {
    systemd: "[ -d /run/systemd/system ]",
    iproute2: "command -v ip && command -v ss",
    packages: "command -v apt-get || command -v dnf",
    "memory-cgroup": "[ -d /sys/fs/cgroup/memory ] || grep -w memory /sys/fs/cgroup/cgroup.controllers",
    selinux: "grep 1 /sys/fs/selinux/enforce",
    containers: "grep -ls ^containerd-shim /proc/[0-9]*/comm | grep .",
    firewalld: "systemctl is-active firewalld",
    ufw: "iptables -S ufw-user-input",
    firewall: `iptables -S | grep -E '^-P (INPUT|FORWARD) DROP' || nft list chains | grep -E 'hook (input|forward).*policy drop'`,
  };
  return `set +e; exec 2>/dev/null
say() { sed "s/^/$1 /"; }
date +%s | say time
say owner <${ownerPath}
say node-address <${addressPath}
uname -n | say hostname
uname -sm | say platform
echo "$(cat /etc/machine-id)" | say machine-id
(. /etc/os-release && echo "$PRETTY_NAME") | say system
grep ^ID /etc/os-release | say os-release
${kernelInspection(kernel.modules)}
${kernel.oldestNft ? "(nft --version || apt-cache policy nftables | grep Candidate:) | say nft" : ""}
getconf GNU_LIBC_VERSION | say glibc
ldconfig -p | grep -oE 'lib(stdc[+][+]|atomic|seccomp)[.]so[.][0-9]+' | say library
${Object.entries(features)
  .map(([name, test]) => `if (${test}) >/dev/null; then echo feature ${name}; fi`)
  .join("\n")}
sed 1d /proc/swaps | say swap
ss -Hlntup | say listener
ip -o -4 address show scope global | say address
ip -o -4 route show | say route
for path in ${shellLine([...ownDirectories, ...data])}; do
  if find "$path/" -mindepth 1 -maxdepth 1 ! -name lost+found ! '(' -path ${ownerPath} -empty ')' | grep -q .; then echo "occupied $path"; fi
done
for name in ${shellLine(services)}; do
  unit=${machinePaths.units}/$name.service
  (ls -d "$unit"; grep -l ^ExecStart= "$unit.d"/*.conf) | say unit
done
df -Pk /var/lib | sed 1d | say disk
say owner <${ownerPath}
exit 0`;
}

/** `asked` and `answered` bracket the moment at which the host read its clock. */
export function parseFacts(output: string, reached: string, asked: number, answered: number): HostFacts {
  const lines = output.split("\n");
  const all = (key: string): string[] =>
    lines.filter((line) => line.startsWith(`${key} `)).map((line) => line.slice(key.length + 1).trim());
  const one = (key: string): string => all(key)[0] ?? "";
  const words = (key: string): string[][] => all(key).map((line) => line.split(/\s+/));
  const after = (line: readonly string[] | undefined, word: string): string =>
    line?.includes(word) ? (line[line.indexOf(word) + 1] ?? "") : "";

  const time = Number(one("time")) * 1000;
  const isOwn = (line: readonly string[]): boolean => !line.some((word) => word.replace("\\", "") === floatingLabel);
  const addresses = words("address")
    .filter(isOwn)
    .map((line) => {
      const [address = "", prefix = "32"] = after(line, "inet").split("/");
      return { address, prefix: Number(prefix), device: line[1] ?? "" };
    });
  const gateway = words("route").find(([range]) => range === "default");
  const outward = after(gateway, "src") || addresses.find(({ device }) => device === after(gateway, "dev"))?.address;
  return {
    hostname: one("hostname"),
    machineId: one("machine-id"),
    platform: one("platform"),
    system: one("system"),
    family: familyOf(all("os-release").join("\n")),
    kernel: parseKernel(output),
    nft: /\d+(\.\d+)+/.exec(one("nft"))?.[0] ?? "",
    glibc: one("glibc").replace("glibc ", ""),
    libraries: all("library"),
    features: all("feature"),
    clockOffset: Math.max(0, time - answered) + Math.min(0, time + 1000 - asked),
    swaps: words("swap").map(([name = ""]) => name),
    listeners: words("listener").map((line) => ({
      port: `${line[4]?.split(":").at(-1)}/${line[0]}`,
      program: /\(\("([^"]+)"/.exec(line.slice(6).join(" "))?.[1],
    })),
    addresses,
    nodeAddress: all("node-address")[0],
    likelyAddresses: [reached, outward ?? ""],
    routes: words("route")
      .map((line) => ({ range: line[0]?.includes("/") ? line[0] : `${line[0]}/32`, device: after(line, "dev") }))
      .filter(({ range }) => (parseCidr(range)?.prefix ?? 0) >= 8),
    owner: parseOwner(one("owner")),
    occupied: all("occupied"),
    rivalUnits: all("unit"),
    freeBytes: Number(words("disk")[0]?.[3] ?? Number.NaN) * 1024,
  };
}

/** This is asked again and again, so it is cheap. It needs no sudo, which would write to the host's security log. */
export async function hasAddress(connection: SshConnection, address: string): Promise<boolean> {
  const text = shellLine(["ip", "-o", "-4", "address", "show", "to", `${address}/32`]);
  return (await connection.run({ purpose: "list its addresses", text, unprivileged: true })) !== "";
}

/** Where sudo refuses, it still learns what it can, so that one report holds every problem. */
export async function inspect(connection: SshConnection, requirements: HostRequirements): Promise<HostFacts> {
  const purpose = "inspect it";
  const session = await connection.run({ purpose, text: 'echo "$SSH_CONNECTION"', unprivileged: true });
  const sudo = await connection.attempt({ purpose, text: "true" });
  const asked = Date.now();
  const output = await connection.run({ purpose, text: inspection(requirements), unprivileged: sudo.code !== 0 });
  const facts = parseFacts(output, session.split(" ")[2] ?? "", asked, Date.now());
  return sudo.code === 0 ? facts : { ...facts, sudoRefusal: sudo.stderr.trim().split("\n").at(-1) ?? "" };
}
