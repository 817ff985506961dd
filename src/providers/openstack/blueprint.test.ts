import { expect, test } from "vitest";
import { checkWithEngine } from "../../engines/index.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { shapeOf } from "../traits.ts";
import { clusterBlueprint, machineBlueprint, templateClusterOf } from "./blueprint.ts";
import { groupsOf } from "./footprint.ts";
import { serverSchema } from "./provider-state.ts";
import { observe } from "./template-definition.ts";

const shape = { flavor: "small", image: "debian" };
const cloud = { controllerUrl: "", publicKey: "key", hasOctavia: true, ca: "", verifyCa: true, authUrl: "" };
const shared = { network: "net", subnet: "sub", security_group: "nodes", master_security_group: "masters", pool: "p" };

function clusterOf({ engine = "kubernetes", provider = {}, settings = {}, workers = {} } = {}) {
  const file = {
    name: "demo",
    engine,
    provider: { type: "openstack", externalNetwork: "public", settings, ...provider },
    nodeGroups: {
      control: { role: "control-plane", count: 3, ...shape },
      workers: { role: "worker", ...shape, ...workers },
    },
  };
  return { uuid: "uuid", spec: parseSpec(file, checkWithEngine) };
}

function requestFor(cluster, group) {
  const machine = { name: `${group}-0`, group, shape: shapeOf(cluster.spec, cluster.spec.nodeGroups[group]) };
  return machineBlueprint(cluster, cloud, machine, { shared, volumeZone: "", lacksPortSecurity: false });
}

/** Stacks are stored data. Before you record another revision, see that Heat would replace nothing on the way to it. */
test("the same cluster asks Heat for the same bytes as it always has", () => {
  const cases = [{}, { engine: "swarm" }, { provider: { loadBalancer: true } }, { provider: { fixedNetwork: "net" } }];
  expect(cases.map((each) => clusterBlueprint(clusterOf(each), cloud).parameters.revision)).toMatchInlineSnapshot(`
    [
      "c4386e39a86661cd",
      "c4ce5a7e01aa5853",
      "1a8ebac0e17cf696",
      "611017021058f580",
    ]
  `);
});

test("nothing about the machines bears on the cluster's own stack", () => {
  const other = clusterOf({ workers: { count: 30, flavor: "large", image: "newer", volumeSize: "5Gi" } });
  expect(clusterBlueprint(other, cloud)).toEqual(clusterBlueprint(clusterOf(), cloud));
});

test("a machine's stack takes Magnum's parameters and environment files, as a group of one", () => {
  const cluster = clusterOf({
    provider: { loadBalancer: true },
    settings: { availability_zone: "nova", security_groups: "web", boot_volume_size: "20" },
    workers: { volumeSize: "5Gi", settings: { availability_zone: "east", boot_volume_size: "0" } },
  });
  const [control, worker] = ["control", "workers"].map((group) => requestFor(cluster, group));
  expect(control.parameters).toMatchObject({
    number_of_masters: 1,
    master_image: "debian",
    availability_zone: "nova",
    boot_volume_size: 20,
    security_groups: ["nodes", "masters", "web"],
    pool: "p",
  });
  expect(worker.parameters).toMatchObject({
    number_of_nodes: 1,
    node_flavor: "small",
    fixed_network: "net",
    docker_volume_size: 5,
    availability_zone: "east",
    boot_volume_size: 0,
    security_groups: ["nodes", "web"],
  });
  expect(worker.environment_files.slice(0, 3)).toEqual([
    "no_private_network.yaml",
    "with_volume.yaml",
    "with_master_lb_octavia.yaml",
  ]);
  expect([control, worker].map(({ template }) => "member" in template.resources)).toEqual([true, false]);
});

test.each([
  [{ boot_volume_size: "20G" }, "is not a whole number of GiB"],
  [{ octavia_provider: "ovn", octavia_lb_algorithm: "ROUND_ROBIN" }, "OVN's balancer has no ROUND_ROBIN"],
])("the settings %o are refused", (settings, message) => {
  expect(() => clusterOf({ settings })).toThrow(message);
});

test.each([
  ["soft-anti-affinity", { serverGroups: 4, largestServerGroup: 10, stacks: 33 }],
  ["anti-affinity", { serverGroups: 2, largestServerGroup: 25, stacks: 31 }],
  ["none", { serverGroups: 0, largestServerGroup: 0, stacks: 29 }],
])("with the policy %s, 25 workers and 3 control planes take %o", (nodes_affinity_policy, expected) => {
  const { spec } = clusterOf({ settings: { nodes_affinity_policy }, workers: { count: 25 } });
  expect(groupsOf(spec)).toEqual({ ...expected, securityGroups: 2, securityGroupRules: 7 });
});

test.each([
  ["kubernetes", "https://192.0.2.1:6443"],
  ["swarm", "tcp://192.0.2.1:2375"],
])("a stack of %s has its API at %s", (engine, address) => {
  const stack = { outputs: [{ output_key: "api_address", output_value: "192.0.2.1" }] };
  expect(observe(templateClusterOf(clusterOf({ engine })), stack, { groups: {} }).apiAddress).toBe(address);
});

test("a stack's outputs are believed only if they could be a server's", () => {
  const server = { id: "4f1c-9a", address: "10.0.0.5", floating_ip: "192.0.2.7", volume: null };
  expect(serverSchema.parse(server)).toEqual(server);
  for (const change of [{ address: "127.0.0.1" }, { floating_ip: "169.254.1.1" }, { address: "host" }, { id: "-x y" }])
    expect(serverSchema.safeParse({ ...server, ...change }).success).toBe(false);
});
