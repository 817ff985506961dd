/** What Keelson asks of a real Heat for each setting. No server boots. */
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { BareCluster } from "./bare-cluster.ts";
import { Cloud } from "./cloud.ts";
import { expectNothingLeft, ingressRules, serverGroupSizes, serverNamed, takeChanges } from "./observations.ts";
import { specOf } from "./specs.ts";

const cloud = new Cloud({ boots: false });
const { resources, inventory } = cloud;
const propertiesOf = (type) => resources.ofType(type).map(({ properties }) => properties);
let cluster: BareCluster;

function begin(provider, workers = {}) {
  cluster = new BareCluster(cloud, specOf("bare", provider, { engine: "swarm" }));
  Object.assign(cluster.file.nodeGroups.workers, workers);
}

beforeAll(() => cloud.open());
afterAll(() => cloud.close());
afterEach(async () => {
  const sent = [...resources.all.values()].flatMap(({ properties }) => Object.entries(properties));
  await cloud.reset();
  await cluster.down();
  await expectNothingLeft(cloud);
  // The services take an empty name for a name, and look it up. A port's device is empty by Heat's own default.
  expect(sent.filter(([name, value]) => value === "" && !/^(description|device_)/.test(name))).toEqual([]);
});

test("changes of settings reach the cloud after the image, flavor and key pair have gone, and cut nothing off", async () => {
  begin({ loadBalancer: true, keypair: "mine", settings: { allowed_cidrs: "192.0.2.0/24" } });
  await cluster.add("control-0", "control-1", "workers-0");
  expect(propertiesOf("Octavia::Pool")).toMatchObject([{ lb_algorithm: "ROUND_ROBIN" }]);
  for (const [kind, name] of Object.entries({ image: "debian", flavor: "small", keypair: "mine" }))
    inventory.retire(kind, name);
  resources.history.length = 0;
  const ranges = ["192.0.2.0/24", "198.51.100.0/24"];
  await cluster.set({ allowed_cidrs: ranges.join(), dns_nameserver: "192.0.2.53", security_groups: "web" });
  expect(resources.history.map((change) => change.split(" ", 2).join(" ")).sort()).toEqual([
    ...Array(2).fill("create OS::Neutron::SecurityGroupRule"),
    ...Array(3).fill("update OS::Neutron::Port"),
    "update OS::Neutron::Subnet",
    "update OS::Octavia::Listener",
  ]);
  expect(propertiesOf("Octavia::Listener")).toMatchObject([{ allowed_cidrs: ranges }]);
  expect(propertiesOf("Neutron::Port").map(({ security_groups }) => security_groups.at(-1))).toEqual(
    Array(3).fill("web"),
  );

  await cluster.set({ allowed_cidrs: ranges[1], security_groups: "other" });
  expect(ingressRules(cloud).filter((rule) => !rule.endsWith("a group"))).toEqual([
    "22/tcp from 198.51.100.0/24",
    "2375/tcp from 10.0.0.0/24",
    "2375/tcp from 198.51.100.0/24",
  ]);
  expect(propertiesOf("Neutron::Port").flatMap(({ security_groups }) => security_groups)).not.toContain("web");

  await cluster.remove("control-0");
  expect(propertiesOf("Octavia::PoolMember")).toMatchObject([
    { address: serverNamed(cloud, "bare-control-1").port.address },
  ]);
});

test.each([
  ["is named", ["amphora", "ovn"], { octavia_provider: "ovn" }],
  ["is the cloud's default", ["ovn"], {}],
])(
  "where OVN %s, the balancer is one that it can make, and the security group filters",
  async (_, providers, settings) => {
    inventory.balancerProviders = providers;
    begin({ loadBalancer: true, settings: { ...settings, allowed_cidrs: "192.0.2.0/24" } });
    await cluster.add("control-0");
    await cluster.set({ allowed_cidrs: "198.51.100.0/24" });
    expect(resources.ofType("Octavia::LoadBalancer")).toMatchObject([{ provider: "ovn" }]);
    expect(propertiesOf("Octavia::Pool")).toMatchObject([{ lb_algorithm: "SOURCE_IP_PORT" }]);
    expect(propertiesOf("Octavia::PoolMember")).toHaveLength(1);
    expect(ingressRules(cloud)).toContain("2375/tcp from 198.51.100.0/24");
  },
);

test("volumes are in their server's zone only if Cinder has it, unless the file names theirs", async () => {
  inventory.volumeZones = ["nova", "vault"];
  begin({ fixedNetwork: "shared", settings: { nodes_affinity_policy: "none" } }, { volumeSize: "1Gi" });
  const cases = [
    { availability_zone: "nova" },
    { availability_zone: "east" },
    { availability_zone: "east", volume_availability_zone: "vault" },
    { availability_zone: "nova", volume_availability_zone: "" },
  ];
  await Promise.all(
    cases.map((settings, at) => {
      cluster.file.nodeGroups.workers.settings = settings;
      return cluster.add(`workers-${at}`);
    }),
  );
  const zones = propertiesOf("Cinder::Volume").map(({ name, availability_zone }) => [name, availability_zone]);
  expect(zones.sort().map(([, zone]) => zone)).toEqual(["nova", null, "vault", null]);
  expect(serverGroupSizes(cloud)).toEqual([]);
});

test("a flavor with no disk is refused until it has a boot volume, also on a network without port security", async () => {
  begin(
    { fixedNetwork: "unsecured", settings: { boot_volume_type: "fast" } },
    { flavor: "diskless", volumeSize: "1Gi" },
  );
  await expect(cluster.add("workers-0")).rejects.toThrow(/failed at server .*Only volume-backed servers/);
  cluster.file.nodeGroups.workers.settings = { boot_volume_size: "20" };
  const [{ volume }] = await cluster.add("workers-0");
  const { bootVolume, port } = serverNamed(cloud, "bare-workers-0");
  expect(bootVolume.properties).toMatchObject({ size: 20, volume_type: "fast", image: "debian" });
  expect([resources.ofType("Cinder::Volume").length, resources.all.get(volume).properties.size]).toEqual([2, 1]);
  expect(port.properties.port_security_enabled).toBe(true);

  await resources.killHypervisorOf("bare-workers-0");
  takeChanges(cloud);
  await cluster.remove("workers-0");
  expect(takeChanges(cloud, "Cinder::Volume")).toEqual(["delete bare-workers-0", "delete bare-workers-0-boot"]);
  expect(serverGroupSizes(cloud)).toEqual([]);
});
