/**
 * Stacks are stored data. A request that differs by one byte has another revision, and every stack that exists would be
 * updated for it. The revisions here are those that released versions have sent.
 */
import { expect, test } from "vitest";
import { checkWithEngine } from "../../engines/index.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { blueprintOf } from "./blueprint.ts";
import { observe } from "./template-definition.ts";

const shape = { flavor: "small", image: "debian" };
const cloud = { controllerUrl: "", publicKey: "key", hasOctavia: true, ca: "", verifyCa: true, authUrl: "" };
const shared = { network: "net", subnet: "subnet", security_group: "group", balancer: [] };

function blueprintFor({ engine, provider, network, config, further }) {
  const nodeGroups = {
    control: { role: "control-plane", count: 3, config, ...shape },
    workers: { role: "worker", volumeSize: "5Gi", ...shape },
    more: { role: "worker", ...shape },
  };
  const spec = parseSpec(
    {
      name: "demo",
      engine,
      provider: { type: "openstack", externalNetwork: "public", ...provider },
      ...(network && { network }),
      nodeGroups: JSON.parse(JSON.stringify(nodeGroups)),
    },
    checkWithEngine,
  );
  const machines = ["control-0", "control-1", "control-2", "workers-0", "more-0"].map((name) => ({
    name,
    group: name.replace(/-\d$/, ""),
    createdAt: 1,
    shape,
  }));
  return blueprintOf({ uuid: "uuid", spec, firstGroup: "workers", machines, cloud, further });
}

const cases = {
  Kubernetes: { engine: "kubernetes" },
  "Kubernetes with no network": { engine: "kubernetes", network: { cni: "none" } },
  "Kubernetes with a balancer": { engine: "kubernetes", provider: { loadBalancer: true } },
  "a further group of Kubernetes": { engine: "kubernetes", further: { group: "more", shared } },
  "a swarm": { engine: "swarm" },
  "a swarm with no TLS": { engine: "swarm", config: { tls: "false" } },
  "a swarm with a balancer": { engine: "swarm", provider: { loadBalancer: true } },
  "a further group of a swarm": { engine: "swarm", further: { group: "more", shared } },
};

test("the same cluster asks Heat for the same bytes as it always has", () => {
  const revisions = Object.entries(cases).map(([name, settings]) => [name, blueprintFor(settings).revision]);
  expect(Object.fromEntries(revisions)).toMatchInlineSnapshot(`
    {
      "Kubernetes": "52343d6ff75c5846",
      "Kubernetes with a balancer": "03f317785c3bad19",
      "Kubernetes with no network": "52343d6ff75c5846",
      "a further group of Kubernetes": "1d983b87c0d959b2",
      "a further group of a swarm": "4d42b32b98cd3ee4",
      "a swarm": "d5b8161d3996604d",
      "a swarm with a balancer": "434d6933ee48535c",
      "a swarm with no TLS": "bb7c6cfcfb201680",
    }
  `);
});

test.each([
  { engine: "kubernetes", nodes: ["10250/tcp", "4789/udp"], control: ["6443/tcp"], peers: ["2379/tcp", "2380/tcp"] },
  { engine: "swarm", nodes: ["7946/tcp", "7946/udp", "4789/udp"], control: ["2377/tcp"], peers: ["2375/tcp"] },
])("the security groups of $engine let in only what its machines need of each other", ({ engine, ...expected }) => {
  const { resources } = blueprintFor({ engine }).request.template;
  const portsOf = (rules) => rules.map((rule) => `${rule.port_range_min}/${rule.protocol}`);
  const [nodes] = resources.node_security_group.properties.rules.list_concat;
  const [control, peers] = resources.master_security_group.properties.rules.list_concat;
  expect({ nodes: portsOf(nodes), control: portsOf(control), peers: portsOf(peers) }).toEqual(expected);
});

test.each([
  ["kubernetes", "https://192.0.2.1:6443"],
  ["swarm", "tcp://192.0.2.1:2375"],
])("a stack of %s has its API at %s", (engine, address) => {
  const stack = { outputs: [{ output_key: "api_address", output_value: "192.0.2.1" }] };
  expect(observe(blueprintFor({ engine }).cluster, stack, { groups: {} }).apiAddress).toBe(address);
});
