/** Access in the clusters' own APIs follows the controller's users, and secrets stay from those who may only read. */
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { x509Pki } from "../../src/pki/certificates.ts";
import { generateKey } from "../../src/pki/keys.ts";
import { loadKeyring } from "../../src/store/keyring.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serviceOf } from "../support/cluster.ts";
import { eventually, repository, Site, start, succeed } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

/** The manual promises this, so it is no more generous. */
const promised = 30_000;

const site = new Site();
const laptop = new Site();
const cluster = new Cluster(
  site,
  specOf("crew", { workers: 0, applications: { motd: { charm: "./motd", to: "control" } } }),
);
const swarm = new Swarm(site, specOf("hive", { workers: 0, engine: "swarm" }));

async function addUser(name) {
  const { password, url, fingerprint } = await site.json("user", "add", name);
  await laptop.try("logout");
  const login = laptop.start(["login", url, "--user", name, "--fingerprint", fingerprint], { input: password });
  expect(await login.ended).toMatchObject({ code: 0 });
}

beforeAll(() => cpSync(join(repository, "examples/charms"), site.directory, { recursive: true }));
afterAll(async () => {
  await laptop.try("logout");
  await Promise.all([laptop.close(), site.close()]);
});

describe("Kubernetes", () => {
  const groupBinding = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRoleBinding",
    metadata: { name: "keelson:admins" },
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
    subjects: [{ apiGroup: "rbac.authorization.k8s.io", kind: "Group", name: "keelson:admins" }],
  };
  const kubeconfigs = {};

  const takeKubeconfig = async (file) => laptop.write(file, await laptop.run("kubeconfig", "crew"));

  /** A kubeconfig as earlier releases made them, whose certificate has the admins' group in it. */
  async function kubeconfigWithGroup(user) {
    const { uuid } = await cluster.status();
    const config = parse(await cluster.keelson("kubeconfig"));
    await site.run("controller", "stop");
    const database = new DatabaseSync(join(site.home, "store.db"));
    const { body } = database.prepare("select body from entities where kind = 'authority' and id = 'kubernetes'").get();
    database.close();
    const keyring = await loadKeyring(join(site.home, "store.key"), true);
    const authority = JSON.parse(keyring.open(body, `${uuid}/authority/kubernetes`));
    await site.run("controller", "start");
    const key = generateKey();
    const subject = {
      commonName: `keelson:user:${user}`,
      organization: "keelson:admins",
      usages: ["client"],
      names: [],
    };
    const certificate = await x509Pki.sign(authority, key.publicKey, subject, Date.now(), Date.now() + 3_600_000);
    config.users[0].user = { "client-certificate-data": btoa(certificate), "client-key-data": btoa(key.privateKey) };
    return laptop.write(`${user}-with-group`, config);
  }

  /** The level that Kubernetes itself gives this kubeconfig. */
  async function levelOf(kubeconfig) {
    const succeeds = (...args) =>
      cluster.kubectl(`--kubeconfig=${kubeconfig}`, ...args).then(
        () => true,
        (error) => (/forbidden/i.test(error.message) ? false : Promise.reject(error)),
      );
    if (await succeeds("get", "secrets", "--namespace=kube-system")) return "admin";
    if (await succeeds("create", "configmap", "mine", "--namespace=keelson-writers", "--dry-run=server"))
      return "write";
    return (await succeeds("get", "nodes")) ? "read" : "none";
  }

  const expectLevel = (level, ...files) =>
    eventually(async () => {
      for (const file of files) expect(await levelOf(file), file).toBe(level);
    }, promised);

  beforeAll(async () => {
    await cluster.up();
    await addUser("ann");
  });
  afterAll(() => site.run("down", "crew", "--yes"));

  test("a binding to a certificate's group gives way to users, and the owner is never refused meanwhile", async () => {
    kubeconfigs.ann = await kubeconfigWithGroup("ann");
    const owner = await kubeconfigWithGroup("admin");
    await site.run("controller", "stop");
    const binding = site.write("binding.yaml", groupBinding);
    await cluster.kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=keelson", "-f", binding);
    await expectLevel("admin", kubeconfigs.ann);

    await site.run("controller", "start");
    const ownersLevels = new Set();
    await eventually(async () => {
      const level = await levelOf(kubeconfigs.ann);
      ownersLevels.add(await levelOf(owner));
      expect(level).toBe("none");
    }, 90_000);
    expect([...ownersLevels]).toEqual(["admin"]);
  });

  test("a level holds as soon as it is given or lowered, whatever the kubeconfig was made with", async () => {
    expect((await site.try("user", "grant", "ann", "crew", "admin")).stderr).toBe("");
    kubeconfigs.fresh = await takeKubeconfig("fresh");
    expect(await levelOf(kubeconfigs.fresh)).toBe("admin");
    await site.run("user", "grant", "ann", "crew", "write");
    await expectLevel("write", kubeconfigs.fresh, kubeconfigs.ann);
  });

  test("a writer cannot take others' traffic with a Service's external addresses", async () => {
    const service = serviceOf("thief");
    const create = (spec) =>
      cluster.kubectl(
        `--kubeconfig=${kubeconfigs.fresh}`,
        "create",
        "--namespace=keelson-writers",
        "--dry-run=server",
        `--filename=${laptop.write("service.yaml", { ...service, spec: { ...service.spec, ...spec } })}`,
      );
    expect(await create({})).toContain("created");
    await expect(create({ externalIPs: ["192.0.2.7"] })).rejects.toThrow("external IPs is denied");
  });

  test("a reader sees that an option is set, and no value that it has or had, and neither does the database", async () => {
    await site.run("user", "grant", "ann", "crew", "read");
    await expectLevel("read", kubeconfigs.fresh, kubeconfigs.ann);
    for (const value of ["first-hunter2", "second-hunter2"]) await cluster.keelson("config", "motd", `text=${value}`);
    expect(await cluster.on("control-0", "cat", "/etc/motd")).toContain("second-hunter2");

    const { file } = await laptop.json("report", "crew");
    const seen = {
      export: await laptop.run("export", "crew"),
      config: await laptop.run("config", "crew", "motd"),
      events: await laptop.run("events", "crew"),
      status: await laptop.run("status", "crew", "--format", "json"),
      report: await succeed(["tar", "--extract", "--to-stdout", "--file", join(laptop.directory, file)]),
    };
    for (const [command, text] of Object.entries(seen)) expect(text, command).not.toContain("hunter2");
    expect(parse(seen.export).applications.motd.options).toEqual({ text: "[redacted]" });
    expect(seen.events).toContain("change setting applications.motd.options.text");
    expect(await cluster.keelson("config", "motd", "text")).toContain("second-hunter2");
    for (const name of readdirSync(site.home).filter((each) => each.startsWith("store.db")))
      expect(readFileSync(join(site.home, name)).includes("hunter2"), name).toBe(false);
  });

  test("revoked access ends, and stays so with the controller away", async () => {
    await site.run("user", "revoke", "ann", "crew");
    await expectLevel("none", kubeconfigs.fresh, kubeconfigs.ann);
    await site.run("controller", "stop");
    expect(await levelOf(kubeconfigs.fresh)).toBe("none");
    expect(await cluster.readyNodes()).toEqual(["control-0"]);
    await site.run("controller", "start");
  });

  test("a removed user's access ends, and a new user of that name does not revive their certificates", async () => {
    await site.run("user", "grant", "ann", "crew", "admin");
    await expectLevel("admin", kubeconfigs.fresh);
    await site.run("user", "remove", "ann", "--yes");
    await expectLevel("none", kubeconfigs.fresh, kubeconfigs.ann);
    await addUser("ann");
    await site.run("user", "grant", "ann", "crew", "admin");
    await expectLevel("admin", await takeKubeconfig("namesake"));
    expect([await levelOf(kubeconfigs.fresh), await levelOf(kubeconfigs.ann)]).toEqual(["none", "none"]);
  });
});

