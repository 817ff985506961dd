/** Keystone's users in Magnum's API. No machine is started, since the simulation has room for one cluster's only. */
import { Pkcs10CertificateRequestGenerator } from "@peculiar/x509";
import { afterEach, beforeEach, expect, test } from "vitest";
import { routes } from "../../../src/api/routes/table.ts";
import { KeelsonError } from "../../../src/basics/errors.ts";
import { World } from "../world.ts";
import { request } from "./client.ts";

const adminProject = "a".repeat(32);
const [ann, rita, cole] = ["ann/red/member,reader", "rita/red/reader", "cole/red/member"];
const eve = "eve/blue/member,reader";
const cloudAdmin = `root/${adminProject}/admin,member,reader`;
const place = { authUrl: "https://keystone.example", interface: "public", verify: true };
const login = { ...place, user: { name: "keelson", password: "first" } };
const fields = { name: "k8s", coe: "kubernetes", image_id: "debian", flavor_id: "small" };

let world;
let owner;
beforeEach(async () => {
  world = new World();
  world.provider.architectureOf = async () => {
    throw new KeelsonError("unavailable", "the server has not booted");
  };
  await world.clock.advance(1);
  owner = world.controller.logins.ownerPassword;
  await world.call("Keystone.Set", { login, adminProject });
});
afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

const call = (token, method, path, body) => request(world, method, `/v1${path}`, body, { "x-auth-token": token });
const template = async (token, more) => (await call(token, "POST", "/clustertemplates", { ...fields, ...more })).body;
const post = (token, more) => call(token, "POST", "/clusters", { name: "web", cluster_template_id: "k8s", ...more });
const names = async (token, kind) => (await call(token, "GET", `/${kind}`)).body[kind].map(({ name }) => name);
const stateOf = (uuid) => world.controller.deps.store.cluster(uuid);
const loginOf = (uuid) => JSON.parse(stateOf(uuid).get("memo", "cloud-login").value);

async function create(token, more = {}) {
  const { uuid: cluster_template_id } = await template(token);
  const reply = await post(token, { cluster_template_id, ...more });
  expect(reply).toMatchObject({ status: 202 });
  return reply.body.uuid;
}

/** Every route that names a cluster or a template, with this in the place of that name. */
function requestsFor(key) {
  const named = routes.filter(({ path }) => /^\/v1\/(cluster|certificates|credentials).*\*/.test(path));
  return [
    ...named.map(({ method, path }) => [method, path.slice(3).replace("*", key).replace("*", "default-worker"), {}]),
    ["POST", "/certificates", { cluster_uuid: key, csr: "" }],
    ["POST", "/clusters", { cluster_template_id: key }],
  ];
}

test("Keystone is asked nothing until it is named, and never about one of Keelson's own secrets", async () => {
  const loginToken = `keelson_admin_${"0".repeat(48)}`;
  expect((await call(owner, "GET", "/clusters")).status).toBe(200);
  for (const token of [loginToken, "x".repeat(43)]) expect((await call(token, "GET", "/clusters")).status).toBe(401);
  await world.call("Keystone.Remove", {});
  expect((await call(ann, "GET", "/clusters")).status).toBe(401);
  expect(world.keystone.seen).toEqual([]);
});

test("on every route, another project's things and the controller's are answered for as if they did not exist", async () => {
  const uuids = [await create(ann), await create(owner)];
  const templates = (await call(owner, "GET", "/clustertemplates")).body.clustertemplates.map(({ uuid }) => uuid);
  const answers = async (token, key) => {
    const all = [];
    for (const each of requestsFor(key)) {
      const { status, title } = await call(token, ...each);
      all.push([status, title.replace(key, "KEY")]);
    }
    return all;
  };
  const unknown = await answers(eve, "nothing");
  expect(new Set(unknown.map(([status]) => status))).toEqual(new Set([404]));
  // The role admin counts for no more than its own project, unless that is the one that the owner named.
  for (const token of [eve, "eve/blue/admin,member"])
    for (const key of [...uuids, ...templates, "web", "k8s", stateOf(uuids[0]).cluster.name])
      expect(await answers(token, key)).toEqual(unknown);
  for (const key of [uuids[1], templates[1], "web", "k8s"]) expect(await answers(cloudAdmin, key)).toEqual(unknown);
  expect([await names(eve, "clusters"), await names(eve, "clustertemplates")]).toEqual([[], []]);
  expect((await call(eve, "GET", "/stats")).body).toEqual({ clusters: 0, nodes: 0 });
  expect((await call(eve, "GET", "/stats?project_id=red")).status).toBe(403);
  expect((await call(cloudAdmin, "GET", "/stats")).body).toEqual({ clusters: 1, nodes: 2 });
});

