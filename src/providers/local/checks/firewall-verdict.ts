import { ok, problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import { linkPrefix } from "../network.ts";
import type { Filter, Hook } from "./host-firewalls.ts";
import type { Path } from "./packet-probe.ts";

/** A path's hooks are those that its packets and their answers pass. */
const paths: Readonly<Record<Path, { readonly words: string; readonly hooks: readonly Hook[] }>> = {
  "to-host": { words: "from machines to the controller", hooks: ["input", "output"] },
  "from-host": { words: "from here to machines", hooks: ["input", "output"] },
  between: { words: "between machines", hooks: ["forward"] },
  outward: { words: "from machines to the outside", hooks: ["forward"] },
};

const list = (items: Iterable<string>): string => new Intl.ListFormat("en-GB").format(new Set(items));

function hintFor(filters: readonly Filter[]): string {
  if (filters.length === 0)
    return `Find what filters this machine's traffic, and let the interfaces ${linkPrefix}* pass.`;
  const commands = new Set(filters.flatMap(({ remedy }) => remedy));
  const fleeting = filters.some(({ isLasting }) => !isLasting);
  const saving = fleeting ? " Put the same rules where your firewall loads its own, or a reboot loses them." : "";
  return `As root, run \`${[...commands].join(" && ")}\`.${saving}`;
}

/** A cluster that exists is not refused for want of a way out, since it works without one. */
export function firewallVerdict(blocked: readonly Path[], filters: readonly Filter[], exists: boolean): Finding {
  if (blocked.length === 0) return ok("firewall", "test packets got through on a bridge like the machines'");
  const suspects = filters.filter(({ hook }) => blocked.some((path) => paths[path].hooks.includes(hook)));
  const names = suspects.length > 0 ? ` (${list(suspects.map(({ firewall }) => firewall))})` : "";
  const message = `this machine's firewall${names} stops traffic ${list(blocked.map((path) => paths[path].words))}`;
  const isBearable = exists && blocked.every((path) => path === "outward");
  return problem("firewall", isBearable ? "warning" : "error", message, hintFor(suspects));
}
