/** The pure function from a cluster's policies and one node's sandboxes to what that node lets through. */
import type { NetworkPolicyPort } from "kubernetes-types/networking/v1.js";
import { parseAddress, parseCidr } from "../../../basics/cidr.ts";
import { type Direction, directions, type Namespace, type Node, type Pod, type Policy } from "./objects.ts";
import { type Endpoint, Peers } from "./peers.ts";
import { merged, type Range } from "./ranges.ts";
import type { Allowance, Chain, LocalPod, Ruleset, Sandbox } from "./ruleset.ts";
import { LabelIndex } from "./selectors.ts";

export interface Situation {
  readonly nodeName: string;
  readonly policies: readonly Policy[];
  /** These three may be empty while there is no policy. */
  readonly pods: readonly Pod[];
  readonly namespaces: readonly Namespace[];
  readonly nodes: readonly Node[];
  readonly sandboxes: readonly Sandbox[];
  /** The ids of the sandboxes for which `policies` is known to lack none that is older than they are. */
  readonly confirmed: ReadonlySet<string>;
  readonly probe: string | undefined;
}

const protocols = ["TCP", "UDP", "SCTP"];
const dnsPort = 53;

const identityOf = ({ namespace, name, uid }: Sandbox["pod"]): string => `${namespace}/${name}/${uid}`;
const servesDns = ({ namespace, labels }: Pod): boolean =>
  namespace === "kube-system" && labels["k8s-app"] === "kube-dns";

function endpointAt(pod: Pod | undefined, text: string | undefined): Endpoint[] {
  const address = parseAddress(text ?? "");
  return pod && address !== undefined ? [{ pod, address }] : [];
}

/** Returns nothing for a protocol that a later Kubernetes has added. */
function conditionsOf(port: NetworkPolicyPort, direction: Direction, peers: Peers): Allowance[] {
  const { protocol = "TCP", port: first, endPort } = port;
  if (!protocols.includes(protocol)) return [];
  if (first === undefined) return [{ protocol }];
  if (typeof first === "string") return [{ listeners: peers.listenersOf(first, protocol, direction === "ingress") }];
  return [{ protocol, ports: [first, endPort ?? first] }];
}

function chainOf(policy: Policy, direction: Direction, peers: Peers): Chain {
  const allowances = (policy[direction] ?? []).flatMap((rule) => {
    const others = rule.peers.length > 0 ? peers.addressesOf(rule.peers, policy.namespace) : undefined;
    const conditions =
      rule.ports.length > 0 ? rule.ports.flatMap((port) => conditionsOf(port, direction, peers)) : [{}];
    return conditions.map((condition) => ({ ...condition, peers: others }));
  });
  return { policy: `${policy.namespace}/${policy.name}`, direction, allowances };
}

/** A node sends from its own address, from its end of the tunnel, and from its pods' gateway. */
function addressesOfNodes({ nodes, probe }: Situation): Range[] {
  const own = [...nodes.flatMap(({ addresses }) => addresses), probe ?? ""].flatMap((text) => parseAddress(text) ?? []);
  const subnets = nodes.flatMap(({ subnet = "" }) => parseCidr(subnet) ?? []);
  return merged([
    ...own.map((address): Range => [address, address]),
    ...subnets.map(({ base }): Range => [base, base + 1]),
  ]);
}

/** Each node proves that DNS answers. It is no pod, so a policy that lets every pod ask would still fail that proof. */
function dnsChain(situation: Situation, { addressSets }: Peers): Chain {
  const peers = addressSets.indexOf("nodes", () => addressesOfNodes(situation));
  const allowances = ["UDP", "TCP"].map((protocol): Allowance => ({ peers, protocol, ports: [dnsPort, dnsPort] }));
  return { policy: "DNS for the nodes", direction: "ingress", allowances };
}

/** For each of this node's pods and each direction, the indexes of the chains of the policies that isolate it. */
type Isolation = Map<Pod, Partial<Record<Direction, number[]>>>;

function isolate(situation: Situation, pods: readonly Pod[], peers: Peers): { isolation: Isolation; chains: Chain[] } {
  const labels = new LabelIndex(pods);
  const isolation: Isolation = new Map();
  const chains: Chain[] = [];

  function add(selected: readonly Pod[], direction: Direction, make: () => Chain): void {
    if (selected.length === 0) return;
    const index = chains.push(make()) - 1;
    for (const pod of selected) {
      const lists = isolation.get(pod) ?? {};
      lists[direction] ??= [];
      lists[direction].push(index);
      isolation.set(pod, lists);
    }
  }

  for (const policy of situation.policies) {
    const selection = labels.select(policy.podSelector);
    const selected = pods.filter(({ namespace }, index) => selection[index] && namespace === policy.namespace);
    for (const direction of directions) {
      if (policy[direction]) add(selected, direction, () => chainOf(policy, direction, peers));
    }
  }
  const isolatedDns = pods.filter((pod) => servesDns(pod) && isolation.get(pod)?.ingress);
  add(isolatedDns, "ingress", () => dnsChain(situation, peers));
  return { isolation, chains };
}

export function compile(situation: Situation): Ruleset {
  const { nodeName, policies, sandboxes, confirmed, probe } = situation;
  const here = situation.pods.filter(({ node }) => node === nodeName);
  const byIdentity = new Map(here.map((pod) => [identityOf(pod), pod]));
  const podIn = ({ pod }: Sandbox): Pod | undefined => byIdentity.get(identityOf(pod));
  // A pod's status learns its address late and keeps it too long, so on this node only the runtime is believed.
  const local = sandboxes.flatMap((sandbox) => endpointAt(podIn(sandbox), sandbox.address));
  const remote = situation.pods.flatMap((pod) => (pod.node === nodeName ? [] : endpointAt(pod, pod.address)));
  const peers = new Peers(local, remote, situation.namespaces);
  const localPods = local.map(({ pod }) => pod);
  const { isolation, chains } = isolate(situation, localPods, peers);
  const namespacesWithPolicies = new Set(policies.map(({ namespace }) => namespace));

  function standingOf(sandbox: Sandbox): LocalPod {
    const pod = podIn(sandbox);
    // Other nodes go by the pods' statuses, so they would take this pod for the one that had its address before.
    const isMistakable = here.some((other) => other.address === sandbox.address && other !== pod);
    const lacksLabels = !pod && namespacesWithPolicies.has(sandbox.pod.namespace);
    if (!confirmed.has(sandbox.id) || isMistakable || lacksLabels) return { sandbox, isAdmitted: false };
    return { sandbox, isAdmitted: true, ...(pod && isolation.get(pod)) };
  }

  return {
    checksSources: policies.length > 0,
    probe,
    pods: sandboxes.map(standingOf),
    chains,
    addressSets: peers.addressSets.items,
    listenerSets: peers.listenerSets.items,
  };
}