test("a reader can use only the routes that read, and a token with no role or no project none", async () => {
  for (const { method, path } of routes.filter(({ path }) => path.startsWith("/v1/"))) {
    const statusFor = async (token) => (await call(token, method, path.slice(3).replaceAll("*", "red"), {})).status;
    const reads = method === "GET" && path !== "/v1/quotas";
    expect((await statusFor(rita)) === 403, `${method} ${path}`).toBe(!reads);
    expect([
      await statusFor("sam/red/swiftoperator"),
      await statusFor("root//admin"),
      await statusFor("ended"),
    ]).toEqual([403, 403, 401]);
  }
});

test("a name is the project's own, and takes none from the controller's users", async () => {
  const uuids = [await create(ann), await create(eve), await create(owner)];
  for (const [index, token] of [ann, eve, owner].entries())
    expect((await call(token, "GET", "/clusters/web")).body.uuid).toBe(uuids[index]);
  expect((await post(cole)).status).toBe(409);
  expect(await names(cloudAdmin, "clusters")).toEqual(["web", "web"]);
  expect(stateOf(await create(ann, { name: "My_Shop.1" })).cluster.name).toMatch(/^my-shop-1-uuid-\d+$/);
  expect((await post(eve, { name: "../x" })).status).toBe(400);
});

test("a tenant's cluster has a trust with no admin's role, and nothing of the controller's own", async () => {
  const identity = { user: { name: "operator", password: "secret" }, project: { name: "ops" } };
  await world.call("Clusters.SetCloud", { cloud: { ...place, identity } });
  const uuid = await create("ann/red/admin,member,reader,load-balancer_member");
  expect(loginOf(uuid).identity).toEqual({ user: login.user, trust: { id: "trust-1" } });
  expect(world.keystone.trusts.get("trust-1")).toMatchObject({
    trustor: "ann",
    trustee: "keelson",
    project: "red",
    roles: [{ name: "member" }, { name: "reader" }, { name: "load-balancer_member" }],
  });
  expect(stateOf(uuid).cluster.spec.provider).toMatchObject({ type: "openstack", ssh: { configFile: "/dev/null" } });

  await world.call("Keystone.Set", { login: { ...login, user: { name: "keelson", password: "second" } } });
  expect(loginOf(uuid).identity.user.password).toBe("second");
  const other = { ...login, user: { name: "another", password: "third" } };
  await expect(world.call("Keystone.Set", { login: other })).rejects.toThrow("tenants' clusters are kept");
});

test.each([
  { labels: { identityFile: "/root/.ssh/id_ed25519" } },
  { labels: { cloud: "production" } },
  { labels: { ssh_user: "-oProxyCommand=id" } },
  { labels: { kube_tag: "../../etc" } },
  { labels: { availability_zone: { file: "/etc/shadow" } } },
  { http_proxy: { env: "HOME" } },
  { provider: "local" },
])("%j reaches nothing on the controller", async (more) => {
  expect((await call(ann, "POST", "/clustertemplates", { ...fields, ...more })).status).toBe(400);
});

test("a public template is for all to use, and only for its publishers to change", async () => {
  expect((await template(ann, { public: true })).errors[0].status).toBe(403);
  const { uuid } = await template(owner, { public: true });
  expect((await post(eve)).status).toBe(202);
  const patch = (token, path, value) =>
    call(token, "PATCH", `/clustertemplates/${uuid}`, [{ op: "replace", path, value }]);
  for (const token of [eve, cloudAdmin]) expect((await patch(token, "/name", "mine")).status).toBe(403);

  expect((await patch(owner, "/hidden", true)).status).toBe(200);
  expect([await names(eve, "clustertemplates"), (await post(ann)).status]).toEqual([[], 404]);
  expect((await call(eve, "GET", `/clustertemplates/${uuid}`)).body).toMatchObject({ name: "k8s", user_id: null });
  expect((await call(ann, "GET", `/clustertemplates/${uuid}`)).status).toBe(404);
});

test("a tenant's template is never used with the controller's credentials, or in another project", async () => {
  const { uuid } = await template(eve);
  for (const token of [owner, cloudAdmin]) {
    expect((await post(token)).status).toBe(404);
    expect((await post(token, { cluster_template_id: uuid })).status).toBe(403);
  }
});