describe("Swarm", () => {
  const bob = new Swarm(laptop, swarm.spec);
  const expectRefused = () => eventually(() => expect(bob.docker("node", "ls")).rejects.toThrow(), promised);

  /** A `docker events` that is known to be connected. */
  async function follow(client) {
    const follower = start(client.dockerCommand("events", "--since=1", "--format={{.Type}}"));
    await once(follower.child.stdout, "data");
    return follower;
  }

  beforeAll(async () => {
    await swarm.up();
    await addUser("bob");
  });

  test("an admin who is added gets in, and nobody's open connection is cut for it", async () => {
    const follower = await follow(swarm);
    await site.run("user", "grant", "bob", "hive", "admin");
    await bob.connect();
    await eventually(async () => expect(await bob.readyNodes()).toEqual(["control-0"]), promised);
    await swarm.docker("volume", "create", "afterwards");
    await eventually(() => expect(follower.output.stdout).toContain("volume"), promised);
    follower.child.kill();
  });

  test("one who is lowered is refused, and what they have open is cut", async () => {
    const follower = await follow(bob);
    await site.run("user", "grant", "bob", "hive", "write");
    await expectRefused();
    await eventually(() => expect(follower.child.exitCode).not.toBeNull(), promised);
    expect(await swarm.readyNodes()).toEqual(["control-0"]);
  });

  test("the list holds with the controller away, and has no place for a removed user's certificate", async () => {
    await site.run("user", "grant", "bob", "hive", "admin");
    await eventually(() => bob.docker("node", "ls"), promised);
    await site.run("user", "remove", "bob", "--yes");
    await expectRefused();
    await site.run("user", "add", "bob", "--superuser");
    await site.run("controller", "stop");
    await expect(bob.docker("node", "ls")).rejects.toThrow();
    expect(await swarm.readyNodes()).toEqual(["control-0"]);
  });
});
