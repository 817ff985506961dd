/** The firewalls of this machine that could drop the machines' packets, and the commands that let those through. */
import { realpathSync } from "node:fs";
import { findProgram, readIfPresent } from "../../../system/files.ts";
import { run } from "../../../system/processes/run.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { linkPrefix } from "../network.ts";

export type Hook = "input" | "forward" | "output";

/** One way in which a firewall may stop packets. */
export interface Filter {
  readonly firewall: string;
  readonly hook: Hook;
  /** These commands let the machines' packets through. */
  readonly remedy: readonly string[];
  /** The firewall keeps what those commands do across a reboot. */
  readonly isLasting: boolean;
}

interface Chain {
  readonly name: string;
  readonly drops: boolean;
  readonly jumps: readonly string[];
}

const hooks: readonly Hook[] = ["input", "forward", "output"];
const links = `${linkPrefix}+`;

/** Returns the chain with this name, and all that it leads to. */
function reachedFrom(name: string, chains: readonly Chain[]): Chain[] {
  const reached = new Set(chains.filter((chain) => chain.name === name));
  for (const { jumps } of reached) for (const chain of chains) if (jumps.includes(chain.name)) reached.add(chain);
  return [...reached];
}

function iptablesRemedy(program: string, chain: string, hook: Hook): string[] {
  const accept = (match: string): string => `${program} -I ${chain} ${match} -j ACCEPT`;
  if (hook === "output") return [accept(`-o ${links}`)];
  if (hook === "input") return [accept(`-i ${links}`)];
  return [accept(`-i ${links}`), accept(`-o ${links} -m conntrack --ctstate RELATED,ESTABLISHED`)];
}

const ufwRemedies = {
  input: `ufw allow in on ${links}`,
  forward: `ufw route allow in on ${links}`,
  output: `ufw allow out on ${links}`,
} as const;

/** Reads what `iptables -S` prints. ufw and Docker both keep their rules there. */
export function iptablesFilters(program: string, listing: string): Filter[] {
  const lines = listing.split("\n").map((line) => line.trim().split(" "));
  const chains = lines.map((words): Chain => {
    const [command, name = ""] = words;
    const target = command === "-P" ? words[2] : words[words.findLastIndex((word) => /^-[jg]$/.test(word)) + 1];
    return { name, drops: target === "DROP" || target === "REJECT", jumps: target ? [target] : [] };
  });
  return hooks.flatMap((hook): Filter[] => {
    const builtIn = hook.toUpperCase();
    const reached = reachedFrom(builtIn, chains);
    const leadsTo = (chain: string): boolean => reached.some(({ jumps }) => jumps.includes(chain));
    if (!reached.some(({ drops }) => drops)) return [];
    if (leadsTo(`ufw-user-${hook}`)) return [{ firewall: "ufw", hook, remedy: [ufwRemedies[hook]], isLasting: true }];
    if (leadsTo("DOCKER-USER"))
      return [{ firewall: "Docker", hook, remedy: iptablesRemedy(program, "DOCKER-USER", hook), isLasting: false }];
    return [{ firewall: "iptables", hook, remedy: iptablesRemedy(program, builtIn, hook), isLasting: false }];
  });
}

interface NftPlace {
  readonly family: string;
  readonly table: string;
}

export interface NftListing {
  readonly nftables: readonly {
    readonly chain?: NftPlace & { readonly name: string; readonly hook?: string; readonly policy?: string };
    readonly rule?: NftPlace & { readonly chain: string; readonly expr?: unknown };
  }[];
}

const firewalldRemedy = ["firewall-cmd", "firewall-cmd --permanent"].map(
  (command) => `${command} --zone=trusted --change-interface=${links}`,
);

function nftRemedy({ family, table }: NftPlace, chain: string, hook: Hook): string[] {
  const accept = (match: string): string =>
    shellLine(["nft", `insert rule ${family} ${table} ${chain} ${match} accept`]);
  const pattern = `"${linkPrefix}*"`;
  if (hook === "output") return [accept(`oifname ${pattern}`)];
  if (hook === "input") return [accept(`iifname ${pattern}`)];
  return [accept(`iifname ${pattern}`), accept(`oifname ${pattern} ct state established,related`)];
}

/** Reads what `nft --json list ruleset` prints. A packet must get through every base chain, so each needs its own remedy. */
export function nftFilters({ nftables }: NftListing): Filter[] {
  const chainsOf = ({ family, table }: NftPlace): Chain[] =>
    nftables.flatMap(({ rule }) => {
      if (rule?.family !== family || rule.table !== table) return [];
      const text = JSON.stringify(rule.expr ?? []);
      const jumps = [...text.matchAll(/"(?:jump|goto)":\{"target":"([^"]+)"/g)].map(([, target = ""]) => target);
      return [{ name: rule.chain, drops: /"(drop|reject)":|"REJECT"/.test(text), jumps }];
    });
  return nftables.flatMap(({ chain }): Filter[] => {
    const hook = hooks.find((each) => each === chain?.hook);
    if (!chain || !hook || !["ip", "inet", "bridge"].includes(chain.family)) return [];
    // A cluster's own table stops only what it is meant to.
    if (chain.table.startsWith("keelson-")) return [];
    if (chain.policy !== "drop" && !reachedFrom(chain.name, chainsOf(chain)).some(({ drops }) => drops)) return [];
    if (chain.table === "firewalld") return [{ firewall: "firewalld", hook, remedy: firewalldRemedy, isLasting: true }];
    return [{ firewall: "nftables", hook, remedy: nftRemedy(chain, chain.name, hook), isLasting: false }];
  });
}

/** Returns nothing if that variant of iptables cannot list its rules. */
async function filtersOf(variant: "iptables-nft" | "iptables-legacy"): Promise<Filter[] | undefined> {
  const { code, stdout } = await run([variant, "--list-rules"], { mayFail: true });
  const [path, usual] = [variant, "iptables"].map((name) => findProgram(name));
  const isUsual = path && usual && realpathSync(path) === realpathSync(usual);
  return code === 0 ? iptablesFilters(isUsual ? "iptables" : variant, stdout) : undefined;
}

/** It only reads. */
export async function hostFilters(): Promise<Filter[]> {
  const { code, stdout } = await run(["nft", "--json", "--terse", "list", "ruleset"], { mayFail: true });
  const { nftables } = code === 0 ? (JSON.parse(stdout) as NftListing) : { nftables: [] };
  const isIptables = ({ chain }: NftListing["nftables"][number]): boolean =>
    chain?.family === "ip" && chain.table === "filter" && chain.name === chain.hook?.toUpperCase();
  const modern = nftables.some(isIptables) ? await filtersOf("iptables-nft") : undefined;
  // Asking would load the old tables into a namespace that lacks them.
  const hasLegacy = readIfPresent("/proc/net/ip_tables_names")?.includes("filter");
  const legacy = hasLegacy ? await filtersOf("iptables-legacy") : undefined;
  const native = nftFilters({ nftables: nftables.filter((entry) => !modern || !isIptables(entry)) });
  return [...native, ...(modern ?? []), ...(legacy ?? [])];
}