test("a project keeps to its quota of clusters, and a cluster to its size", async () => {
  const quota = { project_id: "red", resource: "Cluster", hard_limit: 1 };
  expect((await call(ann, "POST", "/quotas", quota)).status).toBe(403);
  expect((await call(ann, "GET", "/quotas/red/Cluster")).body.hard_limit).toBe(20);
  expect((await call(cloudAdmin, "POST", "/quotas", quota)).status).toBe(201);
  await create(ann);
  expect((await post(ann, { name: "more" })).title).toContain("quota of clusters is 1");
  expect((await call(cloudAdmin, "PATCH", "/quotas/red/Cluster", { ...quota, hard_limit: 2 })).status).toBe(202);
  expect((await post(ann, { name: "more", node_count: 250 })).title).toContain("250 nodes");
  expect((await post(ann, { name: "more" })).status).toBe(202);
  expect((await call(ann, "POST", "/clusters/web/actions/resize", { node_count: 250 })).status).toBe(403);
  expect((await call(ann, "POST", "/clusters/web/nodegroups", { name: "big", node_count: 249 })).status).toBe(403);
});

test("only its maker or its project's admin gets a cluster's certificate, and any member ends one", async () => {
  const uuid = await create(ann);
  const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const keys = await crypto.subtle.generateKey(algorithm, false, ["sign", "verify"]);
  const csr = await Pkcs10CertificateRequestGenerator.create(
    { name: "CN=admin, O=system:masters", keys, signingAlgorithm: algorithm },
    crypto,
  );
  const sign = (token) => call(token, "POST", "/certificates", { cluster_uuid: uuid, csr: csr.toString("pem") });
  for (const token of [cole, cloudAdmin]) expect((await sign(token)).status).toBe(403);
  const holders = () => Object.keys(stateOf(uuid).get("access", "").users);
  const subjects = [];
  for (const token of [ann, "boss/red/admin", owner])
    subjects.push(JSON.parse((await sign(token)).body.pem).identity.commonName);
  expect(holders()).toEqual(subjects);
  const issued = `/certificates/${uuid}/issued`;
  expect((await call(rita, "GET", issued)).body.certificates).toMatchObject([
    { id: 1, user: "keystone:ann" },
    { id: 2, user: "keystone:boss" },
  ]);
  expect((await call(cole, "DELETE", `${issued}/3`)).status).toBe(404);
  expect((await call(cole, "DELETE", `${issued}/1`)).status).toBe(204);
  await world.call("Credentials.Revoke", { cluster: stateOf(uuid).cluster.name, ids: [3] });
  expect(holders()).toEqual([subjects[1]]);
});

test("a trust goes with its cluster, and one that its own trustor replaced no sooner", async () => {
  await create(ann);
  const rotate = async (token) => {
    expect((await call(token, "PATCH", "/credentials/web")).status).toBe(202);
    await world.clock.advance(100);
    return [...world.keystone.trusts.keys()];
  };
  expect(await rotate(ann)).toEqual(["trust-1"]);
  expect(await rotate(`${ann},creator`)).toEqual(["trust-1", "trust-2"]);
  expect(await rotate(cole)).toEqual(["trust-3"]);
  await call(ann, "DELETE", "/clusters/web");
  await world.clock.runUntil(() => world.keystone.trusts.size === 0, 60_000);
  expect([await names(ann, "clusters"), world.keystone.trusts.size]).toEqual([[], 0]);
});

test("a trust that Keystone made just before a crash is deleted afterwards", async () => {
  const made = new Promise((resolve) => {
    world.keystone.afterCreating = () => new Promise(() => resolve());
  });
  const tenant = { user: "ann", project: "red", roles: [], token: ann };
  void world.controller.tenants.delegate(tenant, "lost", async () => undefined);
  await world.clock.settle(made);
  await world.stopController();
  expect(world.keystone.trusts.size).toBe(1);
  await world.resumeController(world.storeContent());
  await world.clock.advance(1000);
  expect(world.keystone.trusts.size).toBe(0);
});

test("Keystone can be removed while it is down, which tells of the trusts that are left until it is named again", async () => {
  const { tenants } = world.controller;
  const { login } = await tenants.require();
  world.keystone.isDown = true;
  const tenant = { user: "ann", project: "red", roles: [], token: ann };
  await world.clock.settle(tenants.delegate(tenant, "gone", async () => undefined));
  expect(await world.call("Keystone.Remove", {})).toEqual({ problem: "Keystone does not answer" });
  expect(world.keystone.trusts.size).toBe(1);

  world.keystone.isDown = false;
  await world.call("Keystone.Set", { login });
  await world.clock.advance(1000);
  expect(world.keystone.trusts.size).toBe(0);
});
