/** A swarm outlives its image, and the host of a server that has volumes. */
import { expect, test } from "vitest";
import { eventually } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { useCloudSite } from "./cloud-site.ts";
import { expectNothingLeft, serverNamed, takeChanges } from "./observations.ts";
import { specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("aged");
const { resources } = cloud;

const settings = { availability_zone: "east", boot_volume_size: 10 };
const swarm = new Swarm(site, specOf("aged", { loadBalancer: true, settings }, { engine: "swarm" }));
const { workers } = swarm.spec.nodeGroups;

test("it boots from volumes, with a flavor that has no disk, in a zone that Cinder lacks, behind OVN's balancer", async () => {
  cloud.inventory.balancerProviders = ["ovn"];
  Object.assign(workers, { flavor: "diskless", volumeSize: "2G", autoRepair: true });
  await swarm.up();
  expect(await swarm.readyNodes()).toEqual(["aged-control-0", "aged-workers-0"]);
  expect(swarm.environment).toContain(resources.ofType("Octavia::LoadBalancer")[0].address.replace("10.77", "10.78"));
  expect(serverNamed(cloud, "aged-workers-0").bootVolume.properties).toMatchObject({ size: 10, image: "debian" });
  expect(await swarm.on("workers-0", "findmnt", "-no", "FSTYPE", "-T", "/var/lib/keelson/runtime/docker")).toBe("ext4");
});

test("it scales after its first image was deleted", async () => {
  cloud.inventory.retire("image", "debian");
  takeChanges(cloud);
  Object.assign(workers, { image: "newer", count: 3 });
  await swarm.up("--yes");
  expect(takeChanges(cloud)).toEqual(["create aged-workers-1", "create aged-workers-2"]);
});

test("autoRepair replaces a machine with volumes whose host is dead", async () => {
  await resources.killHypervisorOf("aged-workers-0");
  const verdict = await eventually(async () => {
    const found = (await swarm.events()).find((event) => /^workers-0: .*autoRepair/.test(event));
    expect(found).toBeDefined();
    return found;
  });
  expect(verdict).toContain("is replacing it");
  const names = ["control-0", "workers-1", "workers-2", "workers-3"];
  await eventually(async () => {
    const { state, machines } = await swarm.status();
    expect([state, machines.map(({ name }) => name)]).toEqual(["ready", names]);
  });
  expect(takeChanges(cloud)).toEqual(["create aged-workers-3", "delete aged-workers-0"]);
  expect(await swarm.readyNodes()).toEqual(names.map((name) => `aged-${name}`));
  expect([resources.ofType("Cinder::Volume").length, resources.refused]).toEqual([7, []]);
});

test("down does not wait for a dead host", async () => {
  await resources.killHypervisorOf("aged-workers-1");
  await swarm.keelson("down", "--yes");
  await expectNothingLeft(cloud);
});
