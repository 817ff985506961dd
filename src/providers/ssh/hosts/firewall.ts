/** Keelson leaves a host's own firewall alone, and tells the user what to let through. */
import { engineTraits } from "../../../engines/traits.ts";
import type { HostRequirements } from "../../../host/requirements.ts";
import type { Spec } from "../../../spec/spec.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import { problem } from "../../preflight.ts";
import type { Finding } from "../../provider.ts";
import type { HostFacts } from "./facts.ts";

export interface HostFirewall {
  /** The last of these stands for any other rules that drop traffic by default. */
  readonly kind: "firewalld" | "ufw" | "firewall";
  /** Other machines must reach these, each written as `6443/tcp`. */
  readonly ports: readonly string[];
}

export function firewallOf({ features }: HostFacts, { ports }: HostRequirements): HostFirewall | undefined {
  const kind = (["firewalld", "ufw", "firewall"] as const).find((name) => features.includes(name));
  const open = ports.filter(({ openTo, isSpare }) => openTo && openTo !== "clients" && !isSpare);
  return kind && { kind, ports: open.map(({ number, protocol }) => `${number}/${protocol}`) };
}

/** These trust the other nodes by their addresses, since a port that is open to all would let anyone into the overlay. */
function commandsFor({ kind }: HostFirewall, peers: readonly string[], pods: readonly string[]): string[][] {
  const sources = [...peers, ...pods];
  if (kind === "firewall" || sources.length === 0) return [];
  if (kind === "ufw") {
    return [
      ...sources.map((source) => ["ufw", "allow", "from", source]),
      ...pods.flatMap((range) => ["from", "to"].map((end) => ["ufw", "route", "allow", end, range])),
    ];
  }
  const trust = ["--zone=trusted", ...sources.map((source) => `--add-source=${source}`)];
  return [
    ["firewall-cmd", ...trust],
    ["firewall-cmd", "--permanent", ...trust],
  ];
}

export function firewallWarning(firewall: HostFirewall, peers: readonly string[], spec: Spec): Finding {
  const pods = engineTraits(spec.engine).hasPodNetworks ? [spec.network.podCidr] : [];
  const commands = commandsFor(firewall, peers, pods).map(shellLine);
  const vrrp = spec.network.apiAddress ? " Between the control planes, also allow VRRP (IP protocol 112)." : "";
  const hint =
    commands.length > 0
      ? `Unless it lets the other nodes in already, run \`${commands.join(" && ")}\` there as root.`
      : `Let the nodes reach each other on ${firewall.ports.join(", ")}, and allow forwarding.${vrrp}`;
  const message = firewall.kind === "firewall" ? "its firewall drops traffic by default" : `${firewall.kind} is on`;
  return problem("firewall", "warning", message, hint);
}
