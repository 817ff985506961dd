/** Magnum's API over the simulated controller. The real client and cloud are in test/openstack. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { routes } from "../../../src/api/routes/table.ts";
import { demandOf } from "../../../src/providers/openstack/quotas/demand.ts";
import { SwarmWorld } from "../swarm/world.ts";
import { cluster, World } from "../world.ts";
import { request } from "./client.ts";

let world;
beforeEach(async () => {
  world = new World();
  await world.clock.advance(1);
});
afterEach(() => {
  expect(world.violations).toEqual([]);
  world.close();
});

const call = (...parts) => request(world, ...parts);

const fields = {
  name: "k8s",
  coe: "kubernetes",
  image_id: "debian",
  flavor_id: "small",
  labels: { kube_tag: "v1.33.4" },
};
const template = async (more = {}) => (await call("POST", "/v1/clustertemplates", { ...fields, ...more })).body;
const show = async () => (await call("GET", `/v1/clusters/${cluster}`)).body;

async function create(more = {}) {
  await template();
  expect(await call("POST", "/v1/clusters", { name: cluster, cluster_template_id: "k8s", ...more })).toMatchObject({
    status: 202,
  });
  expect((await show()).status).toBe("CREATE_IN_PROGRESS");
  await world.ready();
}

test("no route answers without a login, and only the versions are open", async () => {
  const basic = (text) => ({ authorization: `Basic ${btoa(text)}` });
  const resources = routes.filter(({ path }) => path.startsWith("/v1/"));
  expect(resources).not.toEqual([]);
  for (const { method, path } of [...resources, { method: "GET", path: "/v1/federations" }]) {
    for (const login of [
      { "x-auth-token": undefined },
      { "x-auth-token": "notused" },
      basic("admin:"),
      basic("admin:wrong"),
    ])
      expect(await call(method, path, {}, login)).toMatchObject({
        status: 401,
        body: { error: { code: 401 } },
      });
  }
  const nobody = { "x-auth-token": undefined };
  expect(
    (
      await call("GET", "/v1/clusters", undefined, {
        ...nobody,
        ...basic(`admin:${world.controller.logins.ownerPassword}`),
      })
    ).status,
  ).toBe(200);
  expect((await call("GET", "/", undefined, nobody)).body.versions).toMatchObject([
    { id: "v1", min_version: "1.1", max_version: "1.14" },
  ]);
});

test("a cluster that is sent empty labels gets its template's", async () => {
  await template({ labels: { allowed_cidrs: "198.51.100.0/24" } });
  await call("POST", "/v1/clusters", { name: cluster, cluster_template_id: "k8s", labels: {} });
  expect(world.state.cluster.spec.provider.settings.allowed_cidrs).toBe("198.51.100.0/24");
  expect((await show()).labels).toEqual({ allowed_cidrs: "198.51.100.0/24" });
});

test("a swarm's version is Docker's, whatever its units are saying", async () => {
  world.close();
  world = new SwarmWorld();
  await world.up({ engine: "swarm", nodeGroups: { managers: { role: "control-plane" } } });
  world.machines.get("managers-0").system.systemd.crashing.set("docker", "out of memory");
  await world.until(({ state }) => state === "failed");
  expect((await show()).container_version).toMatch(/^\d+\.\d+\.\d+$/);
});

test("microversions", async () => {
  const at = (version, ...parts) =>
    call(...parts, { "openstack-api-version": version && `container-infra ${version}` });
  expect((await at(undefined, "GET", "/v1/clusters/", undefined)).headers["OpenStack-API-Version"]).toBe(
    "container-infra 1.1",
  );
  expect((await at("1.15", "GET", "/v1/clusters", undefined)).status).toBe(406);
  expect((await at("1.8", "GET", "/v1/clusters/x/nodegroups/", undefined)).status).toBe(406);
  expect((await at("1.9", "POST", "/v1/clusters", { cluster_template_id: "x", node_count: 0 })).title).toContain(
    "1.10",
  );
});

test("errors have Magnum's shape, with the whole message in the title", async () => {
  const { body, headers } = await call("GET", "/v1/clusters/nope");
  const message = "The cluster nope could not be found.";
  expect(body).toEqual({
    errors: [
      {
        request_id: headers["X-Openstack-Request-Id"],
        code: "client",
        status: 404,
        title: message,
        detail: message,
        links: [],
      },
    ],
  });
  const bad = [
    ["POST", "/v1/clusters", "{"],
    ["POST", "/v1/clusters", "[]"],
    ["GET", "/v1/clusters/%ff"],
    ["PUT", "/v1/clusters"],
    ["POST", "/v1/clusters", " ".repeat(2 ** 20 + 1)],
  ];
  const statuses = [];
  for (const request of bad) statuses.push((await call(...request)).status);
  expect(statuses).toEqual([400, 400, 400, 405, 413]);
});

test.each([
  { coe: "mesos" },
  { network_driver: "calico" },
  { volume_driver: "cinder" },
  { docker_storage_driver: "devicemapper" },
  { registry_enabled: true },
  { server_type: "bm" },
  { tls_disabled: true },
  { colour: "red" },
  { driver: "k8s_capi_helm_v1" },
  { labels: { monitoring_enabled: true } },
  { labels: { auto_scaling_enabled: "True" } },
  { labels: { auto_healing_enabled: "perhaps" } },
  { labels: { ingress_controller: "octavia" } },
  { labels: { api_master_lb_allowed_cidrs: "192.0.2.0/24" } },
  { labels: { flannel_network_cidr: "nonsense" } },
  { labels: { fixed_subnet_cidr: "nonsense" } },
  { labels: { kubelet_options: "--v=9" } },
  { labels: { metrics_server_enabled: true }, coe: "swarm-mode" },
])("%j is refused by name", async (more) => {
  const [[field, value]] = Object.entries(more);
  expect(await call("POST", "/v1/clustertemplates", { ...fields, ...more })).toMatchObject({
    status: 400,
    title: expect.stringContaining(field === "labels" ? Object.keys(value)[0] : field),
  });
});

test("pages follow one another to the end, in either direction, and a shared name is ambiguous", async () => {
  for (const name of ["c", "a", "b", "a"]) await template({ name });
  const names = [];
  for (let url = "/v1/clustertemplates/?limit=2&sort_key=name&sort_dir=desc"; url; ) {
    const { body } = await call("GET", url);
    names.push(body.clustertemplates.map(({ name }) => name).join());
    url = body.next?.replace("https://magnum", "");
  }
  expect(names).toEqual(["c,b", "a,a", ""]);
  for (const query of ["limit=0", "marker=x", "sort_key=x"])
    expect((await call("GET", `/v1/clustertemplates?${query}`)).status).toBe(400);
  expect((await call("GET", "/v1/clustertemplates/a")).status).toBe(409);
});

test("a template can be patched, and one that is in use only renamed", async () => {
  await create();
  await template({ name: "free" });
  const patch = (name, op, path, value) => call("PATCH", `/v1/clustertemplates/${name}`, [{ op, path, value }]);
  expect((await patch("free", "replace", "/master_lb_enabled", "True")).body.master_lb_enabled).toBe(true);
  expect((await patch("free", "replace", "/labels", "{'availability_zone': 'a'}")).body.labels).toEqual({
    availability_zone: "a",
  });
  expect((await patch("free", "remove", "/labels/availability_zone")).body.labels).toEqual({});
  expect((await patch("free", "replace", "/uuid", "x")).status).toBe(400);
  expect((await patch("k8s", "replace", "/image_id", "other")).title).toContain("in use by sim");
  expect((await patch("k8s", "replace", "/name", "renamed")).status).toBe(200);
  expect((await call("DELETE", "/v1/clustertemplates/renamed")).status).toBe(400);
});

test("a request becomes an ordinary spec", async () => {
  await create({
    labels: { availability_zone: "east" },
    merge_labels: true,
    docker_volume_size: 5,
    keypair: "mine",
    create_timeout: 30,
  });
  expect(world.state.cluster.spec).toMatchObject({
    version: "1.33.4",
    provider: {
      type: "openstack",
      externalNetwork: "public",
      keypair: "mine",
      settings: { availability_zone: "east", create_timeout: "30" },
    },
    nodeGroups: {
      "default-master": { role: "control-plane", count: 1, flavor: "small", image: "debian", volumeSize: "5Gi" },
    },
  });
  expect(await show()).toMatchObject({
    status: "CREATE_COMPLETE",
    coe_version: "v1.33.4",
    labels_added: { availability_zone: "east" },
  });
  expect((await call("POST", "/v1/clusters", { name: cluster, cluster_template_id: "k8s" })).status).toBe(409);
  expect((await call("POST", "/v1/certificates", { cluster_uuid: cluster, csr: "junk" })).status).toBe(400);
});

test("what the dashboard sends is honoured, with every value as text and blank fields empty", async () => {
  await template({ driver: null, apiserver_port: "", docker_volume_size: "", public: "False" });
  const labels = {
    availability_zone: "",
    auto_scaling_enabled: false,
    auto_healing_enabled: true,
    master_lb_floating_ip_enabled: false,
    kube_dashboard_enabled: false,
    min_node_count: null,
    max_node_count: 4,
    metrics_server_enabled: "true",
    ingress_controller: "traefik",
    dns_cluster_domain: "shop.local",
  };
  const form = { discovery_url: "", create_timeout: "60", keypair: "", master_lb_enabled: "False", node_count: "3" };
  expect(
    await call("POST", "/v1/clusters", { name: cluster, cluster_template_id: "k8s", ...form, labels }),
  ).toMatchObject({ status: 202 });
  const { spec } = world.state.cluster;
  expect(spec).toMatchObject({
    addons: { metrics: true, ingress: true },
    network: { dnsDomain: "shop.local" },
    nodeGroups: { "default-worker": { count: 3, autoRepair: true } },
  });
  expect(spec.provider.settings).toEqual({ create_timeout: "60", master_lb_floating_ip_enabled: "false" });
  expect((await call("POST", `/v1/clusters/${cluster}/actions/resize`, { node_count: 5 })).title).toContain("0 to 4");
});

test("a node group has its own status, labels and taints, and a patch of the cluster's count leaves it alone", async () => {
  await create();
  // For a while after it has started, the controller holds each answer until its agents have caught up.
  await world.clock.advance(60_000);
  const groups = `/v1/clusters/${cluster}/nodegroups`;
  const statuses = async () => (await call("GET", groups)).body.nodegroups.map(({ status }) => status);
  const node_taints = [{ key: "gpu", effect: "NoSchedule" }];
  await call("POST", groups, { name: "gpu", role: "compute", node_labels: { tier: "a" }, node_taints });
  expect((await statuses())[2]).toBe("CREATE_IN_PROGRESS");
  await world.ready();
  expect(await statuses()).toEqual(["CREATE_COMPLETE", "CREATE_COMPLETE", "CREATE_COMPLETE"]);

  const patch = (path, field, value) => call("PATCH", path, [{ op: "replace", path: `/${field}`, value }]);
  await patch(`${groups}/gpu`, "node_taints", "[{'key': 'gpu', 'value': 'big', 'effect': 'PreferNoSchedule'}]");
  expect((await patch(`${groups}/gpu`, "node_labels", "{'tier':'b'}")).body.node_labels).toEqual({ tier: "b" });
  expect((await patch(`${groups}/default-master`, "node_labels", "{'tier':'b'}")).status).toBe(400);
  await patch(`/v1/clusters/${cluster}`, "node_count", 2);
  expect((await statuses())[1]).toBe("UPDATE_IN_PROGRESS");
  await world.ready();
  expect(await statuses()).toEqual(["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_COMPLETE"]);
  expect(world.state.cluster.spec.nodeGroups).toMatchObject({
    "default-worker": { count: 2 },
    gpu: {
      count: 1,
      labels: { tier: "b", "magnum.openstack.org/role": "compute" },
      taints: ["gpu=big:PreferNoSchedule"],
    },
  });
});

test("a template that an earlier release stored can still be renamed while it is in use", async () => {
  await create();
  const { store } = world.controller.deps;
  const [[uuid, { driver: _, ...stored }]] = await world.clock.settle(store.settings("magnum-template/"));
  await world.clock.settle(store.putSetting(`magnum-template/${uuid}`, { ...stored, external_network_id: "public" }));
  expect(
    (await call("PATCH", "/v1/clustertemplates/k8s", [{ op: "replace", path: "/name", value: "old" }])).status,
  ).toBe(200);
  await template({ name: "like" });
  expect((await call("POST", `/v1/clusters/${cluster}/actions/upgrade`, { cluster_template: "like" })).status).toBe(
    202,
  );
  await world.ready();
  // Terraform waits for this, though the spec is as it was.
  expect((await show()).status).toBe("UPDATE_COMPLETE");
});

test("in a full project, each change that needs another server is refused, and no other is", async () => {
  await create({ node_count: 2 });
  const short = { check: "quotas", result: "error", message: "the quota is short", hint: "Free some." };
  world.controller.deps.providers.openstack.check = async (proposal) =>
    demandOf(proposal).instances > 0 ? [short] : [];
  const refusal = { status: 400, title: expect.stringContaining("the quota is short") };
  const resize = (body) => call("POST", `/v1/clusters/${cluster}/actions/resize`, body);
  const replace = (force) =>
    world.change("Clusters.RemoveMachine", { cluster, machine: "default-worker-1", replace: true, force });

  expect(await resize({ node_count: 3 })).toMatchObject(refusal);
  expect(await resize({ node_count: 2, nodes_to_remove: ["default-worker-1"] })).toMatchObject(refusal);
  expect(await call("POST", `/v1/clusters/${cluster}/nodegroups`, { name: "more" })).toMatchObject(refusal);
  await expect(world.change("Clusters.Scale", { cluster, group: "default-worker", count: 3 })).rejects.toThrow("short");
  await expect(replace(false)).rejects.toThrow("the quota is short");
  expect(await show()).toMatchObject({ node_count: 2, status: "CREATE_COMPLETE" });

  expect((await resize({ node_count: 1, nodes_to_remove: ["default-worker-0"] })).status).toBe(202);
  await replace(true);
});

test("a resize keeps within the group's bounds, and with an unknown node removes none", async () => {
  await create({ node_count: 3 });
  const resize = (body) => call("POST", `/v1/clusters/${cluster}/actions/resize`, body);
  await call("PATCH", `/v1/clusters/${cluster}/nodegroups/default-worker`, [
    { op: "replace", path: "/max_node_count", value: 3 },
  ]);
  expect((await resize({ node_count: 4 })).title).toContain("from 0 to 3");
  expect((await resize({ node_count: 1, nodes_to_remove: ["default-worker-0", "nope"] })).title).toContain(
    "no node nope",
  );
  expect(await show()).toMatchObject({ status: "UPDATE_COMPLETE", node_count: 3 });
  for (const name of ["default-worker-0", "default-worker-1"]) world.promises.condemned.add(name);
  await resize({
    node_count: 2,
    nodes_to_remove: ["default-worker-0", world.machines.get("default-worker-1").address],
  });
  expect((await show()).status).toBe("UPDATE_IN_PROGRESS");
  await world.ready();
  expect([...world.machines.keys()].sort()).toEqual(["default-master-0", "default-worker-2", "default-worker-3"]);
});

test("node groups come and go, but not the default ones", async () => {
  await create();
  const groups = `/v1/clusters/${cluster}/nodegroups/`;
  expect((await call("POST", groups, { name: "gpu", node_count: 0, flavor_id: "big" })).body).toMatchObject({
    flavor_id: "big",
    image_id: "debian",
    is_default: false,
  });
  expect((await call("GET", `${groups}?role=master`)).body.nodegroups).toMatchObject([
    { name: "default-master", is_default: true },
  ]);
  const statuses = [];
  for (const request of [
    ["POST", groups, { name: "gpu" }],
    ["POST", groups, { name: "m", role: "master" }],
    ["DELETE", `${groups}default-worker`],
    ["DELETE", `${groups}gpu`],
  ])
    statuses.push((await call(...request)).status);
  expect(statuses).toEqual([409, 400, 400, 204]);
});

test("an upgrade takes the new template's version, and refuses any other difference", async () => {
  await create();
  const upgrade = (name) =>
    call("POST", `/v1/clusters/${cluster}/actions/upgrade`, { cluster_template: name, max_batch_size: 1 });
  await template({ name: "rebuilt", image_id: "ubuntu", labels: { kube_tag: "v1.34.3" } });
  expect((await upgrade("rebuilt")).title).toContain("a change of image_id");
  const { uuid } = await template({ name: "next", labels: { kube_tag: "v1.34.3-rancher1" } });
  expect((await upgrade("next")).status).toBe(202);
  await world.ready();
  expect(await show()).toMatchObject({ status: "UPDATE_COMPLETE", coe_version: "v1.34.3", cluster_template_id: uuid });
  expect(world.machines.get("default-worker-0").versionOf("kubelet")).toBe("1.34.3");
});
