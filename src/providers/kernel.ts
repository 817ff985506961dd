/** Whether a kernel can carry a cluster. The same questions are asked of this machine and of a host over SSH. */
import { compareVersions } from "../basics/versions.ts";
import type { KernelRequirements } from "../host/requirements.ts";
import { shellLine, shellWord } from "../system/processes/shell.ts";
import { type Family, moduleHint } from "./distribution.ts";
import { problem } from "./preflight.ts";
import type { Finding } from "./provider.ts";

export interface KernelFacts {
  /** This is what `uname -r` gives. */
  readonly release: string;
  readonly missingModules: readonly string[];
  /** A line under /etc/modprobe.d keeps each of these from loading, as hardening guides advise for some. */
  readonly forbiddenModules: readonly string[];
}

/**
 * Prints the kernel's release, and a line for each module that is neither in the kernel nor loadable. It loads none. A
 * module that is built in may leave no trace, so where there is no index of modules only those that always do are judged.
 */
export function kernelInspection(modules: readonly string[], root = ""): string {
  return `root=${shellWord(root)}
echo "kernel $(uname -r)"
for name in ${shellLine(modules)}; do
  [ ! -d "$root/sys/module/$name" ] || continue
  case $name in
    br_netfilter) [ ! -d "$root/proc/sys/net/bridge" ] || continue ;;
    overlay) ! grep -qw overlay "$root/proc/filesystems" || continue ;;
    *) [ -e "$root/lib/modules/$(uname -r)/modules.dep" ] && command -v modprobe >/dev/null || continue ;;
  esac
  if ! steps=$(modprobe --dry-run --verbose "$name" 2>/dev/null); then echo "missing-module $name"
  elif echo "$steps" | grep -qE '^install +[^ ]*(false|true) *$'; then echo "forbidden-module $name"; fi
done`;
}

export function parseKernel(output: string): KernelFacts {
  const all = (key: string): string[] =>
    [...output.matchAll(new RegExp(`^${key} (\\S+)`, "gm"))].map(([, value = ""]) => value);
  return {
    release: all("kernel")[0] ?? "",
    missingModules: all("missing-module"),
    forbiddenModules: all("forbidden-module"),
  };
}

/** A distribution adds its own suffix to a version, as in `5.14.0-570.el9`. Text with no version is not judged. */
export function isOlder(release: string, oldest: string | undefined): boolean {
  const [version] = /\d+(\.\d+)+/.exec(release) ?? [];
  return version !== undefined && oldest !== undefined && compareVersions(version, oldest) < 0;
}

export const newerSystemHint = "Use Debian 12, Ubuntu 22.04, RHEL 9 or a later system.";

export function* kernelProblems(
  { release, missingModules, forbiddenModules }: KernelFacts,
  { oldest }: KernelRequirements,
  family: Family | undefined,
): Generator<Finding> {
  if (isOlder(release, oldest))
    yield problem("kernel", "error", `the kernel is ${release}, and Services need ${oldest} or later`, newerSystemHint);
  if (missingModules.length > 0)
    yield problem("kernel", "error", `the kernel lacks ${missingModules.join(", ")}`, moduleHint(family));
  if (forbiddenModules.length > 0) {
    const search = `grep -rE '^install +(${forbiddenModules.join("|")}) ' /etc/modprobe.d /usr/lib/modprobe.d`;
    const message = `modprobe is told not to load ${forbiddenModules.join(", ")}`;
    yield problem("kernel", "error", message, `Remove the lines that \`${search}\` shows.`);
  }
}
