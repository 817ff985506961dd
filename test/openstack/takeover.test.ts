/** A swarm that the first release made on a cloud is taken over by this one. */
import { expect, test } from "vitest";
import { earlierProgram } from "../support/earlier-release.ts";
import { eventually } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { useCloudSite } from "./cloud-site.ts";
import { expectNothingLeft, ingressRules, stackNames, takeChanges } from "./observations.ts";
import { specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("old");
const { resources } = cloud;

const swarm = new Swarm(site, specOf("old", { loadBalancer: true }, { engine: "swarm" }));
const { workers } = swarm.spec.nodeGroups;

test("the upgrade lets ESP in, and changes nothing else in the cloud", async () => {
  const currentProgram = site.program;
  Object.assign(workers, { count: 2, volumeSize: "2G" });
  site.program = [earlierProgram];
  try {
    await swarm.up();
    await site.run("controller", "stop");
  } finally {
    site.program = currentProgram;
  }
  resources.history.length = 0;
  await swarm.up("--yes");
  await eventually(() => expect(ingressRules(cloud)).toContain("any/50 from a group"));
  expect(resources.history).toEqual(["create OS::Neutron::SecurityGroupRule"]);
});

test("with its image deleted it scales up and down, and no server is replaced", async () => {
  const { "old-workers-1": _, ...kept } = resources.servers;
  cloud.inventory.retire("image", "debian");
  Object.assign(workers, { image: "newer", count: 3 });
  await swarm.up("--yes");
  expect(takeChanges(cloud)).toEqual(["create old-workers-2"]);
  expect(await stackNames(cloud)).toEqual(["keelson-old", "keelson-old.workers-2"]);
  expect(await swarm.readyNodes()).toEqual(["old-control-0", "old-workers-0", "old-workers-1", "old-workers-2"]);

  await swarm.keelson("scale", "workers", "1", "--yes");
  expect(takeChanges(cloud)).toEqual(["delete old-workers-1", "delete old-workers-2"]);
  expect([resources.servers, await swarm.readyNodes()]).toEqual([kept, ["old-control-0", "old-workers-0"]]);
});

test("down leaves nothing, though a server with a volume is on a dead host", async () => {
  await resources.killHypervisorOf("old-workers-0");
  await swarm.keelson("down", "--yes");
  await expectNothingLeft(cloud);
});
