import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { overlaps } from "../../../basics/cidr.ts";
import { messageOf } from "../../../basics/errors.ts";
import { requireEngine } from "../../../engines/index.ts";
import { containerModules } from "../../../host/requirements.ts";
import { providerOf } from "../../../spec/provider.ts";
import { machineCount, rangesOf } from "../../../spec/rules.ts";
import type { Spec } from "../../../spec/spec.ts";
import { findProgram, readIfPresent } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";
import { type Family, familyOf, installHint } from "../../distribution.ts";
import { kernelInspection, kernelProblems, parseKernel } from "../../kernel.ts";
import { isFatal, ok, problem } from "../../preflight.ts";
import type { CheckOptions, Finding, Proposal } from "../../provider.ts";
import { mountsOf } from "../../traits.ts";
import { bootstrapperFor } from "../bootstrap.ts";
import { unifiedControllers } from "../cgroups.ts";
import { bridgeFilterIsLoaded, forwardingIsOn } from "../firewall.ts";
import { imagePath } from "../image.ts";
import { hostNumbers, linkPrefix, routedRanges } from "../network.ts";
import { machineRecipe } from "../recipe.ts";
import { hostResolvers } from "../resolvers.ts";
import { checkApiAddress } from "./api-address.ts";
import { firewallVerdict } from "./firewall-verdict.ts";
import { hostFilters } from "./host-firewalls.ts";
import { checkMounts } from "./mounts.ts";
import { blockedPaths } from "./packet-probe.ts";
import { checkPorts } from "./ports.ts";

const packages = {
  runc: "runc",
  ip: "iproute2",
  nft: "nftables",
  nsenter: "util-linux",
  unshare: "util-linux",
  tar: "tar",
};
const inotifyInstances = 512;
/** These file systems cannot be an overlay's upper layer. They are keyed by the type that `statfs` gives. */
const unfitFileSystems = new Map([
  [0x794c7630, "overlayfs"],
  [0x6969, "NFS"],
  [0x65735546, "FUSE"],
]);

function checkRoot(isRoot: boolean): Finding {
  const message = "local machines need root, to make containers, mounts and a bridge";
  return isRoot ? ok("root", "running as root") : problem("root", "error", message, "Run this again with sudo.");
}

function imagePackages(): Record<string, string> {
  const always = { setpriv: "util-linux" };
  if (bootstrapperFor(machineRecipe) === "apt") return always;
  // Where there is sqv, debootstrap is new enough to check signatures with that.
  return { debootstrap: "debootstrap", wget: "wget", ...always, ...(!findProgram("sqv") && { gpgv: "gpgv" }) };
}

