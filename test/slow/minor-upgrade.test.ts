/** A cluster goes from the release before the newest to the newest, while its Service is polled. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { releases } from "../../src/releases/releases.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster, serverPodSpec } from "../support/cluster.ts";
import { startPolledService } from "../support/polled-service.ts";
import { newestRelease, previousRelease } from "../support/releases.ts";
import { Site } from "../support/site.ts";

const from = previousRelease.upstream.kubernetes;
const to = newestRelease.upstream.kubernetes;
const site = new Site();
const shop = new Cluster(site, specOf("shop", { version: previousRelease.minor }));
let web;

beforeAll(async () => {
  await shop.up();
  web = await startPolledService(shop);
});

afterAll(async () => {
  await web?.stop();
  await site.close();
});

test("leaving the version out does not upgrade, and a downgrade is refused", async () => {
  shop.spec.version = undefined;
  expect((await site.json("plan", shop.file)).changes).toEqual([]);
  shop.spec.version = releases.at(-3).minor;
  expect(await site.try("up", shop.file)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`cannot be downgraded from ${from}`),
  });
});

test("an upgrade's plan lists the pods that its drains would destroy, and needs confirming", async () => {
  const labels = { app: "cache" };
  const template = { metadata: { labels }, spec: serverPodSpec({ volumes: [{ name: "scratch", emptyDir: {} }] }) };
  const spec = { replicas: 1, selector: { matchLabels: labels }, template };
  await shop.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "cache" }, spec });
  await shop.runPod("loner", (await shop.readyNodes()).at(-1));
  await shop.kubectl("rollout", "status", "deployment/cache", "--timeout=180s");

  shop.spec.version = newestRelease.minor;
  const { changes } = await site.json("plan", shop.file);
  expect(changes.filter(({ kind }) => kind === "pod")).toMatchObject([
    { name: expect.stringMatching(/^default\/cache-/), confirm: expect.stringContaining("scratch data") },
    { name: "default/loner", confirm: expect.stringContaining("nothing will make it again") },
  ]);
  expect(await site.try("up", shop.file)).toMatchObject({ code: 2, stderr: expect.stringContaining("default/loner") });
  expect((await shop.status()).version).toBe(from);
  expect((await shop.get("pod", "loner")).status.phase).toBe("Running");
});

test("an upgrade takes a snapshot, and then rolls through every node", async () => {
  shop.spec.version = newestRelease.minor;
  await shop.up("--yes");
  const { items } = await shop.get("nodes");
  expect(items.map(({ status, spec }) => [status.nodeInfo.kubeletVersion, spec.unschedulable])).toEqual(
    Array(3).fill([`v${to}`, undefined]),
  );
  expect(JSON.parse(await shop.kubectl("get", "--raw=/version")).gitVersion).toBe(`v${to}`);
  const snapshots = await shop.on("control-0", "ls", "/var/lib/etcd/snapshots");
  expect(snapshots).toMatch(new RegExp(`before-${to.replaceAll(".", "\\.")}\\.db$`, "m"));
  await web.expectStillAnswering();
});
