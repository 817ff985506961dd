/** Stacks that the first release's own code makes here, with many servers in each, as today's code treats them. */
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { serverOf } from "../../src/providers/openstack/provider-state.ts";
import { systemClock } from "../../src/system/clock.ts";
import { earlierCheckout } from "../support/earlier-release.ts";
import { BareCluster } from "./bare-cluster.ts";
import { Cloud } from "./cloud.ts";
import { expectNothingLeft, ingressRules, serverGroupSizes, stackNames, takeChanges } from "./observations.ts";
import { shape, specOf } from "./specs.ts";

const { Stacks: EarlierStacks } = await import(join(earlierCheckout, "src/providers/openstack/stacks.ts"));
const cloud = new Cloud({ boots: false });
const { resources, inventory } = cloud;
const propertiesOf = (type) => resources.ofType(type).map(({ properties }) => properties);
let cluster: BareCluster;

beforeAll(() => cloud.open());
afterAll(() => cloud.close());
afterEach(async () => {
  await cluster.down();
  await cloud.reset();
  await expectNothingLeft(cloud);
});

test("with their image deactivated they lose servers, are joined by new ones and take settings, and are never updated", async () => {
  cluster = new BareCluster(cloud, specOf("old", { loadBalancer: true }, { engine: "swarm" }));
  const { nodeGroups } = cluster.file;
  nodeGroups.workers.volumeSize = "1Gi";
  nodeGroups.extra = { role: "worker", ...shape };
  const [, , worker] = cluster.plan("control-0", "workers-0", "workers-1", "extra-0");
  await new EarlierStacks("", systemClock).converge(cluster, "extra");
  const kept = serverOf(cluster, worker);
  inventory.deactivateImage("debian");
  for (const group of Object.values(nodeGroups)) group.image = "newer";
  takeChanges(cloud);
  cloud.calls.length = 0;

  await cluster.stacks.catchUp(cluster);
  expect([resources.history, cluster.warnings]).toEqual([["create OS::Neutron::SecurityGroupRule"], []]);
  expect(ingressRules(cloud)).toContain("any/50 from a group");

  await resources.killHypervisorOf("old-workers-0");
  await Promise.all([cluster.add("control-1", "workers-2"), cluster.remove("workers-0", "extra-0")]);
  expect(takeChanges(cloud)).toEqual([
    "create old-control-1",
    "create old-workers-2",
    "delete old-extra-0",
    "delete old-workers-0",
  ]);
  expect(await stackNames(cloud)).toEqual(["keelson-old", "keelson-old.control-1", "keelson-old.workers-2"]);
  expect([serverGroupSizes(cloud), propertiesOf("Cinder::Volume").length]).toEqual([[2, 2], 2]);
  const [{ id: pool }] = resources.ofType("Octavia::Pool");
  expect(propertiesOf("Octavia::PoolMember")).toMatchObject([{ pool }, { pool }]);
  expect([serverOf(cluster, worker), serverOf(cluster, { name: "workers-0", group: "workers" })]).toEqual([
    kept,
    undefined,
  ]);

  await cluster.set({ allowed_cidrs: "192.0.2.0/24", dns_nameserver: "192.0.2.53", security_groups: "web" });
  expect(resources.history.map((change) => change.split(" ", 2).join(" ")).sort()).toEqual([
    ...Array(2).fill("create OS::Neutron::SecurityGroupRule"),
    ...Array(2).fill("delete OS::Neutron::SecurityGroupRule"),
    ...Array(4).fill("update OS::Neutron::Port"),
    "update OS::Neutron::Subnet",
    "update OS::Octavia::Listener",
  ]);
  expect(ingressRules(cloud).join()).not.toContain("0.0.0.0/0");
  expect(propertiesOf("Octavia::Listener")).toMatchObject([{ allowed_cidrs: ["192.0.2.0/24"] }]);
  expect(cloud.calls.filter((call) => /^PUT \/stacks\/keelson-old-\w+\//.test(call))).toEqual([]);

  // The store forgets a machine, and then gives its name out again.
  cluster.forget("workers-1");
  await cluster.set({});
  expect(cluster.warnings).toEqual([expect.stringContaining("kept the server of workers-1")]);
  takeChanges(cloud);
  expect([await cluster.add("workers-1"), takeChanges(cloud)]).toEqual([[kept], []]);

  // Taking the cluster down must not wait for a dead host either.
  await resources.killHypervisorOf("old-workers-1");
});

test.each([
  ["a server", "create OS::Nova::Server old-workers-0", ["keelson-old", "keelson-old.workers-0"]],
  ["the router", "create OS::Neutron::Router", ["keelson-old", "keelson-old.workers-0", "keelson-old.workers.0"]],
])("one that failed at %s, and so was never recorded, is no obstacle", async (_, refused, names) => {
  cluster = new BareCluster(cloud, specOf("old", {}, { engine: "swarm" }));
  cluster.plan("workers-0");
  resources.before = async (change) => {
    if (change.startsWith(refused)) throw new Error("Quota exceeded");
  };
  await expect(new EarlierStacks("", systemClock).converge(cluster, "")).rejects.toThrow("Quota exceeded");
  await cloud.reset();
  await cluster.add("workers-0");
  expect([await stackNames(cloud), serverGroupSizes(cloud).at(-1)]).toEqual([names, 1]);
});