function checkPrograms(cache: string, family: Family | undefined): Finding {
  const needed = Object.entries(existsSync(imagePath(cache)) ? packages : { ...packages, ...imagePackages() });
  const missing = needed.filter(([program]) => !findProgram(program));
  if (missing.length === 0) return ok("programs", `found ${needed.map(([program]) => program).join(", ")}`);
  const hint = installHint(
    family,
    missing.map(([, name]) => name),
  );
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

/** Raspberry Pi OS, for one, has cgroup v2 with the memory controller turned off. */
export function checkCgroups(controllers: readonly string[] | undefined): Finding {
  if (controllers?.includes("memory")) return ok("cgroups", "cgroup v2");
  if (!controllers && existsSync("/sys/fs/cgroup/memory")) return ok("cgroups", "cgroup v1");
  return problem(
    "cgroups",
    "error",
    "no memory cgroup is mounted under /sys/fs/cgroup",
    "Boot with cgroup_enable=memory.",
  );
}

/** Machines share this machine's kernel. */
async function checkKernel(family: Family | undefined, spec?: Spec): Promise<Finding[]> {
  const needs = spec
    ? requireEngine(spec).hostRequirements(spec, "control-plane").kernel
    : { modules: containerModules };
  const facts = parseKernel((await run(["sh", "-c", kernelInspection(needs.modules)])).stdout);
  const problems = [...kernelProblems(facts, needs, family)];
  return problems.length > 0 ? problems : [ok("kernel", `Linux ${facts.release} has the modules that machines need`)];
}

/** Every machine's root is this machine's, so all of them and their pods draw on one allowance. */
export function checkInotify(limit: number): Finding {
  if (limit >= inotifyInstances) return ok("inotify", `${limit} inotify instances are allowed`);
  const file = "/etc/sysctl.d/60-keelson.conf";
  const command = `echo fs.inotify.max_user_instances=${inotifyInstances} >>${file} && sysctl -p ${file}`;
  const message = `all machines share ${limit} inotify instances, so pods may fail with "too many open files"`;
  return problem("inotify", "warning", message, `As root, run \`${command}\`.`);
}

async function checkResolvers(): Promise<Finding> {
  const resolvers = await hostResolvers();
  if (resolvers.length > 0) return ok("dns", `machines will look names up at ${resolvers.join(", ")}`);
  const message = "this machine has no IPv4 resolver that machines can reach, so they will resolve no outside name";
  return problem("dns", "warning", message, "Give it one, or set `provider.egress: false` if the cluster needs none.");
}

const hasEgress = (spec?: Spec): boolean => !spec || providerOf(spec, "local").egress;

/** With no rule that could drop a packet, only a thorough check takes the time to send one. */
async function checkFirewall(proposal: Proposal | undefined, thorough: boolean): Promise<Finding[]> {
  const filters = await hostFilters();
  if (!thorough && filters.length === 0) return [];
  // Until the bridge filter is loaded, only packets to the outside meet the rules that those between machines will.
  const triesOutward = hasEgress(proposal?.spec) || !bridgeFilterIsLoaded();
  try {
    const blocked = (await blockedPaths()).filter((path) => path !== "outward" || triesOutward);
    return [firewallVerdict(blocked, filters, proposal?.standing !== undefined)];
  } catch (error) {
    const message = `could not make a bridge and a network namespace: ${messageOf(error)}`;
    return [problem("network", "error", message, "Run Keelson outside a container, or in a privileged one.")];
  }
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

/** Filling the cache and showing a plan must not touch the network's set-up, even for a moment. */
export function sendsPackets(proposal: Proposal | undefined, thorough: boolean): boolean {
  return thorough || (proposal !== undefined && !proposal.dryRun);
}

export async function checkMachine(
  { home, cache }: { readonly home: string; readonly cache: string },
  proposal?: Proposal,
  { thorough = false }: CheckOptions = {},
): Promise<Finding[]> {
  if (process.platform !== "linux")
    return [problem("system", "error", "local machines need Linux", "Use a Linux machine or VM.")];
  const isRoot = process.getuid?.() === 0;
  const mayProbe = isRoot && sendsPackets(proposal, thorough);
  const shared = proposal
    ? [...checkMounts(mountsOf(proposal.spec), { home, cache }), ...(await checkPorts(proposal))]
    : [];
  // Of the rest, only the firewall is likely to change under a cluster, as it does at a reboot.
  if (proposal?.standing)
    return [...shared, ...checkApiAddress(proposal, []), ...(mayProbe ? await checkFirewall(proposal, thorough) : [])];

  const spec = proposal?.spec;
  const family = familyOf(readIfPresent("/etc/os-release") ?? "");
  const findings = [
    checkRoot(isRoot),
    checkPrograms(cache, family),
    checkCgroups(unifiedControllers()),
    ...(await checkKernel(family, spec)),
  ];
  if (mayProbe && !findings.some(isFatal)) findings.push(...(await checkFirewall(proposal, thorough)));
  findings.push(checkDisk(home), ...shared);
  if (thorough) findings.push(checkInotify(Number(readIfPresent("/proc/sys/fs/inotify/max_user_instances") ?? 0)));
  if (!findProgram("ip")) return findings;
  if (hasEgress(spec)) findings.push(await checkResolvers());
  if (spec) for await (const finding of checkSpec(spec)) findings.push(finding);
  if (proposal?.spec.network.apiAddress) findings.push(...checkApiAddress(proposal, await routedRanges()));
  return findings;
}
