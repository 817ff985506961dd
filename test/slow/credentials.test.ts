/** One credential is revoked and the others work on, in both engines. A swarm's authorities are replaced here too. */
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site, start } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

/** The manual promises this, so it is no more generous. */
const promised = 30_000;

const site = new Site();
afterAll(() => site.close());

async function idOf(cluster, label) {
  return `${(await site.json("credentials", "list", cluster.name)).find((each) => each.label === label).id}`;
}

/** Revokes, and checks that the refusal comes within the promised time of the command's start. */
async function revoke(cluster, label, expectRefused) {
  const id = await idOf(cluster, label);
  const startedAt = Date.now();
  await cluster.keelson("credentials revoke", id);
  await eventually(expectRefused, promised);
  console.log(`${cluster.name} refused it after ${Date.now() - startedAt} ms`);
  expect(Date.now() - startedAt).toBeLessThan(promised);
}

describe("Swarm", () => {
  const swarm = new Swarm(site, specOf("hive", { workers: 1, engine: "swarm" }));
  const nodes = ["control-0", "workers-0"];
  let kept;
  let leaked;

  async function clientWith(label) {
    const client = new Swarm(site, swarm.spec);
    client.environment = await swarm.keelson("docker-env", "--label", label, "--cert-dir", join(site.directory, label));
    return client;
  }

  /** A `docker events` that is known to be connected. */
  async function follow(client) {
    const follower = start(client.dockerCommand("events", "--since=1", "--format={{.Type}}"));
    await once(follower.child.stdout, "data");
    return follower;
  }

  beforeAll(() => swarm.up());
  afterAll(() => site.run("down", "hive", "--yes"));

  test("a revoked certificate is refused, and what it has open is cut", async () => {
    kept = await clientWith("kept");
    leaked = await clientWith("leaked");
    const follower = await follow(leaked);
    await revoke(swarm, "leaked", () => expect(leaked.docker("node", "ls")).rejects.toThrow());
    await eventually(() => expect(follower.child.exitCode).not.toBeNull(), promised);
  });

  test("with the controller stopped it stays so, and the owner's others work, a later one too", async () => {
    const later = await clientWith("later");
    await site.run("controller", "stop");
    await expect(leaked.docker("node", "ls")).rejects.toThrow();
    for (const client of [kept, later]) expect(await client.readyNodes()).toEqual(nodes);
  });

  test("new authorities end every certificate and replace the swarm's root, and no task stops", async () => {
    await swarm.loadImage();
    await swarm.createService("web", "--mode=global");
    await swarm.expectOverlayWorks("web", nodes);
    const tasks = () => swarm.docker("service", "ps", "--quiet", "web");
    const roots = async () => new Set((await swarm.nodes()).map(({ Description }) => Description.TLSInfo.TrustRoot));
    const before = { tasks: await tasks(), roots: await roots(), starts: await swarm.starts() };
    const follower = await follow(kept);

    await swarm.keelson("rotate", "--authorities", "--yes", "--timeout", "3m");
    // This one knows the new authority, so it is the server that refuses.
    await clientWith("fresh");
    await start(["cp", join(site.directory, "fresh/ca.pem"), join(site.directory, "kept")]).ended;
    await expect(kept.docker("node", "ls")).rejects.toThrow();
    await eventually(() => expect(follower.child.exitCode).not.toBeNull(), promised);
    await swarm.connect();
    expect(await swarm.readyNodes()).toEqual(nodes);
    await eventually(
      async () => expect([...(await roots())].filter((root) => before.roots.has(root))).toEqual([]),
      promised,
    );
    expect([await tasks(), await swarm.starts()]).toEqual([before.tasks, before.starts]);
    await swarm.expectOverlayWorks("web", nodes);
  });
});

describe("Kubernetes", () => {
  const cluster = new Cluster(site, specOf("crew", { workers: 0 }));
  const kubeconfig = async (label, ...flags) =>
    `--kubeconfig=${site.write(`${label}.kubeconfig`, await cluster.keelson("kubeconfig", "--label", label, ...flags))}`;
  const whoAmI = async (flag) =>
    JSON.parse(await cluster.kubectl(flag, "auth", "whoami", "--output=json")).status.userInfo;
  const expectRefused = (flag) => expect(cluster.kubectl(flag, "get", "nodes")).rejects.toThrow("logged in");
  let kept;
  let leaked;
  let watch;

  beforeAll(() => cluster.up());
  afterAll(() => watch?.child.kill());

  test("a kubeconfig works at once, as its user, and says which it is", async () => {
    kept = await kubeconfig("kept");
    expect(await whoAmI(kept)).toMatchObject({
      username: "keelson:user:admin",
      extra: { "authentication.kubernetes.io/credential-id": [`Keelson=${await idOf(cluster, "kept")}`] },
    });
  });

  test("one of the owner's is revoked", async () => {
    leaked = await kubeconfig("leaked");
    watch = cluster.startKubectl(leaked, "get", "nodes", "--watch");
    await once(watch.child.stdout, "data");
    await revoke(cluster, "leaked", () => expectRefused(leaked));
  });

  test("with the controller stopped it stays so, the others work, and one that expires ends", async () => {
    const later = await kubeconfig("later");
    const brief = await kubeconfig("brief", "--lifetime", "10s");
    await whoAmI(brief);
    await site.run("controller", "stop");
    await eventually(() => expectRefused(brief), 10_000 + promised);
    await expectRefused(leaked);
    for (const flag of [kept, later]) expect(await cluster.kubectl(flag, "get", "nodes")).toContain("control-0");
  });

  test("`rotate` ends the watch that it had open, and leaves the others working", async () => {
    await cluster.keelson("rotate");
    await eventually(() => expect(watch.child.exitCode).not.toBeNull(), promised);
    await expectRefused(leaked);
    expect(await cluster.kubectl(kept, "get", "nodes")).toContain("control-0");
  });
});
