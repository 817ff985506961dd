/** The compiler's rules in the real kernel, with real packets. Every station has a network namespace of its own. */
import { existsSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { compile } from "../../src/addons/network-policy/compiler/compile.ts";
import { render } from "../../src/addons/network-policy/compiler/nftables.ts";
import { closed } from "../../src/addons/network-policy/compiler/ruleset.ts";
import { isAllowed } from "../support/policy/reference.ts";
import {
  connectionsOver,
  localAddresses,
  podCidr,
  ports,
  remoteAddresses,
  sandboxOf,
  scenes,
  situationOf,
  strangers,
} from "../support/policy/scenes.ts";
import { Station } from "../support/policy/station.ts";
import { eventually } from "../support/site.ts";

const [web, client, other] = localAddresses;
const [remote] = remoteAddresses;
const [stranger] = strangers;
const gateway = "10.244.0.1";
const nodeAddress = "198.51.100.1";
const service = "10.96.0.5";
const stations = new Map();
let node;
let outside;

/** What kube-proxy and the network do for a Service and a NodePort in front of `web`, and for traffic that leaves. */
const translation = `table ip translation {
  chain prerouting {
    type nat hook prerouting priority dstnat;
    ip daddr ${service} tcp dport 8080 dnat to ${web}:80
    ip daddr ${nodeAddress} tcp dport 30080 dnat to ${web}:80
  }
  chain postrouting {
    type nat hook postrouting priority srcnat;
    ip saddr ${web} ip daddr ${web} masquerade
    ct original ip daddr ${nodeAddress} ct status dnat masquerade
    ip saddr 10.244.0.0/24 ip daddr != ${podCidr} masquerade
  }
}
`;

const podAt = (podIP, labels = {}, namespace = "red") => ({
  metadata: { namespace, name: `at-${podIP}`, uid: podIP, labels },
  spec: { nodeName: localAddresses.includes(podIP) ? "here" : "there" },
  status: { podIP },
});
const pods = [
  podAt(web, { app: "web" }),
  podAt(client, { app: "client" }),
  podAt(other),
  podAt(remote, { app: "client" }),
];
const app = (name) => ({ podSelector: { matchLabels: { app: name } } });
const policy = (spec, namespace = "red") => ({ metadata: { namespace, name: "policy" }, spec });
const onlyClients = policy({ ...app("web"), policyTypes: ["Ingress"], ingress: [{ from: [app("client")] }] });
const denyAll = policy({ ...app("web"), policyTypes: ["Ingress", "Egress"] });

const load = (situation) => node.nft(render(compile(situation), podCidr));
const enforce = (...policies) => load(situationOf({ pods, policies }));

/** A connection that should work has all the time that it needs, and one that should not has a moment. */
function dial(connection, isExpected) {
  return stations.get(connection.from).call("dial", connection, isExpected ? 20_000 : 400);
}

async function expectPaths(...paths) {
  const tried = paths.map(async ([from, to, port, isOpen]) => {
    return [from, to, port, await dial({ from, to, port, protocol: "TCP" }, isOpen)];
  });
  expect(await Promise.all(tried)).toEqual(paths);
}

/** Shows that a datagram reaches `web` while there is no policy, and that it does not under these. */
async function expectStopped(policies, send) {
  const target = stations.get(web);
  const [before, under] = [`before ${Math.random()}`, `under ${Math.random()}`];
  await enforce();
  await eventually(async () => {
    await send(before);
    expect(await target.call("heard", before)).toBe(true);
  }, 20_000);
  await enforce(...policies);
  await send(under);
  expect(await dial({ from: gateway, to: web, port: 80, protocol: "UDP" }, true)).toBe(true);
  expect(await target.call("heard", under)).toBe(false);
}

async function attach({ address, port, mac }) {
  const pod = await Station.start();
  stations.set(address, pod);
  await node.ip(
    `link add ${port} type veth peer name eth0 address ${mac} netns ${pod.pid}`,
    `link set ${port} master cni0 up`,
    `link set ${port} type bridge_slave hairpin on`,
  );
  await pod.ip(`address add ${address}/24 dev eth0`, "link set eth0 up", `route add default via ${gateway}`);
  for (const number of [...ports, 53]) await pod.call("listen", "0.0.0.0", number);
  return pod;
}

beforeAll(async () => {
  [node, outside] = await Promise.all([Station.start(), Station.start()]);
  await node.run(["sysctl", "net.ipv4.ip_forward=1", "net.bridge.bridge-nf-call-iptables=1"]);
  await node.ip(
    "link add cni0 address 02:00:00:00:00:01 type bridge",
    `address add ${gateway}/24 dev cni0`,
    "link set cni0 up",
    `link add uplink type veth peer name eth0 netns ${outside.pid}`,
    `address add ${nodeAddress}/24 dev uplink`,
    "link set uplink up",
    "route add default via 198.51.100.2",
  );
  await outside.ip("address add 198.51.100.2/24 dev eth0", "link set eth0 up", `route add default via ${nodeAddress}`);
  for (const address of [...remoteAddresses, ...strangers]) {
    stations.set(address, outside);
    await outside.ip(`address add ${address}/32 dev lo`);
    for (const port of [...ports, 53]) await outside.call("listen", address, port);
  }
  stations.set(gateway, node);
  await node.call("listen", "0.0.0.0", 80);
  for (const address of localAddresses) await attach(sandboxOf(podAt(address)));
  await node.nft(translation);
});

afterAll(() => Promise.all([...new Set(stations.values())].map((station) => station.close())));

test("in random clusters, TCP and UDP get through exactly where Kubernetes says", async () => {
  const connections = connectionsOver(["TCP", "UDP"]);
  for (const scene of fc.sample(scenes, { seed: 7, numRuns: 40 })) {
    await load(situationOf(scene));
    const outcomes = await Promise.all(connections.map((each) => dial(each, isAllowed(scene, each))));
    const wrong = connections.filter((each, index) => outcomes[index] !== isAllowed(scene, each));
    expect(wrong, JSON.stringify(scene)).toEqual([]);
  }
});

test("a Service or a NodePort changes nothing about who may connect", async () => {
  await enforce(onlyClients);
  await expectPaths(
    [client, service, 8080, true],
    [other, service, 8080, false],
    [client, nodeAddress, 30_080, true],
    [other, nodeAddress, 30_080, false],
    [stranger, nodeAddress, 30_080, false],
  );
  await enforce(
    policy({ ...app("client"), policyTypes: ["Egress"], egress: [{ to: [app("web")], ports: [{ port: 80 }] }] }),
  );
  await expectPaths([client, service, 8080, true], [client, other, 80, false]);
});

test("a pod that is shut both ways is reached by its node and by itself, and cannot call its node", async () => {
  await enforce(denyAll);
  await expectPaths(
    [gateway, web, 80, true],
    [web, service, 8080, true],
    [web, gateway, 80, false],
    [web, nodeAddress, 80, false],
    [client, nodeAddress, 80, true],
  );
  await enforce(
    policy({ ...app("web"), policyTypes: ["Egress"], egress: [{ to: [{ ipBlock: { cidr: `${nodeAddress}/32` } }] }] }),
  );
  await expectPaths([web, nodeAddress, 80, true], [web, gateway, 80, false]);
});

test("a pod that is not admitted is reached only by its node, and reaches nothing", async () => {
  const shut = [
    [gateway, web, 80, true],
    [client, web, 80, false],
    [stranger, web, 80, false],
    [web, client, 80, false],
    [web, stranger, 80, false],
    [web, gateway, 80, false],
  ];
  await node.nft(render(closed, podCidr));
  await expectPaths(...shut);
  const situation = situationOf({ pods });
  situation.confirmed.delete(sandboxOf(pods[0]).id);
  await load(situation);
  await expectPaths(...shut, [client, other, 80, true]);
});

test("the nodes' probes may ask isolated DNS pods, and are known to other nodes by their gateway's address", async () => {
  const dns = podAt(web, { "k8s-app": "kube-dns" }, "kube-system");
  const nodes = [{ status: { addresses: [{ type: "InternalIP", address: stranger }] } }];
  const policies = [policy({ podSelector: {}, policyTypes: ["Ingress"] }, "kube-system")];
  await load({ ...situationOf({ pods: [dns, pods[1]], nodes, policies }), probe: other });
  await expectPaths(
    [other, web, 53, true],
    [stranger, web, 53, true],
    [client, web, 53, false],
    [other, web, 80, false],
  );
  await outside.nft(
    `table ip wall { chain in { type filter hook input priority 0; ip saddr != ${gateway} drop; }; }\n`,
  );
  const question = { to: remote, port: 53, protocol: "UDP" };
  expect(await dial({ ...question, from: other }, true)).toBe(true);
  expect(await dial({ ...question, from: client }, false)).toBe(false);
  await outside.nft("delete table ip wall\n");
});

describe("an isolated pod hears nothing from a neighbour that", () => {
  test.each([
    ["another pod on the node", client],
    ["a machine that is let in", stranger],
  ])("sends from the address of %s", async (_, address) => {
    const sender = stations.get(other);
    // It keeps the borrowed address out of ARP, which would upset its owner in later tests.
    await sender.run(["sysctl", "net.ipv4.conf.all.arp_ignore=1", "net.ipv4.conf.all.arp_announce=2"]);
    await sender.ip(`address add ${address}/32 dev lo`);
    const from = [app("client"), { ipBlock: { cidr: `${stranger}/32` } }];
    await expectStopped([policy({ ...onlyClients.spec, ingress: [{ from }] })], (text) =>
      sender.call("send", text, address, web, 80),
    );
    await sender.ip(`address delete ${address}/32 dev lo`);
  });

  test.each(["10.244.0.255", "255.255.255.255", "224.0.0.1"])("sends to everyone, at %s", async (everyone) => {
    await expectStopped([onlyClients], (text) => stations.get(other).call("send", text, other, everyone, 80));
  });

  test.skipIf(!existsSync("/proc/net/if_inet6"))("uses link-local IPv6", async () => {
    await stations.get(web).call("listen", "::", 86);
    await expectStopped([onlyClients], (text) =>
      stations.get(other).call("send", text, "::", "fe80::ff:fe00:2%eth0", 86),
    );
  });
});

test("no pod can send into the nodes' tunnel, and other uses of its port are left alone", async () => {
  const header = (id) => `\x08\0\0\0\0\0${String.fromCharCode(id)}\0`;
  await outside.call("listen", stranger, 4789);
  await enforce(onlyClients);
  for (const id of [75, 76]) await stations.get(other).call("send", header(id), other, stranger, 4789);
  await eventually(async () => expect(await outside.call("heard", header(76))).toBe(true), 20_000);
  expect(await outside.call("heard", header(75))).toBe(false);
});

test("a new pod at the address of one that has gone gets none of its rights", async () => {
  await enforce(onlyClients);
  await node.ip("link delete veth3");
  await stations.get(client).close();
  await attach({ address: client, port: "veth99", mac: sandboxOf(pods[1]).mac });
  await expectPaths([client, web, 80, false], [client, stranger, 80, false], [other, client, 80, false]);

  const situation = situationOf({ pods, policies: [onlyClients] });
  situation.sandboxes[1].port = "veth99";
  await load(situation);
  await eventually(() => expectPaths([client, web, 80, true], [other, client, 80, true]), 60_000);
});
