import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { overlaps } from "../../../basics/cidr.ts";
import { providerOf } from "../../../spec/provider.ts";
import { machineCount, rangesOf } from "../../../spec/rules.ts";
import type { Spec } from "../../../spec/spec.ts";
import { findProgram, readIfPresent } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";
import { ok, problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import { forwardingIsOn } from "../firewall.ts";
import { imagePath } from "../image.ts";
import { hostNumbers, linkPrefix, routedRanges } from "../network.ts";

const packages = {
  runc: "runc",
  ip: "iproute2",
  nft: "nftables",
  nsenter: "util-linux",
  unshare: "util-linux",
  tar: "tar",
};
const imagePackages = { debootstrap: "debootstrap", setpriv: "util-linux" };
/** These file systems cannot be an overlay's upper layer. They are keyed by the type that `statfs` gives. */
const unfitFileSystems = new Map([
  [0x794c7630, "overlayfs"],
  [0x6969, "NFS"],
  [0x65735546, "FUSE"],
]);

function checkPrograms(cache: string): Finding {
  const needed = Object.entries(existsSync(imagePath(cache)) ? packages : { ...packages, ...imagePackages });
  const missing = needed.filter(([program]) => !findProgram(program));
  if (missing.length === 0) return ok("programs", `found ${needed.map(([program]) => program).join(", ")}`);
  const hint = `Install with \`apt-get install ${[...new Set(missing.map(([, name]) => name))].join(" ")}\`, or as your distribution does.`;
  return problem("programs", "error", `local machines need ${missing.map(([program]) => program).join(", ")}`, hint);
}

function checkDisk(home: string): Finding {
  let path = home;
  while (!existsSync(path)) path = dirname(path);
  const { type, bavail, bsize } = statfsSync(path);
  const kind = unfitFileSystems.get(type);
  const free = `${((bavail * bsize) / 1e9).toFixed(1)} GB`;
  if (kind)
    return problem(
      "disk",
      "error",
      `${home} is on ${kind}, which cannot hold a machine's disk`,
      "Set KEELSON_HOME to a directory on ext4, XFS or btrfs.",
    );
  return bavail * bsize < 2e9
    ? problem("disk", "warning", `only ${free} is free for ${home}`, "Allow 2 GB for a small cluster.")
    : ok("disk", `${free} free for ${home}`);
}

function checkCgroups(): Finding {
  if (existsSync("/sys/fs/cgroup/cgroup.controllers")) return ok("cgroups", "cgroup v2");
  if (existsSync("/sys/fs/cgroup/memory")) return ok("cgroups", "cgroup v1");
  return problem(
    "cgroups",
    "error",
    "no memory cgroup is mounted under /sys/fs/cgroup",
    "Boot with cgroup_enable=memory.",
  );
}

function checkBridgeFilter(): Finding {
  return readIfPresent("/proc/sys/net/bridge/bridge-nf-call-iptables") === undefined
    ? problem(
        "kernel",
        "error",
        "the kernel's bridge filter is not loaded, and Services need it",
        "Run `modprobe br_netfilter`.",
      )
    : ok("kernel", "the bridge filter is loaded");
}

async function checkFirewall(): Promise<Finding> {
  const [nft, legacy] = await Promise.all([
    run(["nft", "--json", "list", "chains"], { mayFail: true }),
    // Asking loads the old tables into a namespace that lacks them.
    readIfPresent("/proc/net/ip_tables_names")?.includes("filter")
      ? run(["iptables-legacy", "--list-rules"], { mayFail: true })
      : undefined,
  ]);
  type Listing = {
    nftables: { chain?: { family: string; table: string; name: string; hook?: string; policy?: string } }[];
  };
  const chains = nft.code === 0 ? (JSON.parse(nft.stdout) as Listing).nftables.flatMap(({ chain }) => chain ?? []) : [];
  const dropping = [
    ...chains
      .filter(
        ({ family, hook = "", policy }) => family !== "ip6" && ["forward", "input"].includes(hook) && policy === "drop",
      )
      .map(({ table, name }) => `${table} ${name}`),
    ...[...(legacy?.stdout.matchAll(/^-P (FORWARD|INPUT) DROP/gm) ?? [])].map(([, name]) => `iptables ${name}`),
  ];
  if (dropping.length === 0) return ok("firewall", "no chain drops forwarded or incoming traffic by default");
  const hint = `Accept traffic from and to the interfaces ${linkPrefix}* there, as with \`iptables -I FORWARD -i ${linkPrefix}+ -j ACCEPT\` and the same with -o.`;
  return problem(
    "firewall",
    "warning",
    `the firewall drops traffic by default in ${dropping.join(", ")}, which may cut machines off`,
    hint,
  );
}

async function* checkSpec(spec: Spec): AsyncGenerator<Finding> {
  const routed = (await routedRanges()).filter(({ device }) => !device.startsWith(linkPrefix));
  for (const [field, value] of rangesOf(spec)) {
    const clash = routed.find(({ range }) => overlaps(range, value));
    yield clash
      ? problem(
          field,
          "invalid",
          `network.${field} ${value} overlaps this machine's ${clash.range} on ${clash.device}`,
          "Choose another range.",
        )
      : ok(field, `${value} is free`);
  }
  const most = hostNumbers.last - hostNumbers.first + 1;
  if (machineCount(Object.entries(spec.nodeGroups)) > most)
    yield problem("size", "invalid", `a local cluster has at most ${most} machines`, "Lower the counts.");
  if (providerOf(spec, "local").egress && !forwardingIsOn())
    yield ok("forwarding", "IP forwarding is off: `up` turns it on, and the last `down` turns it off again");
}

export async function checkMachine(home: string, cache: string, spec?: Spec): Promise<Finding[]> {
  if (process.platform !== "linux")
    return [problem("system", "error", "local machines need Linux", "Use a Linux machine or VM.")];
  const isRoot = process.getuid?.() === 0;
  const findings = [
    isRoot
      ? ok("root", "running as root")
      : problem(
          "root",
          "error",
          "local machines need root, to make containers, mounts and a bridge",
          "Run this again with sudo.",
        ),
    checkPrograms(cache),
    checkCgroups(),
    checkBridgeFilter(),
    checkDisk(home),
  ];
  if (isRoot && findProgram("nft")) findings.push(await checkFirewall());
  if (spec && findProgram("ip")) for await (const finding of checkSpec(spec)) findings.push(finding);
  return findings;
}
