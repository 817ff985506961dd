/** Judges from their facts whether hosts can be nodes, alone and together. */

import { overlaps } from "../../../basics/cidr.ts";
import { formatDuration } from "../../../basics/duration.ts";
import { isDnsName } from "../../../basics/names.ts";
import { engineTraits } from "../../../engines/traits.ts";
import { type HostRequirements, portsInUse } from "../../../host/requirements.ts";
import type { Architecture } from "../../../model/state/entities.ts";
import type { Components } from "../../../releases/components.ts";
import { networksOf, rangesOf } from "../../../spec/rules.ts";
import type { Spec } from "../../../spec/spec.ts";
import { installHint } from "../../distribution.ts";
import { isOlder, kernelProblems, newerSystemHint } from "../../kernel.ts";
import { problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import type { HostFacts } from "./facts.ts";
import { libraryProblems } from "./libraries.ts";
import { uninstallPath } from "./ownership.ts";

/** This is well within the ten minutes by which certificates are backdated. */
const mostClockOffset = 120_000;
const noticedClockOffset = 5000;
const platforms: Readonly<Record<string, Architecture>> = { "Linux x86_64": "amd64", "Linux aarch64": "arm64" };

export const architectureOf = ({ platform }: HostFacts): Architecture | undefined =>
  Object.hasOwn(platforms, platform) ? platforms[platform] : undefined;

/** The address at which the other nodes reach it. */
export function addressOf({ addresses, likelyAddresses }: HostFacts, subnet?: string): string | undefined {
  const usable = addresses.map(({ address }) => address).filter((each) => !subnet || overlaps(subnet, `${each}/32`));
  return likelyAddresses.find((address) => usable.includes(address)) ?? usable[0];
}

const error = (check: string, message: string, hint: string): Finding => problem(check, "error", message, hint);

function* sudoProblems({ sudoRefusal }: HostFacts): Generator<Finding> {
  if (sudoRefusal === undefined) return;
  const message = sudoRefusal.includes("password") ? "sudo wants a password" : `sudo does not work (${sudoRefusal})`;
  yield error("sudo", message, "Give the user `ALL=(ALL) NOPASSWD: ALL` in /etc/sudoers.d, or log in as root.");
}

function* systemProblems(facts: HostFacts): Generator<Finding> {
  const has = (feature: string): boolean => facts.features.includes(feature);
  if (!architectureOf(facts)) yield error("platform", `it runs ${facts.platform}`, "Use Linux on amd64 or arm64.");
  if (!has("systemd")) yield error("systemd", "systemd is not running it", "Use a host that boots with systemd.");
  if (!has("packages"))
    yield error("packages", "it has neither apt nor dnf", "Use Debian, Ubuntu or one of the RHEL family.");
  if (!has("iproute2")) yield error("programs", "`ip` or `ss` is missing", installHint(facts.family, ["iproute2"]));
  if (!has("memory-cgroup")) yield error("cgroups", "it has no memory cgroup", "Boot it with cgroup_enable=memory.");
  if (has("selinux"))
    yield error(
      "selinux",
      "SELinux is enforcing",
      "Run `setenforce 0`, and set SELINUX=permissive in /etc/selinux/config.",
    );
  const name = facts.hostname.toLowerCase();
  if (!isDnsName(name) || name.length > 63 || /^localhost(\.|$)/.test(name))
    yield error(
      "name",
      `${JSON.stringify(facts.hostname)} cannot be a node's name`,
      "Set one with `hostnamectl set-hostname`.",
    );
}

function* networkProblems(facts: HostFacts, { kernel }: HostRequirements): Generator<Finding> {
  yield* kernelProblems(facts.kernel, kernel, facts.family);
  if (isOlder(facts.nft, kernel.oldestNft))
    yield error("nft", `its nftables is ${facts.nft}, and Services need ${kernel.oldestNft} or later`, newerSystemHint);
}

function* conditionProblems(facts: HostFacts, requirements: HostRequirements): Generator<Finding> {
  // The kubelet runs with swap on. Swap that is compressed memory puts nothing on a disk.
  const swaps = facts.swaps.filter((path) => !path.startsWith("/dev/zram"));
  if (!requirements.allowsSwap && swaps.length > 0) {
    const message = `swap is on (${swaps.join(", ")}), which can slow the node's services and put Secrets on that disk`;
    yield problem("swap", "warning", message, "To avoid that, run `swapoff -a` and remove it from /etc/fstab.");
  }
  const offset = Math.abs(facts.clockOffset);
  if (offset > noticedClockOffset) {
    const message = `its clock is ${formatDuration(offset)} ${facts.clockOffset > 0 ? "ahead of" : "behind"} this machine's`;
    const hint = "Keep both on time, as with `timedatectl set-ntp true`.";
    yield problem("clock", offset > mostClockOffset ? "error" : "warning", message, hint);
  }
  if (facts.freeBytes < 2e9) {
    const message = `only ${(facts.freeBytes / 1e9).toFixed(1)} GB is free for /var/lib`;
    yield problem("disk", facts.freeBytes < 1e9 ? "error" : "warning", message, "Allow 2 GB, and room for images.");
  }
}

/** What is already there, and would be in Keelson's way or be harmed by it. */
function* occupants(facts: HostFacts, requirements: HostRequirements, spec: Spec): Generator<Finding> {
  if (facts.owner) {
    const { machine, cluster } = facts.owner;
    const hint = `Remove it from that cluster. If its controller is gone, run ${uninstallPath} on the host.`;
    return yield error("owner", `it is already ${machine} of the cluster ${cluster}`, hint);
  }
  for (const port of portsInUse(requirements)) {
    const holder = facts.listeners.find((listener) => listener.port === port);
    if (holder)
      yield error(
        "ports",
        `port ${port} is taken${holder.program ? ` by ${holder.program}` : ""}`,
        "Stop what has it.",
      );
  }
  for (const path of facts.occupied)
    yield error(
      "data",
      `${path} is not empty`,
      "Move what it holds, as Keelson deletes that directory when it leaves.",
    );
  for (const path of facts.rivalUnits)
    yield error("services", `${path} is in the way of a service of Keelson's`, "Remove it, or use another host.");
  if (facts.features.includes("containers"))
    yield error("containers", "it is running containers", "Stop them: Keelson takes over the container runtime.");
  for (const [field, value] of rangesOf(spec)) {
    const clash = facts.routes.find(({ range }) => overlaps(range, value));
    const message = `network.${field} ${value} overlaps its ${clash?.range} on ${clash?.device}`;
    if (clash) yield problem(field, "invalid", message, "Choose another range.");
  }
}

export interface Expectations {
  readonly spec: Spec;
  readonly requirements: HostRequirements;
  readonly components?: Components;
  readonly subnet?: string;
  /** The cluster has the host already, so what occupies it is Keelson's own. */
  readonly isOwn: boolean;
}

export function* problemsOf(facts: HostFacts, expectations: Expectations): Generator<Finding> {
  const { spec, requirements, components, subnet, isOwn } = expectations;
  yield* sudoProblems(facts);
  yield* systemProblems(facts);
  // A host that is a node already may well run other components than a new one would get.
  yield* libraryProblems(facts, isOwn ? undefined : components);
  yield* networkProblems(facts, requirements);
  if (facts.features.includes("iproute2") && !addressOf(facts, subnet)) {
    const message = subnet ? `it has no address in ${subnet}` : "it has no IPv4 address";
    yield error("address", message, "Give it one that the other hosts can reach.");
  }
  yield* conditionProblems(facts, requirements);
  if (!isOwn) yield* occupants(facts, requirements, spec);
}

export interface Identity {
  readonly host: string;
  readonly name: string;
  readonly address?: string;
  readonly machineId?: string;
  /** The ranges that it reaches with no router between. */
  readonly links?: readonly string[];
}

export function identityOf(host: string, facts: HostFacts, subnet?: string): Identity {
  const links = facts.addresses.map(({ address, prefix }) => `${address}/${prefix}`);
  return {
    host,
    name: facts.hostname.toLowerCase(),
    address: addressOf(facts, subnet),
    machineId: facts.machineId,
    links,
  };
}

const uniqueFields = [
  { field: "name", words: "host name", hint: "Give each its own with `hostnamectl set-hostname`." },
  {
    field: "machineId",
    words: "machine id",
    hint: "Remove /etc/machine-id on one, run `systemd-machine-id-setup` there, and reboot it.",
  },
  {
    field: "address",
    words: "address",
    hint: "List each host once, or name the range that they reach each other in as `provider.subnet`.",
  },
] as const;

export function* clashesAmong(hosts: readonly Identity[], spec: Spec): Generator<Finding> {
  for (const { field, words, hint } of uniqueFields) {
    const holders = new Map<string, string>();
    for (const { host, [field]: value } of hosts) {
      const other = value && holders.get(value);
      if (other) yield { ...error(field, `it has the same ${words} as ${other} (${value})`, hint), host };
      else if (value) holders.set(value, host);
    }
  }
  const [first] = hosts;
  if (!engineTraits(spec.engine).hasPodNetworks || !networksOf(spec).includes("bridge") || !first?.address) return;
  for (const { host, links } of hosts) {
    if (links?.some((range) => overlaps(range, `${first.address}/32`)) !== false) continue;
    const message = `it shares no link with ${first.host}, and the bridge network needs one`;
    yield { ...problem("cni", "invalid", message, "Use `cni: vxlan`."), host };
  }
}
