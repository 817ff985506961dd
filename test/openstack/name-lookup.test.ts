/** The test hosts have no name server, as servers on a new network of a default Neutron have none. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { Cloud } from "./cloud.ts";
import { specOf } from "./specs.ts";

const cloud = new Cloud();
const site = new Site(cloud.environment);
beforeAll(async () => {
  await cloud.open();
  cloud.lan.offer = "swarm";
});
afterAll(() => site.close().finally(() => cloud.close()));

test("up warns of a server that cannot look up its repository, and of no other", async () => {
  // apt reads this list only where a source names it, so the packages still arrive.
  cloud.resources.booted = (host) =>
    host.sh(`mkdir -p /etc/apt/mirrors; echo http://packages.test/debian >/etc/apt/mirrors/debian.list
      echo nameserver 127.0.0.1 >/etc/resolv.conf
      if [ ${host.name} = dns-control-0 ]; then echo 10.77.0.1 packages.test >>/etc/hosts; fi`);
  const swarm = new Swarm(site, specOf("dns", {}, { engine: "swarm" }));
  const { code, stderr } = await site.try("up", swarm.file);
  expect([code, stderr.match(/\S+ cannot look up .*/g)]).toEqual([
    0,
    [expect.stringMatching(/^workers-0 cannot look up packages\.test.*dns_nameserver/)],
  ]);
});
