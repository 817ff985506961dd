/** Docker's part of what `iptables-save` prints, and the script that puts it back. Pure. */

export interface Table {
  readonly name: string;
  /** Each chain's policy, which is `-` for one that is not built in. */
  readonly chains: Readonly<Record<string, string>>;
  /** The rules in order, each written as `CHAIN options`. */
  readonly rules: readonly string[];
}

/** For each of Docker's bridges the id of its network, and for each container's address the id of its endpoint. */
export type Owners = Readonly<Record<string, string>>;

/** The rules as they were when last whole, and what they were for. */
export interface Ruleset {
  readonly tables: readonly Table[];
  readonly owners: Owners;
}

/** The bridges that last as long as the daemon. The others come and go with users' networks. */
export const lastingBridges = ["docker0", "docker_gwbridge"];
/** An encrypted overlay's rules. Without them its packets would leave in the clear. */
const encryptionRule = /--dport 4789 .*-m (u32|bpf)/;

export function parseTables(text: string): Table[] {
  const tables: { name: string; chains: Record<string, string>; rules: string[] }[] = [];
  for (const line of text.split("\n")) {
    const table = tables.at(-1);
    const [first = "", second = ""] = line.split(" ");
    if (line.startsWith("*")) tables.push({ name: line.slice(1), chains: {}, rules: [] });
    else if (table && line.startsWith(":")) table.chains[first.slice(1)] = second;
    else if (table && first === "-A") table.rules.push(line.slice("-A ".length));
  }
  return tables;
}

const chainOf = (rule: string): string => rule.split(" ", 1)[0] ?? "";
const isDockersChain = (chain: string): boolean => chain.startsWith("DOCKER");

/** The bridges and containers' addresses that a rule names. */
function subjectsOf(rule: string, owners: Owners): string[] {
  const named = [...rule.matchAll(/ (?:-[iosd]|--to-destination) ([^\s/:]+)/g)].flatMap(([, name]) => name ?? []);
  return named.filter((name) => Object.hasOwn(owners, name));
}

/** `DOCKER-USER` is for the user's own rules, so only the chain itself is Docker's. */
function isDockers(rule: string, owners: Owners): boolean {
  if (chainOf(rule) === "DOCKER-USER") return false;
  if (isDockersChain(chainOf(rule)) || / -[jg] DOCKER/.test(rule) || encryptionRule.test(rule)) return true;
  return ["FORWARD", "POSTROUTING", "PREROUTING"].includes(chainOf(rule)) && subjectsOf(rule, owners).length > 0;
}

/** Keeps the chains that hold a rule of Docker's. Their other rules stay too, since they mark its place. */
export function rulesetOf(tables: readonly Table[], owners: Owners): Ruleset {
  const kept = tables.map(({ name, chains, rules }) => {
    const used = new Set(rules.filter((rule) => isDockers(rule, owners)).map(chainOf));
    return {
      name,
      chains: Object.fromEntries(Object.entries(chains).filter(([chain]) => used.has(chain) || isDockersChain(chain))),
      rules: rules.filter((rule) => used.has(chainOf(rule))),
    };
  });
  return { tables: kept.filter(({ chains }) => Object.keys(chains).length > 0), owners };
}

/** A rule for a network or container that has gone must stay away: its address may be another's by now. */
function missingFrom(present: Table | undefined, table: Table, before: Owners, now: Owners): string[] {
  const held = new Set(present?.rules);
  const isCurrent = (rule: string): boolean => subjectsOf(rule, before).every((name) => before[name] === now[name]);
  return table.rules.filter((rule) => !held.has(rule) && isDockers(rule, before) && isCurrent(rule));
}

/** Docker never removes a lasting rule while it runs. If one is missing, someone else has removed it. */
function isLasting(rule: string, owners: Owners): boolean {
  return !/--[sd]port /.test(rule) && subjectsOf(rule, owners).every((name) => lastingBridges.includes(name));
}

function linesFor(table: Table, present: Table | undefined, missing: ReadonlySet<string>): string[] {
  const absent = Object.keys(table.chains).filter((chain) => isDockersChain(chain) && !present?.chains[chain]);
  const lines = absent.map((chain) => `-N ${chain}`);
  // Docker turns forwarding on and closes this chain. With the table gone, the machine would route for anyone.
  if (absent.length > 0 && table.chains.FORWARD === "DROP") lines.push("-P FORWARD DROP");
  for (const chain of Object.keys(table.chains)) {
    const held = (present?.rules ?? []).filter((rule) => chainOf(rule) === chain);
    let place = 0;
    for (const rule of table.rules.filter((each) => chainOf(each) === chain)) {
      if (missing.has(rule) && !held.includes(rule)) {
        held.splice(place, 0, rule);
        lines.push(`-I ${chain} ${place + 1}${rule.slice(chain.length)}`);
      }
      place = Math.max(place, held.indexOf(rule) + 1);
    }
  }
  return lines;
}

/** Input for `iptables-restore --noflush`, or nothing if Docker's rules have not been removed. It deletes no rule. */
export function repairOf(before: Ruleset, tables: readonly Table[], owners: Owners): string | undefined {
  const parts = before.tables.map((table) => {
    const present = tables.find(({ name }) => name === table.name);
    return { table, present, missing: missingFrom(present, table, before.owners, owners) };
  });
  if (!parts.some(({ missing }) => missing.some((rule) => isLasting(rule, before.owners)))) return;
  return parts
    .map(({ table, present, missing }) => [`*${table.name}`, ...linesFor(table, present, new Set(missing)), "COMMIT\n"])
    .map((lines) => lines.join("\n"))
    .join("");
}

/** Every version of Docker sends published ports through this chain. */
export const hasDockersRules = (tables: readonly Table[]): boolean =>
  tables.some(({ name, rules }) => name === "nat" && rules.some((rule) => rule.endsWith(" -j DOCKER")));
