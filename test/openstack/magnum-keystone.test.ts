/** What the real Keystone and Heat make of tenants' tokens and trusts. No server boots, so clusters get only their stacks. */
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, succeed } from "../support/site.ts";
import { Cloud, password } from "./cloud.ts";
import { Catalog } from "./magnum/catalog.ts";
import { pythonClients } from "./magnum/tools.ts";
import { keystone, logIn } from "./services.ts";

const cloud = new Cloud({ boots: false });
const catalog = new Catalog(cloud);
const { users } = catalog;
const call = catalog.call.bind(catalog);
const administer = (...request) => cloud.services.administer(...request);
const template = { name: "swarm", coe: "swarm-mode", image_id: "debian", flavor_id: "small" };
const web = { name: "web", cluster_template_id: "swarm", node_count: 0 };

const byPassword = (name) => ({
  methods: ["password"],
  password: { user: { name, password, domain: { id: "default" } } },
});
const tokenFor = async (identity, scope) =>
  (await keystone("POST", "/auth/tokens", { auth: { identity, scope } })).subject;
async function hasServers(count) {
  await eventually(() => expect(cloud.resources.ofType("Nova::Server")).toHaveLength(count), 40_000).catch(
    async (error) => {
      for (const { name } of await catalog.site.json("list"))
        console.error((await catalog.site.try("why", name)).stdout);
      console.error(
        cloud.resources.history,
        cloud.services
          .log("heat")
          .match(/^.* ERROR .*$/gm)
          ?.slice(-40),
      );
      throw error;
    },
  );
}
const ownTrusts = async () =>
  (await catalog.trusts()).filter((trust) => trust.trustee_user_id === users.keelson.userId);

beforeAll(async () => {
  await cloud.open();
  await catalog.open();
});
afterAll(async () => {
  await catalog.close();
  await cloud.close();
});

test("a token that is revoked, expired, made up or for no project gets nothing", async () => {
  const { subject: demo, token } = await logIn("demo", password, "demo");
  expect((await call(demo, "GET", "/clusters")).code).toBe(200);

  // A trust's token expires with the trust, which is the one way to have a short-lived token from this Keystone.
  const { userId, projectId } = users.demo;
  const brief = {
    trustor_user_id: userId,
    trustee_user_id: users.eve.userId,
    project_id: projectId,
    impersonation: false,
  };
  const expires_at = new Date(Date.now() + 8000).toISOString();
  const roles = token.roles.map(({ id }) => ({ id }));
  const { trust } = await keystone("POST", "/OS-TRUST/trusts", { trust: { ...brief, expires_at, roles } }, demo);
  const expiring = await tokenFor(byPassword("eve"), { "OS-TRUST:trust": { id: trust.id } });
  expect((await call(expiring, "GET", "/clusters")).code).toBe(200);
  await eventually(async () => expect((await call(expiring, "GET", "/clusters")).code).toBe(401), 30_000);

  await keystone("DELETE", "/auth/tokens", undefined, demo, demo);
  expect((await call(demo, "GET", "/clusters")).code).toBe(401);
  expect((await call("gAAAAAmadeup", "GET", "/clusters")).code).toBe(401);
  expect(await call(await tokenFor(byPassword("demo"), "unscoped"), "GET", "/clusters")).toMatchObject({
    code: 403,
    title: expect.stringContaining("not for a project"),
  });
});

test("the cloud's admin publishes a template, and the owner's own logins still work", async () => {
  const { subject: admin } = await logIn("admin", "admin", "admin");
  expect((await call(admin, "POST", "/clustertemplates", { ...template, public: true })).code).toBe(201);
  const { OS_TOKEN, ...variables } = await catalog.site.json("magnum-env");
  const list = ["/usr/bin/openstack", "coe", "cluster", "template", "list"];
  for (const login of [{ OS_TOKEN }, { OS_AUTH_TYPE: "http_basic", OS_USERNAME: "admin", OS_PASSWORD: OS_TOKEN }])
    expect(await succeed(list, { env: { PATH: process.env.PATH, ...variables, ...login } })).toContain("swarm");
});

test("a reader only reads, and an application credential is told why it cannot make a cluster", async () => {
  await cloud.addUser("rita", "demo", "reader");
  const rita = await catalog.tokenOf("rita", "demo");
  expect((await call(rita, "GET", "/clustertemplates/swarm")).code).toBe(200);
  expect((await call(rita, "POST", "/clusters", web)).code).toBe(403);

  const path = `/users/${users.demo.userId}/application_credentials`;
  const made = await keystone(
    "POST",
    path,
    { application_credential: { name: "ci" } },
    await catalog.tokenOf("demo", "demo"),
  );
  const { id, secret } = made.application_credential;
  const token = await tokenFor({ methods: ["application_credential"], application_credential: { id, secret } });
  expect((await call(token, "GET", "/clusters")).code).toBe(200);
  expect((await call(token, "POST", "/clusters", web)).title).toContain(
    "an application credential cannot make a trust",
  );
});

