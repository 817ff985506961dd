/** The behaviour of Magnum's Swarm driver that the template definition keeps, and where it departs from that. */
import { describe, expect, test } from "vitest";
import { environmentFilesOf, observe, parametersOf } from "./template-definition.ts";

const worker = { name: "w", role: "worker", count: 2, flavor: "small", image: "debian", labels: {} };
const master = { name: "m", role: "master", count: 3, flavor: "large", image: "ubuntu", labels: {} };
const plain = {
  uuid: "c1",
  engine: "swarm",
  apiPort: 2375,
  externalNetwork: "public",
  tlsDisabled: false,
  floatingIps: true,
  loadBalancer: false,
  labels: {},
  groups: [worker, master],
};
const cloud = {
  controllerUrl: "https://controller.test",
  authUrl: "https://keystone.test/v3/",
  hasOctavia: true,
  affinityPolicy: "anti-affinity",
  defaultVolumeType: "standard",
  verifyCa: true,
  ca: "",
};
const parameters = (changes = {}, selected = undefined) => parametersOf({ ...plain, ...changes }, cloud, selected);

describe("parameters", () => {
  test("what is unset is left out, but for two labels that are sent as null, and there is no trustee", () => {
    expect(parameters()).toStrictEqual({
      external_network: "public",
      tls_disabled: false,
      cluster_uuid: "c1",
      number_of_masters: 3,
      master_flavor: "large",
      master_image: "ubuntu",
      number_of_nodes: 2,
      node_flavor: "small",
      node_image: "debian",
      docker_volume_type: "standard",
      rexray_preempt: null,
      availability_zone: null,
      nodes_affinity_policy: "anti-affinity",
      magnum_url: "https://controller.test",
      auth_url: "https://keystone.test/v3",
      verify_ca: true,
      openstack_ca: "",
    });
  });

  test.each([
    ["fixedNetwork", "fixed_network"],
    ["fixedSubnet", "fixed_subnet"],
    ["dnsNameserver", "dns_nameserver"],
    ["httpProxy", "http_proxy"],
    ["httpsProxy", "https_proxy"],
    ["noProxy", "no_proxy"],
    ["volumeDriver", "volume_driver"],
    ["storageDriver", "docker_storage_driver"],
    ["keypair", "ssh_key_name"],
  ])("%s is sent as %s, even when it is empty", (field, name) => {
    expect(parameters({ [field]: "given" })).toEqual({ ...parameters(), [name]: "given" });
    expect(parameters({ [field]: "" })[name]).toBe("");
  });

  test("a required one is named, the external network first", () => {
    expect(() => parameters({ externalNetwork: undefined, tlsDisabled: undefined })).toThrow("external_network is");
    expect(() => parameters({ externalNetwork: "", tlsDisabled: undefined })).toThrow("tls_disabled is");
    expect(() => parameters({}, [])).toThrow("at least one node group");
  });

  test("the masters' volume size comes before the workers'", () => {
    const sized = { ...worker, volumeSize: 10 };
    expect(parameters({ groups: [sized, { ...master, volumeSize: 20 }] }).docker_volume_size).toBe(20);
    expect(parameters({ groups: [sized, master] }).docker_volume_size).toBe(10);
  });

  test("a further group's stack has only its role, and its labels alone, but for the volume type", () => {
    const labels = { availability_zone: "a", rexray_preempt: "true", docker_volume_type: "" };
    expect(parameters({ labels })).toMatchObject(labels);
    const group = { ...worker, count: 0, labels: { availability_zone: "b", docker_volume_type: "fast" } };
    const own = parameters({ labels }, [group]);
    expect(own).toMatchObject({ number_of_nodes: 0, availability_zone: "b", rexray_preempt: null });
    expect(own.docker_volume_type).toBe("");
    expect(Object.keys(own).filter((name) => name.includes("master"))).toEqual([]);
  });
});

