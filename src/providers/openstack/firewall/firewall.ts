/**
 * Keeps the security groups' rules, and each port's groups, straight through Neutron. Heat would delete all of a group's
 * rules in order to change one, and could reach a port only by updating the stack of its server.
 */
import { Mutex } from "../../../system/concurrency.ts";
import { sha256 } from "../../../system/digest.ts";
import type { ClusterHandle } from "../../provider.ts";
import { securityGroupsOf } from "../blueprint.ts";
import { openedRulesKey, type Shared, serverOf } from "../provider-state.ts";
import type { IngressRule, Neutron } from "../services/neutron.ts";
import { type Rule, rulesOf } from "./rules.ts";

const digestOf = (rules: readonly Rule[]): string => sha256(JSON.stringify(rules)).slice(0, 16);

/** Whether all that the cluster needs has been let in. This makes no call. */
export function isOpen(cluster: ClusterHandle): boolean {
  return cluster.recall(openedRulesKey) === digestOf(rulesOf(cluster.spec));
}

function forNeutron({ group, protocol, port, from }: Rule, shared: Shared): IngressRule {
  const ids = { nodes: shared.security_group, masters: shared.master_security_group };
  return {
    security_group_id: ids[group],
    ethertype: "IPv4",
    protocol,
    port_range_min: port,
    port_range_max: port,
    ...("group" in from ? { remote_group_id: ids[from.group] } : { remote_ip_prefix: from.range }),
  };
}

const protocolNumbers: Readonly<Record<string, string>> = { tcp: "6", udp: "17", esp: "50" };

/** Neutron has several spellings of one rule, and refuses each as a duplicate of the others. */
function meaningOf(rule: IngressRule): string {
  const protocol = rule.protocol ?? "";
  return [
    rule.security_group_id,
    rule.ethertype,
    protocolNumbers[protocol] ?? protocol,
    rule.port_range_min,
    rule.port_range_max,
    rule.remote_group_id ?? rule.remote_address_group_id ?? rule.remote_ip_prefix ?? "0.0.0.0/0",
  ].join();
}

export class Firewall {
  private readonly changing = new Mutex();

  constructor(private readonly neutron: (cluster: ClusterHandle) => Neutron) {}

  /** Adds the rules that are missing. */
  async open(cluster: ClusterHandle, shared: Shared): Promise<void> {
    await this.changing.run(() => this.addRules(cluster, shared));
  }

  /** Also deletes every other rule that lets something in. That comes last, so what stays allowed is never cut off. */
  alignRules(cluster: ClusterHandle, shared: Shared): Promise<void> {
    return this.changing.run(async () => {
      const surplus = await this.addRules(cluster, shared);
      for (const id of surplus) await this.neutron(cluster).deleteRule(id);
    });
  }

  /** Puts the ports of these machines in the groups that the file names now, and in no other. */
  alignPorts(cluster: ClusterHandle, shared: Shared, machines = cluster.machines()): Promise<void> {
    return this.changing.run(async () => {
      const { spec } = cluster;
      const neutron = this.neutron(cluster);
      const [, ...further] = securityGroupsOf(spec, shared, false);
      const furtherIds = await Promise.all(further.map((name) => neutron.securityGroupId(name)));
      const servers = machines.flatMap((machine) => serverOf(cluster, machine)?.id ?? []);
      for (const { id, security_groups: held } of await neutron.portsOf(servers)) {
        // A user may have given the server another port, which is not Keelson's to change.
        if (!held.includes(shared.security_group)) continue;
        const own = held.filter((group) => group === shared.security_group || group === shared.master_security_group);
        const wanted = [...new Set([...own, ...furtherIds])];
        if (wanted.toSorted().join() !== held.toSorted().join()) await neutron.setSecurityGroups(id, wanted);
      }
    });
  }

  /** Returns the ids of the rules that are not wanted. */
  private async addRules(cluster: ClusterHandle, shared: Shared): Promise<string[]> {
    const neutron = this.neutron(cluster);
    const rules = rulesOf(cluster.spec);
    const wanted = rules.map((rule) => forNeutron(rule, shared));
    const held = await neutron.ingressRules([shared.security_group, shared.master_security_group]);
    const heldMeanings = new Set(held.map(meaningOf));
    for (const rule of wanted) if (!heldMeanings.has(meaningOf(rule))) await neutron.addRule(rule);
    if (cluster.recall(openedRulesKey) !== digestOf(rules)) await cluster.remember(openedRulesKey, digestOf(rules));
    const wantedMeanings = new Set(wanted.map(meaningOf));
    return held.filter((rule) => !wantedMeanings.has(meaningOf(rule))).map(({ id }) => id);
  }
}
