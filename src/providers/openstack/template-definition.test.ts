/** Against what Magnum's own code answered. The cases are not part of the project, so without them this is skipped. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { environmentFilesOf, observe, parametersOf } from "./template-definition.ts";

const file = join(import.meta.dirname, "../../../../shared/cases/swarm-template.json");
const cases = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).cases : [];
const given = (value) => value ?? undefined;

/** Keelson has one cluster where Magnum has a cluster and its template. The cluster's word comes first. */
function answer({ template, cluster, nodegroups, selected_nodegroups, config, cloud, stack }) {
  const groups = nodegroups.map((group) => ({
    ...{
      name: group.name,
      role: group.role === "master" ? "master" : "worker",
      count: group.node_count,
      labels: group.labels,
    },
    ...{ flavor: given(group.flavor_id), image: given(group.image_id), volumeSize: given(group.docker_volume_size) },
  }));
  const named = (name) => groups.find((group) => group.name === name);
  const ours = {
    ...{ uuid: cluster.uuid, engine: "swarm", labels: cluster.labels, groups: ["worker", "master"].map(named) },
    ...{
      externalNetwork: given(template.external_network_id),
      tlsDisabled: given(template.tls_disabled),
      keypair: given(cluster.keypair),
    },
    ...{
      fixedNetwork: given(cluster.fixed_network ?? template.fixed_network),
      fixedSubnet: given(cluster.fixed_subnet ?? template.fixed_subnet),
    },
    ...{
      floatingIps: cluster.floating_ip_enabled,
      loadBalancer: cluster.master_lb_enabled,
      dnsNameserver: given(template.dns_nameserver),
    },
    ...{
      httpProxy: given(template.http_proxy),
      httpsProxy: given(template.https_proxy),
      noProxy: given(template.no_proxy),
    },
    ...{ volumeDriver: given(template.volume_driver), storageDriver: given(template.docker_storage_driver) },
  };
  const facts = {
    ...{
      controllerUrl: cloud.magnum_url,
      authUrl: cloud.catalog_identity_url,
      hasOctavia: cloud.octavia,
      publicKey: given(cloud.ssh_public_key),
    },
    ...{
      affinityPolicy: config["cluster.nodes_affinity_policy"],
      defaultVolumeType: config["cinder.default_docker_volume_type"],
    },
    ...{ verifyCa: config["drivers.verify_ca"], ca: "" },
  };
  const selected = selected_nodegroups?.map(named);
  const old = Object.fromEntries(
    nodegroups.map(({ name, node_addresses, node_count }) => [name, { addresses: node_addresses, count: node_count }]),
  );
  const { apiAddress, groups: seen } = observe(
    ours,
    stack,
    { apiAddress: given(cluster.api_address), groups: old },
    selected,
  );
  let params;
  try {
    params = parametersOf(ours, facts, selected);
  } catch ({ message }) {
    params = { error: message };
  }
  const outputs = { api: apiAddress, ...seen };
  return { params, env: environmentFilesOf(ours, facts, selected), outputs };
}

/** Magnum sets its masters' addresses and never saves them, so it is what it `assigned` that counts. */
function recorded({ params, env_files, outputs }) {
  const groups = Object.entries(outputs.assigned).map(([name, { node_addresses, node_count }]) => [
    name,
    { addresses: node_addresses, count: node_count },
  ]);
  const missing =
    params.error &&
    expect.stringContaining(/external_network|tls_disabled/.exec(params.error.message)?.[0] ?? "node group");
  return {
    params: missing
      ? { error: missing }
      : Object.fromEntries(Object.entries(params).filter(([name]) => !name.startsWith("trust"))),
    env: env_files,
    outputs: { api: given(outputs.api_address), ...Object.fromEntries(groups) },
  };
}

const masters = (addresses) => (expected) => {
  expected.outputs.master.addresses = addresses;
};
const inOrder = ["203.0.113.10", "203.0.113.11", "203.0.113.12"];

/** Besides the trustee's parameters, which are never sent. */
const differences = {
  // Files and outputs follow the same object.
  "LB on cluster only": (expected, { magnum_15 }) => Object.assign(expected, { env: magnum_15.env_files }),
  "floating IP off on cluster only": (expected, { magnum_15 }) =>
    Object.assign(expected, { outputs: recorded({ params: {}, ...magnum_15 }).outputs }),
  "fixed network on cluster only": ({ params }) =>
    Object.assign(params, { fixed_network: "net2", fixed_subnet: "sub2" }),
  "volume size on cluster only": ({ env }) => env.splice(1, 1, "no_volume.yaml"),
  "volume size on worker only": ({ env }) => env.splice(1, 1, "with_volume.yaml"),
  // An output that is missing or null leaves the old value.
  "outputs key absent": masters(["198.51.100.1"]),
  "outputs empty": masters(["198.51.100.1"]),
  // Odd outputs give sound addresses.
  "api_address empty string": ({ outputs }) => Object.assign(outputs, { api: undefined }),
  "api_address IPv6": ({ outputs }) => Object.assign(outputs, { api: "tcp://[2001:db8::1]:2375" }),
  "master output is a string": masters(inOrder),
  "outputs in reverse order": masters(inOrder),
  // Magnum fails here, where Keelson fails only for the parameters.
  "empty selection": (expected, _, actual) => Object.assign(expected, { env: actual.env, outputs: actual.outputs }),
};

describe.skipIf(cases.length === 0)("Magnum's recorded cases (skipped where ../shared/cases is absent)", () => {
  test.each(cases.map((each) => [each.name, each]))("%s", (name, each) => {
    const [actual, expected] = [answer(each.input), recorded(structuredClone(each.original))];
    if (differences[name]) {
      expect(actual).not.toEqual(expected);
      differences[name](expected, each, actual);
    }
    expect(actual).toEqual(expected);
  });
});

describe("outputs", () => {
  const groups = [
    { name: "w", role: "worker", count: 2, labels: {} },
    { name: "m", role: "master", count: 3, labels: {} },
  ];
  const cluster = { engine: "kubernetes", floatingIps: false, labels: {}, groups };
  const stack = (outputs) => ({
    outputs: Object.entries(outputs).map(([output_key, output_value]) => ({ output_key, output_value })),
  });

  test("with floating IPs off the secondary masters are not lost, and a failed server's null is left out", () => {
    const outputs = {
      api_address: "a",
      kube_secondary_masters_private: ["b", "c"],
      kube_primary_master_private: ["a"],
      kube_minions_private: ["d", null],
    };
    expect(observe(cluster, stack(outputs), { groups: {} })).toEqual({
      apiAddress: "https://a:6443",
      groups: { m: { addresses: ["a", "b", "c"], count: 3 }, w: { addresses: ["d"], count: 2 } },
    });
  });

  test("a required parameter is named", () => {
    expect(() => parametersOf(cluster, { authUrl: "" })).toThrow("external_network is required");
  });
});
