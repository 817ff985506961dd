/** Times the compiling of 1,000 policies over 5,000 pods into one node's script for `nft`. It needs no cluster. */
import { compile, type Situation } from "../src/addons/network-policy/compiler/compile.ts";
import { render } from "../src/addons/network-policy/compiler/nftables.ts";
import type { Pod, Policy, PolicyRule } from "../src/addons/network-policy/compiler/objects.ts";
import { table } from "../src/cli/output/output.ts";
import { hardware, runCount, spread } from "./figures.ts";

const podCount = 5000;
const policyCount = 1000;
const nodeCount = 50;

interface Shape {
  readonly namespaces: number;
  policy(index: number): Pick<Policy, "podSelector" | "ingress" | "egress">;
}

const count = (length: number): number[] => Array.from({ length }, (_, index) => index);
const appOf = (index: number): Policy["podSelector"] => ({ matchLabels: { app: `app-${index % policyCount}` } });

/** Each application has five pods, which are on five different nodes. */
function podOf(index: number, namespaces: number): Pod {
  const app = Math.floor(index / (podCount / policyCount));
  const node = index % nodeCount;
  return {
    namespace: `team-${app % namespaces}`,
    name: `pod-${index}`,
    uid: `uid-${index}`,
    labels: { app: `app-${app}`, tier: `tier-${app % 7}`, instance: `${index}` },
    node: `node-${node}`,
    address: `10.244.${node}.${2 + Math.floor(index / nodeCount)}`,
    ports: [{ name: "http", protocol: "TCP", port: 8080 }],
  };
}

function situationOf({ namespaces, policy }: Shape): Situation {
  const pods = count(podCount).map((index) => podOf(index, namespaces));
  const sandboxes = pods
    .filter(({ node }) => node === "node-0")
    .map((pod, index) => ({
      id: pod.uid,
      address: pod.address ?? "",
      port: `veth${index}`,
      mac: `02:00:00:00:00:${index.toString(16).padStart(2, "0")}`,
      pod,
    }));
  return {
    nodeName: "node-0",
    pods,
    policies: count(policyCount).map((index) => ({
      namespace: `team-${index % namespaces}`,
      name: `policy-${index}`,
      ...policy(index),
    })),
    namespaces: count(namespaces).map((index) => ({ name: `team-${index}`, labels: { zone: `zone-${index % 4}` } })),
    nodes: [],
    sandboxes,
    confirmed: new Set(sandboxes.map(({ id }) => id)),
    probe: undefined,
  };
}

const ports = [{ port: "http" }, { port: 9000, endPort: 9100 }];
const outside: PolicyRule = {
  peers: [{ ipBlock: { cidr: "0.0.0.0/0", except: ["10.0.0.0/8"] } }],
  ports: [{ port: 443 }],
};

const shapes: Record<string, Shape> = {
  "a policy for each application, in 100 namespaces": {
    namespaces: 100,
    policy(index) {
      const zone = { matchLabels: { zone: `zone-${index % 4}` } };
      const tier = { matchLabels: { tier: `tier-${index % 7}` } };
      return {
        podSelector: appOf(index),
        ingress: [
          { peers: [{ podSelector: appOf(index + 100) }, { namespaceSelector: zone, podSelector: tier }], ports },
        ],
        egress: [{ peers: [{ namespaceSelector: {}, podSelector: appOf(index + 1) }], ports }, outside],
      };
    },
  },
  "every policy selects every pod, and has its own set of nearly all of them": {
    namespaces: 1,
    policy(index) {
      const podSelector = { matchExpressions: [{ key: "app", operator: "NotIn", values: [`app-${index}`] }] };
      return { podSelector: {}, ingress: [{ peers: [{ podSelector }], ports }] };
    },
  },
};

function measure(): Map<string, number> {
  const figures = new Map<string, number>();
  for (const [name, shape] of Object.entries(shapes)) {
    const situation = situationOf(shape);
    const start = performance.now();
    const script = render(compile(situation), "10.244.0.0/16");
    figures.set(`${name} (ms)`, performance.now() - start);
    figures.set(`${name} (KiB of script)`, script.length / 1024);
  }
  return figures;
}

console.log(hardware());
console.log(table(spread(count(runCount).map(measure))));
