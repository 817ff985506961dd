import { readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";
import { password } from "./cloud.ts";
import { keystone, logIn } from "./services.ts";

const shape = { flavor: "small", image: "debian" };

export function specOf(name, provider = {}, more = {}) {
  return {
    name,
    provider: { type: "openstack", cloud: "test", externalNetwork: "public", ...provider },
    nodeGroups: { control: { role: "control-plane", ...shape }, workers: { role: "worker", ...shape } },
    ...more,
  };
}

export function clusterSuites(cloud) {
  const { resources } = cloud;
  let site: Site;
  const callsLike = (pattern) => cloud.calls.filter((call) => pattern.test(call));
  const serverChanges = () =>
    resources.history
      .splice(0)
      .filter((change) => change.includes("Nova::Server "))
      .sort();

  /** Holds up the first change that matches, until the returned function is called. */
  async function holdAt(pattern, start) {
    let release;
    resources.before = (change) =>
      !release && pattern.test(change)
        ? new Promise((resolve) => {
            release = resolve;
          })
        : undefined;
    await start();
    await eventually(() => expect(release).toBeDefined());
    return release;
  }

  function withSite() {
    beforeAll(() => {
      site = new Site(cloud.environment);
    });
    afterEach(() => {
      [cloud.fails, resources.before] = [() => false, async () => undefined];
    });
    afterAll(() => site.close());
  }

  describe("each failure has its own message", () => {
    withSite();
    const up = (provider, ...flags) =>
      site.try("up", site.write("bad.yaml", specOf("bad", provider, { engine: "swarm" })), ...flags);

    beforeAll(async () => {
      const { subject, token } = await logIn("demo", password, "demo");
      const body = { application_credential: { name: "keelson" } };
      const { id, secret } = (await keystone("POST", `/users/${token.user.id}/application_credentials`, body, subject))
        .application_credential;
      const credential = (more) => ({
        auth_type: "v3applicationcredential",
        auth: { application_credential_id: id, application_credential_secret: secret, ...more },
      });
      cloud.writeClouds({
        wrong: { auth: { password: "wrong-password" } },
        untrusted: { cacert: undefined },
        elsewhere: { region_name: "RegionTwo" },
        other: { auth: { project_name: "other" } },
        credential: credential(),
        stale: credential({ application_credential_secret: "wrong-secret" }),
      });
    });

    test.each([
      [{ cloud: "wrong" }, 1, /Keystone refused the password of demo for the project demo\. Check the user/],
      [{ cloud: "stale" }, 1, /Keystone refused the application credential \w+\. Check its id and secret/],
      [{ cloud: "untrusted" }, 1, /the certificate of Keystone at https:\S+ is not trusted.*cacert/],
      [{ cloud: "elsewhere" }, 1, /no public endpoint for Heat in the region RegionTwo/],
      [{ cloud: "tets" }, 2, /has no cloud "tets"\. Did you mean "test"\?/],
      [{ externalNetwork: "no-such-network" }, 2, /Heat answered 400: .*The cloud has no no-such-network/],
    ])("%o is refused before anything is made", async (provider, exit, message) => {
      const { code, stderr } = await up(provider);
      expect([code, stderr]).toEqual([exit, expect.stringMatching(message)]);
      expect(stderr).not.toMatch(/wrong-|secret'|#secret/);
      expect([await site.json("list"), await cloud.stacks()]).toEqual([[], []]);
    });

    test("a Heat that answers 500", async () => {
      cloud.fails = () => true;
      expect((await up({})).stderr).toMatch(
        /Heat at https:\S+ answered 500: The database is gone\. The fault is in the cloud's API/,
      );
    });

    test("an application credential that Heat may not use, and then a server that the cloud refuses", async () => {
      const refused = await up({ cloud: "credential" });
      expect([refused.code, refused.stderr]).toEqual([
        1,
        expect.stringMatching(/Heat refused the application credential.*Log in with a password/),
      ]);
      resources.before = async (change) => {
        if (change === "create OS::Nova::Server bad-workers-0") throw new Error("No valid host was found");
      };
      const { code, stderr } = await up({});
      expect(code).toBe(1);
      expect(await site.run("why", "bad")).toMatch(
        /workers-0: failed: the stack keelson-bad-\w+ failed at workers-0 server \(OS::Nova::Server\): No valid host was found/,
      );
      expect(stderr).toContain("No valid host was found");
      expect((await up({ cloud: "other" })).stderr).toMatch(
        /these credentials are for project \w+ in RegionOne, and the cluster is in project/,
      );
    });

    test("once the cause is mended, up goes on with the same stack", async () => {
      expect(await up({})).toMatchObject({ code: 0 });
      expect((await cloud.stacks()).map(({ stack_status }) => stack_status)).toEqual(["UPDATE_COMPLETE"]);
    });

    test("while Heat fails, a change ends at Keelson's own deadline, and the machines are not blamed", async () => {
      cloud.fails = () => true;
      const { code, stderr } = await site.try("scale", "bad", "workers", "2");
      expect([code, stderr]).toEqual([
        1,
        expect.stringMatching(/answered 500.*has been failing for \d+ s.*running machines do not depend on that/),
      ]);
      expect((await site.json("status", "bad")).machines.map(({ state }) => state)).toEqual([
        "running",
        "running",
        "failed",
      ]);
    });
  });

  describe("Swarm", () => {
    withSite();
    let swarm: Swarm;
    beforeAll(() => {
      cloud.lan.offer = "swarm";
    });
    afterAll(() => {
      cloud.lan.offer = "kubernetes";
    });

    test("a controller that is killed during the stack's creation makes no second one", async () => {
      swarm = new Swarm(site, specOf("sw", { keypair: "mine" }, { engine: "swarm" }));
      Object.assign(swarm.spec.nodeGroups.workers, { count: 2, volumeSize: "2G" });
      [cloud.calls.length, resources.history.length] = [0, 0];
      const release = await holdAt(/create OS::Nova::Server /, () => site.run("up", swarm.file, "--no-wait"));
      await site.killController();
      await site.run("controller", "start");
      await eventually(async () => expect((await swarm.status()).message).toContain("create in progress"));
      release();
      await swarm.up();
      expect(callsLike(/^(POST \/stacks$|PUT)/)).toEqual(["POST /stacks"]);
      expect(serverChanges()).toEqual(
        ["control-0", "workers-0", "workers-1"].map((name) => `create OS::Nova::Server sw-${name}`),
      );
      expect(await swarm.events()).toContain("sw: Heat: workers-1 create complete");
    });

    test("it works through the floating IPs and the security groups, on its volumes", async () => {
      expect(swarm.environment).toContain("DOCKER_HOST=tcp://10.78.0.");
      expect((await swarm.nodes()).map(({ Spec }) => Spec.Labels["juju.io/cloud"])).toEqual(Array(3).fill("openstack"));
      await swarm.loadImage();
      await swarm.createService(
        "web",
        "--replicas=2",

        "--constraint=node.role==worker",
      );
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
      const [{ stack_name, id }] = await cloud.stacks();
      const { stack } = await cloud.heat("GET", `/stacks/${stack_name}/${id}`);
      expect(stack.parameters).toMatchObject({
        number_of_nodes: "2",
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

    test("a settled cluster calls Heat for nothing: not for up, status, or a new controller", async () => {
      cloud.calls.length = 0;
      await site.run("controller", "stop");
      await swarm.up();
      await swarm.status();
      expect(cloud.calls).toEqual([]);
    });

    test("remove-machine and scale take exactly the right server, and a new flavor replaces none", async () => {
      await swarm.keelson("remove-machine", "workers-0", "--yes");
      expect(serverChanges()).toEqual(["delete OS::Nova::Server sw-workers-0"]);
      swarm.spec.nodeGroups.workers = { role: "worker", count: 2, flavor: "large", image: "newer" };
      await swarm.up("--yes");
      expect(serverChanges()).toEqual(["create OS::Nova::Server sw-workers-2"]);
      expect(resources.all.get(resources.servers["sw-workers-2"]).properties).toMatchObject({
        flavor: "large",
        image: "newer",
      });
      expect(resources.ofType("Cinder::Volume")).toHaveLength(1);
      await swarm.keelson("scale", "workers", "1", "--yes");
      expect(serverChanges()).toEqual(["delete OS::Nova::Server sw-workers-2"]);
      expect(await swarm.readyNodes()).toEqual(["sw-control-0", "sw-workers-1"]);
    });

    test("a changed setting reaches the stack, and touches no server", async () => {
      swarm.spec.nodeGroups.workers.count = 1;
      swarm.spec.provider.settings = { allowed_cidrs: "10.77.0.1/32" };
      await swarm.up();
      const ranges = resources
        .ofType("Neutron::SecurityGroup")
        .flatMap(({ properties }) => properties.rules.flatMap((rule) => rule.remote_ip_prefix ?? []));
      expect([ranges, serverChanges()]).toEqual([["10.77.0.1/32", "10.77.0.1/32"], []]);
    });

    test("a controller that is killed during the stack's deletion sends no second DELETE, and nothing is left", async () => {
      cloud.calls.length = 0;
      const release = await holdAt(/delete OS::Nova::Server /, () => swarm.keelson("down", "--yes", "--no-wait"));
      await site.killController();
      await site.run("controller", "start");
      await eventually(async () => expect((await swarm.status()).message).toContain("delete in progress"));
      const down = swarm.site.start(["down", "sw", "--yes"]);
      await eventually(() => expect(down.output.stderr).toContain("delete in progress"));
      release();
      expect((await down.ended).code).toBe(0);
      expect([callsLike(/^DELETE/).length, await cloud.stacks(), resources.all.size]).toEqual([1, [], 0]);
    });
  });

  describe("Kubernetes", () => {
    withSite();
    let cluster: Cluster;

    test("works through a balancer, with a second worker group in a stack of its own", async () => {
      cluster = new Cluster(site, specOf("kube", { loadBalancer: true }));
      cluster.spec.nodeGroups.extra = { role: "worker", ...shape, settings: { availability_zone: "east" } };
      await cluster.up();
      const [{ address }] = resources.ofType("Octavia::LoadBalancer");
      expect(await cluster.keelson("kubeconfig")).toContain(
        `server: https://${address.replace("10.77", "10.78")}:6443`,
      );
      expect((await cloud.stacks()).map(({ stack_name }) => stack_name.replace(/-\w{8}\b/, "")).sort()).toEqual([
        "keelson-kube",
        "keelson-kube-extra",
      ]);
      expect(resources.all.get(resources.servers["kube-extra-0"]).properties.availability_zone).toBe("east");
      expect((await cluster.get("node", "kube-extra-0")).metadata.labels["juju.io/cloud"]).toBe("openstack");
      await cluster.loadImage();
      expect(await cluster.expectNetworkWorks("cloud", ["kube-workers-0", "kube-extra-0"])).toBe(1400);
    });

    test("a worker cannot reach etcd", async () => {
      const { address } = resources.hostOf("kube-control-0");
      const probe = (port) =>
        resources
          .hostOf("kube-workers-0")
          .sh(`timeout 2 bash -c ': > /dev/tcp/${address}/${port}' && echo open || echo shut`);
      expect([await probe(6443), await probe(2379)]).toEqual(["open", "shut"]);
    });

    test("down leaves no stack", async () => {
      await cluster.keelson("down", "--yes");
      expect([await cloud.stacks(), resources.all.size]).toEqual([[], 0]);
    });
  });
}
