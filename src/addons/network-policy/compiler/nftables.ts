/**
 * Writes a ruleset as a script for `nft`, which replaces two tables in one transaction.
 *
 * The `inet` table judges connections by their addresses. With br_netfilter its hooks also see what passes between two
 * pods on the bridge. They run after a Service's or a hostPort's address has become a pod's, and before any masquerade.
 * The `bridge` table ties each address to one link, which only that family can see.
 */
import { addressIn, formatAddress, nodeSubnetPrefix } from "../../../basics/cidr.ts";
import { podBridge } from "../../../charms/kubernetes/networks/cni.ts";
import { tunnel } from "../../../charms/kubernetes/networks/tunnel.ts";
import { Numbering } from "./numbering.ts";
import { type Direction, directions } from "./objects.ts";
import type { Range } from "./ranges.ts";
import type { Allowance, Listener, LocalPod, Ruleset } from "./ruleset.ts";

const connectionTable = "inet keelson-policy";
const linkTable = "bridge keelson-policy";
export const tables = [connectionTable, linkTable];

/** While each of these chains holds a rule, neither table has been flushed or deleted. */
export const witnesses = {
  large: { table: connectionTable, chains: ["egress"] },
  small: { table: linkTable, chains: ["from-pods"] },
};

/** nftables takes no longer comment. */
const longestComment = 128;
/** In each direction, these fields hold the address of the isolated pod and that of the other end. */
const fields = {
  ingress: { own: "ip daddr", other: "ip saddr" },
  egress: { own: "ip saddr", other: "ip daddr" },
} as const;

const quoted = (text: string): string => `"${text.replace(/[^\w ./-]/g, "_").slice(0, longestComment)}"`;
const span = ([first, last]: Range, format: (value: number) => string): string =>
  first === last ? format(first) : `${format(first)}-${format(last)}`;
const block = (heading: string, lines: readonly string[]): string[] => [
  `${heading} {`,
  ...lines.map((line) => `  ${line}`),
  "}",
];

function set(heading: string, settings: string, elements: readonly string[]): string[] {
  return block(heading, elements.length > 0 ? [settings, `elements = { ${elements.join(", ")} }`] : [settings]);
}

/** A table is made before it is deleted, since it may not be there. */
function table(name: string, lines: readonly string[]): string[] {
  return [`table ${name}`, `delete table ${name}`, ...block(`table ${name}`, lines)];
}

function allowanceRule({ peers, protocol, ports, listeners }: Allowance, direction: Direction): string {
  const words: string[] = [];
  if (peers !== undefined) words.push(`${fields[direction].other} @peers-${peers}`);
  if (protocol) words.push(`meta l4proto ${protocolNumber(protocol)}`);
  if (ports) words.push(`th dport ${span(ports, String)}`);
  if (listeners !== undefined) words.push(`ip daddr . meta l4proto . th dport @listeners-${listeners}`);
  return [...words, "accept"].join(" ");
}

/** A protocol's name would be looked up in /etc/protocols, which not every host has. */
const protocolNumber = (protocol: string): number => (protocol === "TCP" ? 6 : protocol === "UDP" ? 17 : 132);

const listenerElement = ({ address, protocol, port }: Listener): string =>
  `${formatAddress(address)} . ${protocolNumber(protocol)} . ${port}`;

function policyLines({ addressSets, listenerSets, chains }: Ruleset): string[] {
  return [
    ...addressSets.flatMap((ranges, index) => {
      const elements = ranges.map((range) => span(range, formatAddress));
      return set(`set peers-${index}`, "type ipv4_addr; flags interval;", elements);
    }),
    ...listenerSets.flatMap((listeners, index) =>
      set(`set listeners-${index}`, "type ipv4_addr . inet_proto . inet_service;", listeners.map(listenerElement)),
    ),
    ...chains.flatMap(({ allowances, direction }, index) => {
      const rules = allowances.map((allowance) => allowanceRule(allowance, direction));
      return block(`chain policy-${index}`, rules);
    }),
  ];
}

/** Gives each pod that is isolated in this direction a chain, and makes the map that leads to those. */
function isolationLines({ pods, chains }: Ruleset, direction: Direction): string[] {
  const isolated = pods.filter((pod) => pod[direction]);
  const nameOf = ({ sandbox }: LocalPod): string => `${direction}-${sandbox.address}`;
  const jump = (index: number): string => `jump policy-${index} comment ${quoted(chains[index]?.policy ?? "")}`;
  // Pods that the same policies select share one list of those.
  const lists = new Numbering<string[]>();
  const podChains = isolated.flatMap((each) => {
    const { address, pod } = each.sandbox;
    const indexes = each[direction] ?? [];
    return block(`chain ${nameOf(each)}`, [
      // No policy keeps a pod from itself, even by way of a Service.
      `iifname "${podBridge}" ${fields[direction].other} ${address} accept`,
      `jump ${direction}-policies-${lists.indexOf(indexes.join(), () => indexes.map(jump))}`,
      `counter drop comment ${quoted(`${pod.namespace}/${pod.name}`)}`,
    ]);
  });
  const listChains = lists.items.flatMap((jumps, index) => block(`chain ${direction}-policies-${index}`, jumps));
  const elements = isolated.map((pod) => `${pod.sandbox.address} : jump ${nameOf(pod)}`);
  return [...listChains, ...podChains, ...set(`map ${direction}-isolated`, "type ipv4_addr : verdict;", elements)];
}

