/** Security groups' rules as Neutron holds them, and as a host's firewall enforces those for incoming IPv4. */
import { createHash } from "node:crypto";

const protocolNumbers = { icmp: 1, tcp: 6, udp: 17, esp: 50, sctp: 132 };

export const protocolOf = ({ protocol }) => (protocol ? (protocolNumbers[protocol] ?? Number(protocol)) : null);
export const hasPorts = (rule) => ["tcp", "udp", "sctp"].some((name) => protocolNumbers[name] === protocolOf(rule));

/** Takes a rule as Heat has it, whether in a group's `rules` or as a resource of its own. */
export function ruleOf(given, group = given.security_group) {
  const isFromGroup = given.remote_mode ? given.remote_mode === "remote_group_id" : Boolean(given.remote_group);
  return {
    security_group_id: group,
    direction: given.direction ?? "ingress",
    ethertype: given.ethertype ?? "IPv4",
    protocol: given.protocol ?? null,
    port_range_min: given.port_range_min ?? null,
    port_range_max: given.port_range_max ?? null,
    remote_group_id: isFromGroup ? (given.remote_group ?? given.remote_group_id ?? group) : null,
    remote_ip_prefix: isFromGroup ? null : (given.remote_ip_prefix ?? null),
  };
}

/** Two rules that have the same digest are one rule to Neutron. */
export function digestOf({ id: _, ...rule }) {
  const plain = { ...rule, protocol: protocolOf(rule), remote_ip_prefix: rule.remote_ip_prefix ?? "0.0.0.0/0" };
  return createHash("md5").update(JSON.stringify(plain)).digest("hex");
}

/** Neutron starts a group with two rules that let everything out. Heat drops a rule that the group has already. */
export function rulesIn({ id, properties, deletedRules = [] }) {
  const given = properties.rules ?? [];
  const outgoing = given.some(({ direction }) => direction === "egress")
    ? []
    : ["IPv4", "IPv6"].map((ethertype) => ({ direction: "egress", ethertype }));
  const rules = [...outgoing, ...given].map((each) => ruleOf(each, id));
  return [...new Map(rules.map((rule) => [digestOf(rule), rule]))]
    .map(([digest, rule]) => ({ id: digest, ...rule }))
    .filter((rule) => !deletedRules.includes(rule.id));
}

export function allRulesOf(resources, group) {
  const separate = resources
    .ofType("Neutron::SecurityGroupRule")
    .filter(({ properties }) => properties.security_group === group)
    .map(({ id, properties }) => ({ id, ...ruleOf(properties) }));
  return [...(resources.all.has(group) ? rulesIn(resources.all.get(group)) : []), ...separate];
}

export const membersOf = (resources, group) =>
  resources.ofType("Neutron::Port").filter(({ properties }) => properties.security_groups?.includes(group));

/** The nftables script for the host behind a port. */
export function firewallOf(resources, port) {
  const accepted = (port.properties.security_groups ?? [])
    .flatMap((group) => resources.ingressRulesOf(group))
    .filter(({ ethertype }) => ethertype === "IPv4")
    .flatMap((rule) => {
      const sources = rule.remote_group_id
        ? membersOf(resources, rule.remote_group_id).map(({ address }) => address)
        : [rule.remote_ip_prefix ?? "0.0.0.0/0"];
      if (sources.length === 0) return [];
      const protocol = rule.protocol ? `meta l4proto ${protocolOf(rule)}` : "";
      const ports =
        hasPorts(rule) && rule.port_range_min ? `th dport ${rule.port_range_min}-${rule.port_range_max}` : "";
      return [`ip saddr { ${sources} } ${protocol} ${ports} accept`];
    });
  const chain = [
    "type filter hook prerouting priority -150",
    "iifname != eth0 accept",
    "ct state established,related accept",
    ...accepted,
    resources.isSecured(port.properties) ? "drop" : "accept",
  ];
  return `table ip cloud\ndelete table ip cloud\ntable ip cloud { chain groups { ${chain.join("; ")}; }; }`;
}