describe("environment files", () => {
  const files = (changes = {}, facts = {}) => environmentFilesOf({ ...plain, ...changes }, { ...cloud, ...facts });
  const floats = (changes) => files(changes)[4] === "enable_lb_floating_ip.yaml";

  test("there are always five, in one order", () => {
    expect(files()).toEqual([
      "with_private_network.yaml",
      "no_volume.yaml",
      "no_master_lb.yaml",
      "enable_floating_ip.yaml",
      "disable_lb_floating_ip.yaml",
    ]);
    const groups = [{ ...worker, volumeSize: 0 }, master];
    expect(files({ fixedNetwork: "net", groups, loadBalancer: true, floatingIps: false })).toEqual([
      "no_private_network.yaml",
      "with_volume.yaml",
      "with_master_lb_octavia.yaml",
      "disable_floating_ip.yaml",
      "disable_lb_floating_ip.yaml",
    ]);
  });

  test("a cloud with no Octavia gets Neutron's balancer, and an empty network is none", () => {
    expect(files({ loadBalancer: true }, { hasOctavia: false })).toContain("with_master_lb.yaml");
    expect(files({ fixedNetwork: "" })).toContain("with_private_network.yaml");
  });

  test.each([
    [undefined, true, true],
    [undefined, false, false],
    ["Yes", false, true],
    ["false", true, false],
    ["perhaps", true, false],
  ])("with the label %s and floating IPs %s, the balancer floats: %s", (label, floatingIps, expected) => {
    const labels = { master_lb_floating_ip_enabled: label };
    expect(floats({ loadBalancer: true, floatingIps, labels })).toBe(expected);
    expect(floats({ loadBalancer: false, floatingIps, labels })).toBe(false);
  });
});

describe("outputs", () => {
  const stack = (outputs, parameters = {}) => ({
    outputs: Object.entries(outputs).map(([output_key, output_value]) => ({ output_key, output_value })),
    parameters,
  });
  const old = {
    apiAddress: "tcp://old:2375",
    groups: { w: { addresses: ["w0"], count: 1 }, m: { addresses: ["m0"], count: 1 } },
  };

  test("addresses come from outputs, the primary master's first, and counts from parameters", () => {
    const outputs = {
      api_address: "a",
      swarm_secondary_masters: ["c"],
      swarm_primary_master: ["b"],
      swarm_nodes: ["d"],
      swarm_nodes_private: ["hidden"],
    };
    expect(observe(plain, stack(outputs, { number_of_nodes: "7", number_of_masters: "5" }), old)).toEqual({
      apiAddress: "tcp://a:2375",
      groups: { w: { addresses: ["d"], count: 7 }, m: { addresses: ["b", "c"], count: 5 } },
    });
  });

  test("one that is missing or null leaves the old value, the masters' too, which Magnum would empty", () => {
    expect(observe(plain, {}, old)).toEqual(old);
    expect(observe(plain, stack({ api_address: null, swarm_nodes: null, swarm_primary_master: null }), old)).toEqual(
      old,
    );
  });

  test("a further group's stack changes that group alone", () => {
    const { groups } = observe(plain, stack({ swarm_nodes: ["x0"] }), old, [{ ...worker, name: "x" }]);
    expect(groups).toEqual({ ...old.groups, x: { addresses: ["x0"], count: 2 } });
  });

  test("odd ones give sound addresses, unlike Magnum's", () => {
    expect(observe(plain, stack({ api_address: "2001:db8::7" }), old).apiAddress).toBe("tcp://[2001:db8::7]:2375");
    expect(observe(plain, stack({ api_address: "" }), old).apiAddress).toBe(old.apiAddress);
    expect(observe(plain, stack({ swarm_primary_master: "bare" }), old).groups.m.addresses).toEqual(["bare"]);
  });

  test("with floating IPs off the secondary masters are not lost, and a failed server's null is left out", () => {
    const outputs = {
      api_address: "a",
      kube_secondary_masters_private: ["b", "c"],
      kube_primary_master_private: ["a"],
      kube_minions_private: ["d", null],
    };
    expect(
      observe({ ...plain, engine: "kubernetes", apiPort: 6443, floatingIps: false }, stack(outputs), { groups: {} }),
    ).toEqual({
      apiAddress: "https://a:6443",
      groups: { m: { addresses: ["a", "b", "c"], count: 3 }, w: { addresses: ["d"], count: 2 } },
    });
  });
});
