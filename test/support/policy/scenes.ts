/** Small random clusters with policies, written as the API server would give them. */
import fc from "fast-check";
import { namespaceOf, nodeOf, podOf, policyOf } from "../../../src/addons/network-policy/compiler/objects.ts";

export const podCidr = "10.244.0.0/16";
export const localAddresses = ["10.244.0.2", "10.244.0.3", "10.244.0.4"];
export const remoteAddresses = ["10.244.1.2", "10.244.1.3", "10.244.2.9"];
export const strangers = ["192.0.2.7", "192.0.2.130"];
export const ports = [80, 81, 90];

const namespaceNames = ["red", "blue"];
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (arbitrary, maxLength = 2) => fc.array(arbitrary, { maxLength });

// Every object in JavaScript seems to have the last of these keys.
const key = fc.constantFrom("app", "tier", "constructor");
const value = fc.constantFrom("a", "b", "");
const labelsOf = (most) => few(fc.tuple(key, value), most).map(Object.fromEntries);
const protocol = fc.constantFrom("TCP", "TCP", "UDP", "SCTP");
const portName = fc.constantFrom("web", "admin");

const requirement = fc.oneof(
  fc.record({ key, operator: fc.constantFrom("In", "NotIn"), values: fc.array(value, { minLength: 1, maxLength: 2 }) }),
  fc.record({ key, operator: fc.constantFrom("Exists", "DoesNotExist") }),
);
const selector = fc.record({ matchLabels: optional(labelsOf(1)), matchExpressions: optional(few(requirement, 1)) });

const ipBlock = fc.oneof(
  fc.record({
    cidr: fc.constant("0.0.0.0/0"),
    except: optional(
      few(fc.constantFrom("10.244.0.0/16", "10.244.0.2/31", "192.0.2.128/25", "0.0.0.0/1", "128.0.0.0/1")),
    ),
  }),
  fc.record({
    cidr: fc.constantFrom("10.244.0.0/16", "10.244.1.77/22"),
    except: optional(few(fc.constantFrom("10.244.0.3/32", "10.244.1.0/24", "10.244.1.2/32"))),
  }),
  fc.record({ cidr: fc.constantFrom("192.0.2.0/25", "10.244.0.4/32", "::/0") }),
);

const peer = fc.oneof(
  fc.record({ podSelector: selector }),
  fc.record({ namespaceSelector: selector, podSelector: optional(selector) }),
  fc.record({ ipBlock }),
);

const policyPort = fc.oneof(
  fc.record({ protocol, port: optional(fc.constantFrom(...ports)) }),
  fc.record({ protocol, port: portName }),
  fc.record({ protocol, port: fc.constantFrom(80, 81), endPort: fc.constantFrom(81, 89, 90) }),
);

const rulesWith = (side) => optional(few(fc.record({ [side]: optional(few(peer)), ports: optional(few(policyPort)) })));

const policy = fc.record({
  namespace: fc.constantFrom(...namespaceNames),
  spec: fc.record({
    podSelector: selector,
    policyTypes: fc.constantFrom(["Ingress"], ["Egress"], ["Ingress", "Egress"]),
    ingress: rulesWith("from"),
    egress: rulesWith("to"),
  }),
});

const containerPort = fc.record({ name: optional(portName), protocol, containerPort: fc.constantFrom(...ports) });

function podAt(podIP) {
  const isLocal = localAddresses.includes(podIP);
  const phase = isLocal ? fc.constant("Running") : fc.constantFrom("Running", "Running", "Pending", "Succeeded");
  return fc
    .tuple(fc.constantFrom(...namespaceNames), labelsOf(2), few(containerPort, 3), phase)
    .map(([namespace, labels, ports, phase]) => ({
      metadata: { namespace, name: `at-${podIP}`, uid: `uid-${podIP}`, labels },
      spec: { nodeName: isLocal ? "here" : "there", containers: [{ ports }] },
      status: { phase, podIP },
    }));
}

export const scenes = fc.record({
  namespaces: fc.tuple(...namespaceNames.map((name) => labelsOf(2).map((labels) => ({ metadata: { name, labels } })))),
  pods: fc.tuple(...[...localAddresses, ...remoteAddresses].map(podAt)),
  policies: few(policy, 5).map((all) =>
    all.map(({ namespace, spec }, index) => ({ metadata: { namespace, name: `policy-${index}` }, spec })),
  ),
});

export function sandboxOf({ metadata: { namespace, name, uid }, status: { podIP } }) {
  const number = podIP.split(".").at(-1);
  const mac = `02:00:00:00:00:${number.padStart(2, "0")}`;
  return { id: `sandbox-${uid}`, address: podIP, port: `veth${number}`, mac, pod: { namespace, name, uid } };
}

/** What the enforcer on the node `here` would know of a scene. */
export function situationOf({ namespaces = [], nodes = [], pods, policies = [] }) {
  const sandboxes = pods.filter(({ spec }) => spec.nodeName === "here" && !spec.hostNetwork).map(sandboxOf);
  return {
    nodeName: "here",
    policies: policies.map(policyOf),
    pods: pods.flatMap((pod) => podOf(pod) ?? []),
    namespaces: namespaces.map(namespaceOf),
    nodes: nodes.map(nodeOf),
    sandboxes,
    confirmed: new Set(sandboxes.map(({ id }) => id)),
    probe: undefined,
  };
}

/** Every connection that passes the node `here`. */
export function connectionsOver(protocols) {
  const everyone = [...localAddresses, ...remoteAddresses, ...strangers];
  const pairs = everyone.flatMap((from) => everyone.map((to) => ({ from, to })));
  return pairs
    .filter(({ from, to }) => from !== to && (localAddresses.includes(from) || localAddresses.includes(to)))
    .flatMap((pair) => protocols.flatMap((protocol) => ports.map((port) => ({ ...pair, protocol, port }))));
}