/** Other nodes cannot know the probe's address, so its questions leave from the gateway's, which they do know. */
function probeLines({ probe, checksSources }: Ruleset): string[] {
  if (!probe || !checksSources) return [];
  const subnet = `${probe}/${nodeSubnetPrefix}`;
  const others = `ip daddr != ${addressIn(subnet, 0)}/${nodeSubnetPrefix}`;
  return block("chain probe", [
    "type nat hook postrouting priority 90;",
    `ip saddr ${probe} ${others} udp dport 53 snat ip to ${addressIn(subnet, 1)}`,
  ]);
}

function connectionLines(ruleset: Ruleset, podCidr: string): string[] {
  const { pods, probe, checksSources } = ruleset;
  const admitted = pods.filter(({ isAdmitted }) => isAdmitted).map(({ sandbox }) => sandbox.address);
  const fromPods = `iifname "${podBridge}"`;
  const replies = "ct state established,related accept";
  const strangers = checksSources
    ? [
        `${fromPods} meta nfproto ipv6 drop`,
        `${fromPods} ip saddr != @admitted counter drop`,
        // A node would unwrap this, and believe the source address inside it. The bits are those of the tunnel's id.
        `${fromPods} udp dport ${tunnel.port} @th,96,24 ${tunnel.id} counter drop`,
      ]
    : [`${fromPods} ip saddr ${podCidr} ip saddr != @admitted counter drop`];
  const judge = (direction: Direction): string => `${fields[direction].own} vmap @${direction}-isolated`;
  // A subnet's last address is its broadcast address, for which the other table is responsible.
  const toPods = `oifname "${podBridge}" ip daddr ${podCidr} ip daddr & 0.0.0.255 != 0.0.0.255`;
  return [
    ...set("set admitted", "type ipv4_addr;", probe ? [...admitted, probe] : admitted),
    ...policyLines(ruleset),
    ...directions.flatMap((direction) => isolationLines(ruleset, direction)),
    // `accept` ends only the base chain that it is reached from, so a connection must pass both of these.
    ...block("chain egress", ["type filter hook forward priority -20;", ...strangers, replies, judge("egress")]),
    ...block("chain ingress", [
      "type filter hook forward priority -19;",
      `${toPods} ip daddr != @admitted counter drop`,
      replies,
      judge("ingress"),
    ]),
    // What the node itself sends passes no hook of this table, and its pods may always answer.
    ...block("chain egress-to-node", [
      "type filter hook input priority -20;",
      `iifname != "${podBridge}" accept`,
      replies,
      ...strangers,
      judge("egress"),
    ]),
    ...probeLines(ruleset),
  ];
}

/**
 * These hooks see the host's other bridges too, and not every kernel can tell which bridge a frame is on. So each rule
 * is about a pod's link or a pod's address. A link that has taken over an address is therefore shut until it is listed.
 */
function linkLines({ pods, checksSources }: Ruleset): string[] {
  const sandboxes = pods.map(({ sandbox }) => sandbox);
  const guarded = pods.filter(({ isAdmitted, ingress }) => !isAdmitted || ingress);
  const links = sandboxes.map(({ port }) => quoted(port));
  const addresses = sandboxes.map(({ address }) => address);
  const senders = sandboxes.map(({ port, mac, address }) => `${quoted(port)} . ${mac} . ${address}`);
  const receivers = sandboxes.map(({ port, address }) => `${quoted(port)} . ${address}`);
  const guardedLinks = guarded.map(({ sandbox }) => quoted(sandbox.port));
  // A frame with a VLAN tag would pass the other table unseen, and only this field shows the tag.
  const isUnusual = "ether type != { ip, arp }";
  const ownFrames = checksSources
    ? [
        `iifname @links ${isUnusual} drop`,
        "iifname . ether saddr . ip saddr @senders accept",
        "iifname . ether saddr . arp saddr ip @senders accept",
        "iifname @links counter drop",
      ]
    : ["iifname @links accept"];
  return [
    ...set("set links", "type ifname;", links),
    ...set("set guarded", "type ifname;", guardedLinks),
    ...set("set addresses", "type ipv4_addr;", addresses),
    ...set("set senders", "type ifname . ether_addr . ipv4_addr;", senders),
    ...set("set receivers", "type ifname . ipv4_addr;", receivers),
    ...block("chain from-pods", [
      "type filter hook prerouting priority -200;",
      ...ownFrames,
      "ip saddr @addresses counter drop",
      "arp saddr ip @addresses counter drop",
    ]),
    // A broadcast has no pod's address, so the other table could not tell whom it reaches.
    ...block("chain to-pods", [
      "type filter hook postrouting priority -200;",
      `oifname @guarded ${isUnusual} drop`,
      "oifname . ip daddr @receivers accept",
      "oifname @guarded ether type ip drop",
      "ip daddr @addresses drop",
    ]),
  ];
}

export function render(ruleset: Ruleset, podCidr: string): string {
  const lines = [...table(connectionTable, connectionLines(ruleset, podCidr)), ...table(linkTable, linkLines(ruleset))];
  return `${lines.join("\n")}\n`;
}
