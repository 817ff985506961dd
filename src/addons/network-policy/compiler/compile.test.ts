import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { isAllowed } from "../../../../test/support/policy/reference.ts";
import { connectionsOver, podCidr, scenes, situationOf } from "../../../../test/support/policy/scenes.ts";
import { parseAddress } from "../../../basics/cidr.ts";
import { compile } from "./compile.ts";
import { render } from "./nftables.ts";

/** Reads a ruleset as the kernel would. test/slow/policy-packets.test.ts asks the kernel itself. */
function letsThrough({ pods, chains, addressSets, listenerSets }, { from, to, protocol = "TCP", port = 80 }) {
  const isWithin = (value, [first, last]) => first <= value && value <= last;
  const isListener = (each) => each.address === parseAddress(to) && each.protocol === protocol && each.port === port;
  const allows = (allowance, other) =>
    (allowance.peers === undefined || addressSets[allowance.peers].some((range) => isWithin(other, range))) &&
    (allowance.protocol ?? protocol) === protocol &&
    (!allowance.ports || isWithin(port, allowance.ports)) &&
    (allowance.listeners === undefined || listenerSets[allowance.listeners].some(isListener));
  const passes = (direction, own, other) => {
    const pod = pods.find(({ sandbox }) => sandbox.address === own);
    if (!pod) return true;
    const allowances = pod[direction]?.flatMap((index) => chains[index].allowances);
    return pod.isAdmitted && (allowances?.some((allowance) => allows(allowance, parseAddress(other))) ?? true);
  };
  return passes("egress", from, to) && passes("ingress", to, from);
}

const [web, client, remote] = ["10.244.0.2", "10.244.0.3", "10.244.1.2"];

function podAt(podIP, app, { metadata = {}, spec = {}, status = {} } = {}) {
  return {
    metadata: { namespace: "shop", name: app, uid: `${app}-uid`, labels: { app }, ...metadata },
    spec: { nodeName: podIP.startsWith("10.244.0.") ? "here" : "there", ...spec },
    status: { podIP, ...status },
  };
}

const app = (name) => ({ podSelector: { matchLabels: { app: name } } });
const allowing = (rule, namespace = "shop") => ({
  metadata: { namespace, name: "web" },
  spec: { ...app("web"), policyTypes: ["Ingress"], ingress: [rule] },
});
const onlyClients = allowing({ from: [app("client")] });
const plain = () => situationOf({ pods: [podAt(web, "web"), podAt(client, "client")], policies: [onlyClients] });
const admissions = (situation) => compile(situation).pods.map(({ isAdmitted }) => isAdmitted);

test("every connection in a random cluster is judged as the reference judges it", () => {
  const connections = connectionsOver(["TCP", "UDP", "SCTP"]);
  let [allowed, denied] = [0, 0];
  fc.assert(
    fc.property(scenes, (scene) => {
      const ruleset = compile(situationOf(scene));
      const verdicts = connections.map((each) => isAllowed(scene, each));
      expect(connections.filter((each, index) => letsThrough(ruleset, each) !== verdicts[index])).toEqual([]);
      allowed += verdicts.filter(Boolean).length;
      denied += verdicts.filter((verdict) => !verdict).length;
    }),
    { seed: 15, numRuns: 400 },
  );
  expect(Math.min(allowed, denied) / (allowed + denied)).toBeGreaterThan(0.1);
});

describe("a pod is not admitted while", () => {
  test("the policies may be older than it is", () => {
    const situation = plain();
    situation.confirmed.delete("sandbox-web-uid");
    expect(admissions(situation)).toEqual([false, true]);
  });

  test("its labels are unknown, unless its namespace has no policy", () => {
    expect(admissions({ ...plain(), pods: [] })).toEqual([false, false]);
    const elsewhere = situationOf({ pods: [podAt(web, "web")], policies: [allowing({}, "other")] });
    expect(admissions({ ...elsewhere, pods: [] })).toEqual([true]);
  });

  test("only an earlier pod of its name is known", () => {
    const situation = plain();
    situation.pods[0] = { ...situation.pods[0], uid: "earlier", address: undefined };
    expect(admissions(situation)).toEqual([false, true]);
  });

  test("another pod of its node still has its address in its status", () => {
    const situation = plain();
    const former = { ...situation.pods[1], name: "former", uid: "former" };
    expect(admissions({ ...situation, pods: [...situation.pods, former] })).toEqual([true, false]);
    expect(admissions({ ...situation, pods: [...situation.pods, { ...former, node: "there" }] })).toEqual([true, true]);
  });
});