test("a cluster that the cloud refuses leaves no trust", async () => {
  const refused = await call(await catalog.tokenOf("demo", "demo"), "POST", "/clusters", {
    ...web,
    flavor_id: "no-such-flavor",
  });
  expect(refused).toMatchObject({ code: 400, title: expect.stringContaining("no-such-flavor") });
  await eventually(async () => expect(await ownTrusts()).toEqual([]), 30_000);
});

test("two projects have a cluster of one name, each in its own project and through a trust of its own", async () => {
  const projects = { demo: "demo", eve: "theirs" };
  for (const [user, project] of Object.entries(projects))
    expect(await call(await catalog.tokenOf(user, project), "POST", "/clusters", web)).toMatchObject({ code: 202 });
  await hasServers(2);
  const trusts = await ownTrusts();
  for (const [user, project] of Object.entries(projects)) {
    const { userId, projectId } = users[user];
    const { clusters } = await call(await catalog.tokenOf(user, project), "GET", "/clusters/detail");
    expect(clusters).toMatchObject([{ name: "web", project_id: projectId }]);
    const own = trusts.filter((trust) => trust.project_id === projectId);
    // After a crash, a trust whose id was never stored is found by its mark.
    expect(own).toMatchObject([{ trustor_user_id: userId, keelson_mark: expect.any(String) }]);
  }
  const { uuid } = await call(await catalog.tokenOf("demo", "demo"), "GET", "/clusters/web");
  for (const { stack_name } of await cloud.stacks()) expect(stack_name).toContain(uuid.slice(0, 8));
});

test("the newest client's commands for node groups, credentials and statistics work", async () => {
  const command = [join(pythonClients, "openstack"), "--os-cloud", "demo", "coe"];
  const coe = (line) => succeed([...command, ...line.split(" ")], { env: catalog.environment });
  await coe("nodegroup create web edge --node-count 0 --node-labels tier=edge,zone=a");
  await coe("nodegroup update web edge --max-nodes 4 --node-labels tier=front");
  const group = await call(await catalog.tokenOf("demo", "demo"), "GET", "/clusters/web/nodegroups/edge");
  expect([group.max_node_count, group.node_labels]).toEqual([4, { tier: "front" }]);
  expect(await coe("credential rotate web")).toMatch(/rotate/i);
  expect(await coe(`stats list ${users.demo.projectId}`)).toMatch(/clusters +\| 1 /);
});

test("the controller's password can be changed, and its Keystone not dropped, while it keeps clusters", async () => {
  await administer("PATCH", `/users/${users.keelson.userId}`, { user: { password: "another" } });
  cloud.writeClouds({ service: { auth: { username: "keelson", project_name: "service", password: "another" } } });
  await catalog.site.run("keystone", "set", "--cloud", "service");
  expect((await catalog.site.try("keystone", "off")).stderr).toContain("tenants' clusters are kept through this login");
  const demo = await catalog.tokenOf("demo", "demo");
  expect((await call(demo, "POST", "/clusters/web/actions/resize", { node_count: 1 })).code).toBe(202);
  await hasServers(3);
});

test("a colleague takes a cluster over, and it is then kept in their name", async () => {
  const { userId } = await cloud.addUser("cole", "demo");
  const cole = await catalog.tokenOf("cole", "demo");
  expect((await call(cole, "PATCH", "/credentials/web")).code).toBe(202);
  await eventually(async () => {
    const trusts = (await ownTrusts()).filter((trust) => trust.project_id === users.demo.projectId);
    expect(trusts).toMatchObject([{ trustor_user_id: userId }]);
  }, 30_000);
  expect((await call(cole, "POST", "/clusters/web/actions/resize", { node_count: 2 })).code).toBe(202);
  await hasServers(4);
});

test("a project deletes a cluster whose maker has left, and in the end no stack or trust is left", async () => {
  await cloud.addUser("ned", "theirs");
  await administer("DELETE", `/users/${users.eve.userId}`);
  expect((await call(await catalog.tokenOf("ned", "theirs"), "DELETE", "/clusters/web")).code).toBe(204);
  expect((await call(await catalog.tokenOf("demo", "demo"), "DELETE", "/clusters/web")).code).toBe(204);
  await eventually(async () => expect(await catalog.site.json("list")).toEqual([]), 90_000);
  await eventually(async () => expect(await catalog.trusts()).toEqual([]), 30_000);
  expect([...cloud.resources.all.keys()]).toEqual([]);

  await catalog.site.run("keystone", "off");
  expect((await call(await catalog.tokenOf("demo", "demo"), "GET", "/clusters")).code).toBe(401);
});
