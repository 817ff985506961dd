/** A swarm's life on a cloud, with its controller killed on the way. */
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventually } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { useCloudSite } from "./cloud-site.ts";
import { expectNothingLeft, holdAt, ingressRules, stackNames, takeChanges } from "./observations.ts";
import { specOf } from "./specs.ts";

const { cloud, site } = useCloudSite("sw", { resets: true });
const { resources } = cloud;

let swarm: Swarm;
const callsLike = (pattern) => cloud.calls.filter((call) => pattern.test(call));

test("a controller that is killed while stacks are made makes none of them twice", async () => {
  swarm = new Swarm(site, specOf("sw", { keypair: "mine" }, { engine: "swarm" }));
  Object.assign(swarm.spec.nodeGroups.workers, { count: 2, volumeSize: "2G" });
  [cloud.calls.length, resources.history.length] = [0, 0];
  const release = await holdAt(cloud, /create OS::Nova::Server sw-workers-1/, () =>
    site.run("up", swarm.file, "--no-wait"),
  );
  await site.killController();
  await site.run("controller", "start");
  await eventually(async () => expect((await swarm.status()).message).toContain("create in progress"));
  release();
  await swarm.up();
  expect([callsLike(/^(PUT|DELETE)/), await stackNames(cloud)]).toEqual([
    [],
    ["", ".control-0", ".control.0", ".workers-0", ".workers-1", ".workers.0"].map((name) => `keelson-sw${name}`),
  ]);
  expect(takeChanges(cloud)).toEqual(["control-0", "workers-0", "workers-1"].map((name) => `create sw-${name}`));
  expect(await swarm.events()).toContain("sw: Heat: workers-1 create complete");
});

test("it works through the floating IPs and the security groups, on its volumes", async () => {
  expect(swarm.environment).toContain("DOCKER_HOST=tcp://10.78.0.");
  expect((await swarm.nodes()).map(({ Spec }) => Spec.Labels["juju.io/cloud"])).toEqual(Array(3).fill("openstack"));
  await swarm.loadImage();
  await swarm.createService("web", "--replicas=2", "--constraint=node.role==worker");
  await swarm.expectOverlayWorks("web", ["sw-workers-0", "sw-workers-1"]);
  expect(resources.ofType("Cinder::Volume").map(({ properties }) => properties.size)).toEqual([2, 2]);
  expect(
    await swarm.on("workers-0", "findmnt", "-no", "SOURCE,FSTYPE", "-T", "/var/lib/keelson/runtime/docker"),
  ).toMatch(/^\/dev\/vdb +ext4$/);
});

test("a rebooted server mounts its volume again, with what was on it", async () => {
  await resources.hostOf("sw-workers-0").reboot();
  await eventually(async () => expect(await swarm.on("workers-0", "docker", "images", "--quiet")).not.toBe(""));
  await swarm.up();
  expect((await swarm.events()).filter((event) => event.includes("formatted"))).toHaveLength(2);
});

test("the cloud's password reaches no machine, stack or file of the home in the clear", async () => {
  const search =
    "grep -rlF '#secret' /etc /var/lib/keelson/services /var/log /run /proc/[0-9]*/environ 2>/dev/null || true";
  expect(await resources.hostOf("sw-control-0").sh(search)).toBe("");
  const { stack_name, id } = (await cloud.stacks()).find((each) => each.stack_name.endsWith(".workers-0"));
  const { stack } = await cloud.heat("GET", `/stacks/${stack_name}/${id}`);
  expect(stack.parameters).toMatchObject({
    number_of_nodes: "1",
    node_flavor: "small",
    ssh_key_name: "mine",
    tls_disabled: "False",
  });
  const stored = ["store.db", "store.db-wal", "controller.log"].map((name) =>
    readFileSync(`${site.home}/${name}`, "latin1"),
  );
  expect([JSON.stringify(stack), ...stored, await swarm.keelson("export")].join()).not.toContain("#secret");
  expect(Object.keys(parse(resources.ofType("Nova::Server")[0].properties.user_data))).toEqual([
    "ssh_authorized_keys",
    "users",
  ]);
});

test("a settled cluster calls the cloud for nothing: not for up, status, or a new controller", async () => {
  [cloud.calls.length, cloud.apis.calls.length] = [0, 0];
  await site.run("controller", "stop");
  await swarm.up();
  await swarm.status();
  expect([cloud.calls, cloud.apis.calls]).toEqual([[], []]);
});

test("remove-machine and scale take exactly the right server, and a new flavor replaces none", async () => {
  await swarm.keelson("remove-machine", "workers-0", "--yes");
  expect(takeChanges(cloud)).toEqual(["delete sw-workers-0"]);
  swarm.spec.nodeGroups.workers = { role: "worker", count: 2, flavor: "large", image: "newer" };
  await swarm.up("--yes");
  expect(takeChanges(cloud)).toEqual(["create sw-workers-2"]);
  expect(resources.all.get(resources.servers["sw-workers-2"]).properties).toMatchObject({
    flavor: "large",
    image: "newer",
  });
  expect(resources.ofType("Cinder::Volume")).toHaveLength(1);
  await swarm.keelson("scale", "workers", "1", "--yes");
  expect(takeChanges(cloud)).toEqual(["delete sw-workers-2"]);
  expect(await swarm.readyNodes()).toEqual(["sw-control-0", "sw-workers-1"]);
});

test("a changed setting reaches the security groups, and touches no server", async () => {
  swarm.spec.nodeGroups.workers.count = 1;
  swarm.spec.provider.settings = { allowed_cidrs: "10.77.0.1/32" };
  await swarm.up();
  const fromRanges = ingressRules(cloud).filter((rule) => !rule.endsWith("a group"));
  expect([fromRanges, takeChanges(cloud)]).toEqual([["22/tcp from 10.77.0.1/32", "2375/tcp from 10.77.0.1/32"], []]);
});

test("a controller that is killed while stacks are deleted sends no second DELETE, and nothing is left", async () => {
  cloud.calls.length = 0;
  const release = await holdAt(cloud, /delete OS::Nova::Server /, () => swarm.keelson("down", "--yes", "--no-wait"));
  await eventually(async () =>
    expect((await swarm.events()).filter((event) => /to delete.*(control-0|workers-1)/.test(event))).toHaveLength(2),
  );
  await site.killController();
  await site.run("controller", "start");
  await eventually(async () => expect((await swarm.status()).message).toContain("delete in progress"));
  const down = swarm.site.start(["down", "sw", "--yes"]);
  await eventually(() => expect(down.output.stderr).toContain("delete in progress"));
  release();
  expect((await down.ended).code).toBe(0);
  expect(callsLike(/^DELETE/)).toHaveLength(5);
  await expectNothingLeft(cloud);
});
