import { readFileSync } from "node:fs";
import { Agent, fetch } from "undici";
import { afterAll, beforeAll, expect, test } from "vitest";
import { eventually, Site, start, succeed } from "../support/site.ts";
import { dockerClient } from "../support/swarm.ts";

export function magnumSuite(cloud) {
  let site: Site;
  let env;
  const coe = (...args) => succeed(["/usr/bin/openstack", "coe", ...args], { env, cwd: site.directory });
  const json = async (...args) => JSON.parse(await coe(...args, "--format", "json"));
  const settled = async (status) => {
    await eventually(async () => expect((await site.json("status", "web")).state).toBe("ready"), 300_000);
    const cluster = await json("cluster", "show", "web");
    expect(cluster).toMatchObject({ status, health_status: "HEALTHY" });
    return cluster;
  };

  beforeAll(async () => {
    cloud.lan.offer = "swarm";
    site = new Site(cloud.environment);
    await site.run("set-cloud", "--cloud", "test");
    env = { PATH: process.env.PATH, HOME: site.directory, SHELL: "/bin/sh", ...(await site.json("magnum-env")) };
  });
  afterAll(() => {
    cloud.lan.offer = "kubernetes";
    return site.close();
  });

  /** The `openstack` command leaves empty labels out, while other clients send them. */
  async function post(path, body) {
    const response = await fetch(`${env.OS_ENDPOINT}/${path}`, {
      method: "POST",
      headers: {
        "x-auth-token": env.OS_TOKEN,
        "content-type": "application/json",
        "openstack-api-version": "container-infra latest",
      },
      body: JSON.stringify(body),
      dispatcher: new Agent({ connect: { ca: readFileSync(env.OS_CACERT) } }),
    });
    expect(response.ok, await response.text()).toBe(true);
  }

  test("a cluster that is sent empty labels is open only to the addresses that its template allows", async () => {
    const allowed = "10.77.0.1/32";
    await post("clustertemplates", {
      name: "guarded",
      coe: "swarm-mode",
      image_id: "debian",
      flavor_id: "small",
      external_network_id: "public",
      labels: { allowed_cidrs: allowed },
    });
    await post("clusters", { name: "guarded", cluster_template_id: "guarded", node_count: 0, labels: {} });
    await eventually(() => expect(cloud.resources.servers).not.toEqual({}));
    const ranges = cloud.resources
      .ofType("Neutron::SecurityGroup")
      .flatMap(({ id }) => cloud.resources.ingressRulesOf(id).flatMap((rule) => rule.remote_ip_prefix ?? []));
    await site.run("down", "guarded", "--yes");
    expect(new Set(ranges)).toEqual(new Set([allowed]));
  });

  test("it creates a template and a cluster, which is an ordinary one", async () => {
    const template = ["--image", "debian", "--external-network", "public", "--flavor", "small"];
    await coe(
      "cluster",
      "template",
      "create",
      "swarm",
      "--coe",
      "swarm-mode",
      ...template,
      "--labels",
      "availability_zone=east",
    );
    expect(await coe("cluster", "create", "web", "--cluster-template", "swarm", "--node-count", "2")).toContain(
      "accepted",
    );
    const cluster = await settled("CREATE_COMPLETE");
    const { uuid, machines } = await site.json("status", "web");
    const [master, ...workers] = machines.map(({ publicAddress }) => publicAddress);
    expect(cluster).toMatchObject({
      uuid,
      api_address: `tcp://${master}:2375`,
      master_addresses: [master],
      node_addresses: workers,
      node_count: 2,
    });
    expect(cluster.stack_id).toBe((await cloud.stacks()).find(({ stack_name }) => !stack_name.includes(".")).id);
  });

  test("it lists with a password too, and is told what cannot be honoured", async () => {
    const basic = {
      ...env,
      OS_AUTH_TYPE: "http_basic",
      OS_USERNAME: "admin",
      OS_PASSWORD: env.OS_TOKEN,
      OS_TOKEN: undefined,
    };
    expect(await succeed(["/usr/bin/openstack", "coe", "cluster", "list"], { env: basic })).toMatch(
      /web .*CREATE_COMPLETE/,
    );
    const calico = [
      "cluster",
      "template",
      "create",
      "k8s",
      "--coe",
      "kubernetes",
      "--image",
      "debian",
      "--external-network",
      "public",
      "--network-driver",
      "calico",
    ];
    expect((await start(["/usr/bin/openstack", "coe", ...calico], { env }).ended).stderr).toContain(
      'network_driver: Keelson cannot honour "calico"',
    );
  });

  test("it resizes, taking the server that it names, and adds a node group", async () => {
    await coe("cluster", "resize", "web", "1", "--nodes-to-remove", cloud.resources.servers["web-default-worker-0"]);
    await coe("nodegroup", "create", "web", "extra", "--flavor", "large", "--role", "ingress");
    await settled("UPDATE_COMPLETE");
    expect(Object.keys(cloud.resources.servers).sort()).toEqual([
      "web-default-master-0",
      "web-default-worker-1",
      "web-extra-0",
    ]);
    expect(
      (await json("nodegroup", "list", "web")).map(({ name, role, flavor_id }) => [name, role, flavor_id]),
    ).toEqual([
      ["default-master", "master", "small"],
      ["default-worker", "worker", "small"],
      ["extra", "ingress", "large"],
    ]);
  });

  test("what cluster config prints works with docker", async () => {
    const exports = await coe("cluster", "config", "web", "--dir", site.directory, "--output-certs");
    const nodes = await succeed(
      ["sh", "-c", `${exports}\nexec "$0" node ls --format '{{.Hostname}} {{.Status}}'`, dockerClient],
      { env },
    );
    expect(nodes.trim().split("\n")).toEqual([
      "web-default-master-0 Ready",
      "web-default-worker-1 Ready",
      "web-extra-0 Ready",
    ]);
  });

  test("it sees a cluster that came from a file, and what cluster config writes for that works with kubectl", async () => {
    await coe("cluster", "delete", "web");
    await eventually(async () => expect([await site.json("list"), await cloud.stacks()]).toEqual([[], []]));
    const file = site.write("local.yaml", {
      name: "here",
      nodeGroups: { control: { role: "control-plane" } },
      network: { cni: "none" },
    });
    await site.run("up", file, "--timeout", "5m");
    await coe("cluster", "config", "here", "--dir", site.directory);
    const kubectl = (await site.json("fetch", file)).artifacts.find(({ id }) => id.startsWith("kubectl@")).path;
    expect(
      await succeed([kubectl, "--kubeconfig=config", "get", "nodes", "--output=name"], { env, cwd: site.directory }),
    ).toBe("node/control-0\n");
    await coe("cluster", "template", "delete", "swarm");
  });
}
