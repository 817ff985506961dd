/** `doctor`, `plan` and `up` against a project's quotas. The servers boot nothing, so no cluster here gets ready. */
import { rmSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { demandOf } from "../../src/providers/openstack/quotas/demand.ts";
import { parseSpec } from "../../src/spec/cluster-file.ts";
import { eventually, Site } from "../support/site.ts";
import { Cloud } from "./cloud.ts";

const cloud = new Cloud({ boots: false });
const { apis, inventory, quotas, resources } = cloud;
const site = new Site(cloud.environment);
beforeAll(() => cloud.open());
afterEach(() => cloud.reset());
afterAll(async () => {
  await site.try("controller", "stop");
  await cloud.close();
  rmSync(site.directory, { recursive: true });
});

function specOf(workers = {}) {
  const shape = { flavor: "small", image: "debian" };
  return {
    name: "tight",
    engine: "swarm",
    provider: { type: "openstack", cloud: "test", externalNetwork: "public", loadBalancer: true },
    nodeGroups: {
      control: { role: "manager", ...shape },
      workers: { role: "worker", ...shape, flavor: "large", volumeSize: "2Gi", ...workers },
    },
  };
}

const keelson = (command, workers, ...flags) => site.try(command, site.write("tight.yaml", specOf(workers)), ...flags);
const shortIn = (text) =>
  [...text.matchAll(/quota of (.+?) is short by (\d+)/g)].map(([, what, by]) => `${what} ${by}`);

test("doctor finds room in a new project", async () => {
  expect(await keelson("doctor")).toMatchObject({ code: 0, stdout: expect.stringContaining("quotas have room") });
});

test("doctor names each default quota that twelve workers pass, and by how much", async () => {
  const { code, stdout } = await keelson("doctor", { count: 12 });
  expect([code, shortIn(stdout)]).toEqual([1, ["servers 3", "cores 29", "MiB of memory 49152", "volumes 2"]]);
  expect(stdout).toContain(`\`openstack quota set --instances 13 ${quotas.defaultProject}\``);
});

test("doctor reads every quota of every service", async () => {
  for (const name of Object.keys(quotas.limits)) quotas.limits[name] = 0;
  expect(shortIn((await keelson("doctor")).stdout)).toHaveLength(Object.keys(quotas.limits).length);
});

test("a service that refuses the question, or lacks the API, is no reason to refuse", async () => {
  Object.assign(quotas.limits, { instances: 0, router: 0 });
  apis.statusOf = (call) => (call.includes("/compute/v2.1/limits") ? 403 : call.includes("/details") ? 404 : undefined);
  const { code, stdout } = await keelson("doctor");
  expect([code, stdout.match(/\w+'s quotas \(\w+ answered \d+/g)]).toEqual([
    0,
    ["Neutron's quotas (Neutron answered 404", "Nova's quotas (Nova answered 403"],
  ]);
});

test("plan warns of a short quota, and up makes nothing", async () => {
  quotas.limits.floatingip = 2;
  const [plan, up] = [await keelson("plan"), await keelson("up")];
  expect([plan.code, shortIn(plan.stdout)]).toEqual([0, ["floating IPs 1"]]);
  expect([up.code, shortIn(up.stderr)]).toEqual([2, ["floating IPs 1"]]);
  expect([await site.json("list"), await cloud.stacks()]).toEqual([[], []]);
});

test("plan works with no login to the cloud", async () => {
  const file = site.write("other.yaml", { ...specOf(), provider: { ...specOf().provider, cloud: "absent" } });
  expect(await site.run("plan", file)).toContain("tight has");
});

test("a cluster takes just what was counted", async () => {
  const before = quotas.used();
  expect(await keelson("up", {}, "--no-wait")).toMatchObject({ code: 0 });
  const { server_group_members, loadbalancer, port, ...counted } = demandOf(
    { spec: parseSpec(specOf(), () => []) },
    (flavor) => inventory.sizeOf(flavor),
  );
  await eventually(() => {
    const taken = Object.entries(quotas.used()).map(([name, used]) => [name, used - before[name]]);
    // The stand-in's subnet has a port for DHCP.
    expect(Object.fromEntries(taken)).toMatchObject({ ...counted, load_balancer: loadbalancer, port: port + 1 });
  }, 90_000);
  expect(resources.refused).toEqual([]);
});

test("in a full project the same file asks for no quota, and a larger one is short of only what it adds", async () => {
  Object.assign(quotas.limits, { instances: 2, router: 1, load_balancer: 1 });
  apis.calls.length = 0;
  expect([(await keelson("plan")).code, (await keelson("up", {}, "--no-wait")).code]).toEqual([0, 0]);
  expect(apis.calls.filter((call) => /limits|quotas|flavors/.test(call))).toEqual([]);
  const doctor = await keelson("doctor");
  expect([doctor.code, doctor.stdout]).toEqual([0, expect.stringContaining("has a cluster named tight already")]);
  const up = await keelson("up", { count: 3 }, "--no-wait");
  expect([up.code, shortIn(up.stderr)]).toEqual([2, ["servers 2"]]);
  const scale = await site.try("scale", "tight", "workers", "2", "--no-wait");
  expect([scale.code, shortIn(scale.stderr)]).toEqual([2, ["servers 1"]]);
  expect((await site.json("status", "tight")).machines).toHaveLength(2);
});