test("a pod on this node is a peer at its sandbox's address, whatever its status says", () => {
  const situation = plain();
  situation.pods[1] = { ...situation.pods[1], address: "10.244.0.9" };
  const ruleset = compile(situation);
  expect([client, "10.244.0.9"].map((from) => letsThrough(ruleset, { from, to: web }))).toEqual([true, false]);
});

test("a static pod is found by its mirror", () => {
  const metadata = { uid: "of-the-mirror", annotations: { "kubernetes.io/config.mirror": "web-uid" } };
  const { pods } = situationOf({ pods: [podAt(web, "web", { metadata })] });
  expect(compile({ ...plain(), pods }).pods[0]).toMatchObject({ isAdmitted: true, ingress: [0] });
});

test.each([
  ["is running", {}, true],
  ["is being deleted", { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } }, true],
  ["has failed", { status: { phase: "Failed" } }, false],
  ["is in its host's network", { spec: { hostNetwork: true } }, false],
])("whether a pod that %s is a peer", (_, changes, isPeer) => {
  const pods = [podAt(web, "web"), podAt(remote, "client", changes)];
  expect(letsThrough(compile(situationOf({ pods, policies: [onlyClients] })), { from: remote, to: web })).toBe(isPeer);
});

test("a sidecar's port has a name, and that of an init container which ends has none", () => {
  const initContainers = [
    { restartPolicy: "Always", ports: [{ name: "http", containerPort: 80 }] },
    { ports: [{ name: "http", containerPort: 81 }] },
  ];
  const pods = [podAt(web, "web", { spec: { initContainers } })];
  const ruleset = compile(situationOf({ pods, policies: [allowing({ ports: [{ port: "http" }] })] }));
  expect([80, 81].map((port) => letsThrough(ruleset, { from: remote, to: web, port }))).toEqual([true, false]);
});

test.each([
  ["a kind of peer", { from: [{ serviceAccount: "web" }] }],
  ["a protocol", { ports: [{ protocol: "QUIC" }] }],
  ["an operator", { from: [{ podSelector: { matchExpressions: [{ key: "app", operator: "Like" }] } }] }],
  ["an exception", { from: [{ ipBlock: { cidr: "10.0.0.0/8", except: ["010.1.0.0/16"] } }] }],
])("%s that is not understood allows nothing", (_, rule) => {
  const situation = situationOf({ pods: [podAt(web, "web"), podAt(client, "client")], policies: [allowing(rule)] });
  expect(letsThrough(compile(situation), { from: client, to: web })).toBe(false);
});

test("isolated DNS pods answer the nodes on port 53, and nobody else", () => {
  const metadata = { namespace: "kube-system", labels: { app: "web", "k8s-app": "kube-dns" } };
  const nodes = [
    { spec: { podCIDR: "10.244.1.0/24" }, status: { addresses: [{ type: "InternalIP", address: "192.0.2.1" }] } },
    { spec: { podCIDR: "fd00::/64" } },
  ];
  const policies = [allowing({ from: [app("client")] }, "kube-system")];
  const ruleset = compile({
    ...situationOf({ pods: [podAt(web, "dns", { metadata })], nodes, policies }),
    probe: client,
  });
  const asks = (from, port = 53) => letsThrough(ruleset, { from, to: web, protocol: "UDP", port });
  expect(["192.0.2.1", "10.244.1.0", "10.244.1.1", client].filter((from) => !asks(from))).toEqual([]);
  expect([asks(remote), asks("192.0.2.2"), asks("192.0.2.1", 9153)]).toEqual([false, false, false]);
});

test("a node's rules hold only the policies that select its own pods, and rules that agree share a set", () => {
  const named = (name, policy) => ({ ...policy, metadata: { ...policy.metadata, name } });
  const policies = [named("one", onlyClients), named("two", onlyClients), allowing({ from: [app("x")] }, "other")];
  const { chains, addressSets } = compile(situationOf({ pods: [podAt(web, "web")], policies }));
  expect([chains.map(({ policy }) => policy), addressSets.length]).toEqual([["shop/one", "shop/two"], 1]);
});

test("a name stays inside its comment, at a length that nftables takes", () => {
  const name = `"\nflush ruleset #${"x".repeat(300)}`;
  const policies = [{ ...onlyClients, metadata: { namespace: "shop", name } }];
  const script = render(compile(situationOf({ pods: [podAt(web, "web")], policies })), podCidr);
  expect(script.split("\n").filter((line) => line.includes("flush"))).toEqual([
    expect.stringMatching(/^ +jump policy-0 comment "[^"]{128}"$/),
  ]);
});
