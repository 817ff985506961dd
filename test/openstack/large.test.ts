/** A swarm with more workers than fit in one server group. */
import { expect, test } from "vitest";
import { Swarm } from "../support/swarm.ts";
import { useCloudSite } from "./cloud-site.ts";
import { expectNothingLeft, serverGroupSizes } from "./observations.ts";
import { specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("large");
const { resources } = cloud;

const swarm = new Swarm(site, specOf("large", {}, { engine: "swarm" }));

test("25 workers come up under the default quotas for server groups", async () => {
  Object.assign(cloud.quotas.limits, { instances: 26, cores: 26, ram: 26 * 2048 });
  swarm.spec.nodeGroups.workers.count = 25;
  await site.run("up", swarm.file, "--timeout", "9m");
  await swarm.connect();
  expect(await swarm.readyNodes()).toHaveLength(26);
  expect([serverGroupSizes(cloud), resources.refused]).toEqual([[1, 5, 10, 10], []]);
});

test("down leaves nothing", async () => {
  await swarm.keelson("down", "--yes");
  await expectNothingLeft(cloud);
});
