/** OpenTofu with the OpenStack provider, which is built on gophercloud, and with Keystone's login alone. */
import { copyFileSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { hostArchitecture } from "../../src/artifacts/catalog.ts";
import { eventually, start, succeed } from "../support/site.ts";
import { Cloud } from "./cloud.ts";
import { Catalog } from "./magnum/catalog.ts";
import { providerVersion, tofu as tofuProgram, tofuProvider } from "./magnum/tools.ts";

const cloud = new Cloud();
const catalog = new Catalog(cloud);
let options;
let kubectlProgram;

const tofu = (...args) => succeed([tofuProgram, ...args, "-no-color"], options);
const variables = (values) => catalog.site.write("terraform.tfvars.json", JSON.stringify(values));
const kubectl = (...args) => start([kubectlProgram, "--kubeconfig=kubeconfig", ...args], options).ended;
const nodes = async () => (await kubectl("get", "nodes", "--output=name")).stdout.trim().split("\n");

beforeAll(async () => {
  await cloud.open();
  await catalog.open();
  const { site } = catalog;
  options = { cwd: site.directory, env: catalog.environment };
  const plugins = join(site.directory, "plugins");
  const source = "registry.opentofu.org/terraform-provider-openstack/openstack";
  const platform = join(plugins, source, providerVersion, `linux_${hostArchitecture()}`);
  mkdirSync(platform, { recursive: true });
  symlinkSync(tofuProvider, join(platform, "terraform-provider-openstack"));
  copyFileSync(join(import.meta.dirname, "magnum/main.tf"), join(site.directory, "main.tf"));
  await tofu("init", `-plugin-dir=${plugins}`);
  const file = site.write("any.yaml", { name: "any", nodeGroups: { control: { role: "control-plane" } } });
  kubectlProgram = (await site.json("fetch", file)).artifacts.find(({ id }) => id.startsWith("kubectl@")).path;
});
afterAll(async () => {
  await catalog.close();
  await cloud.close();
});

test("it creates a cluster in the user's project, whose kubeconfig works, and then plans no change", async () => {
  variables({ workers: 0, has_pool: false, spare_zone: "east" });
  await tofu("apply", "-auto-approve");
  catalog.site.write("kubeconfig", await succeed([tofuProgram, "output", "-raw", "kubeconfig"], options));
  expect(await nodes()).toEqual([expect.stringMatching(/^node\/shop-1-\w{8}-default-master-0$/)]);
  expect(await cloud.stacks()).not.toEqual([]);
  expect(await tofu("plan", "-detailed-exitcode")).toContain("No changes.");
});

test("another project's token sees nothing of it", async () => {
  const { uuid, cluster_template_id } = await catalog.call(
    await catalog.tokenOf("demo", "demo"),
    "GET",
    "/clusters/Shop_1",
  );
  const eve = await catalog.tokenOf("eve", "theirs");
  expect((await catalog.call(eve, "GET", "/clusters")).clusters).toEqual([]);
  expect((await catalog.call(eve, "GET", "/clustertemplates")).clustertemplates).toEqual([]);
  for (const path of [`/clusters/${uuid}`, `/certificates/${uuid}`, `/clustertemplates/${cluster_template_id}`])
    expect((await catalog.call(eve, "GET", path)).code).toBe(404);
});

test("it resizes, adds a node group and patches labels, once the first token has been revoked", async () => {
  await catalog.revokeTokens();
  variables({ workers: 1, has_pool: true, spare_zone: "nova" });
  expect(await tofu("apply", "-auto-approve")).toContain("1 added, 2 changed, 0 destroyed");
  expect((await nodes()).map((name) => name.replace(/^node\/shop-1-\w{8}-/, ""))).toEqual([
    "default-master-0",
    "default-worker-0",
  ]);
  expect(await tofu("plan", "-detailed-exitcode")).toContain("No changes.");
});

test("the kubeconfig's certificate is listed, and can be revoked", async () => {
  const demo = await catalog.tokenOf("demo", "demo");
  const { certificates } = await catalog.call(demo, "GET", "/certificates/Shop_1/issued");
  expect(certificates).toMatchObject([{ user: `keystone:${catalog.users.demo.userId}` }]);
  expect(await catalog.site.run("credentials", "list", await catalog.onlyCluster())).toContain(certificates[0].user);
  expect((await catalog.call(demo, "DELETE", `/certificates/Shop_1/issued/${certificates[0].id}`)).code).toBe(204);
  await eventually(async () => expect((await kubectl("get", "nodes")).stderr).toContain("Forbidden"), 30_000);
});

test("it deletes the cluster, which leaves nothing in the cloud", async () => {
  await tofu("destroy", "-auto-approve");
  expect([await catalog.site.json("list"), await cloud.stacks(), [...cloud.resources.all.keys()]]).toEqual([
    [],
    [],
    [],
  ]);
  await eventually(async () => expect(await catalog.trusts()).toEqual([]), 30_000);
});
