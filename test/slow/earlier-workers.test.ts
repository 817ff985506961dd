/** A control plane is taken over while one of its workers still runs as an earlier Keelson left it. */
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { earlierProgram } from "../support/earlier-release.ts";
import { expectHardened } from "../support/hardening.ts";
import { expectPlainWatchWorks } from "../support/plain-watch.ts";
import { fromPackages } from "../support/releases.ts";
import { ask, authorityOf } from "../support/signing-request.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site(fromPackages);
const cluster = new Cluster(site, specOf("laggard", { workers: 1 }));
let address;
let ca;
let container;

const containerOf = ({ status }) => status.containerStatuses[0].containerID;
const anonymousCheck = async () => (await ask(`https://${address}:6443/readyz`, { ca })).status;

beforeAll(async () => {
  const currentProgram = site.program;
  site.program = [earlierProgram];
  await cluster.up();
  await cluster.loadImage();
  container = containerOf(await cluster.runPod("web", "workers-0"));
  [{ address }] = (await cluster.status()).machines;
  ca = await authorityOf(cluster);
  await cluster.on("workers-0", "systemctl", "stop", "keelson-agent");
  await site.run("controller", "stop");
  site.program = currentProgram;
});

afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const command of [["why"], ["events", "--lines=60"]])
    console.error((await site.try(...command, cluster.name)).stdout);
});

afterAll(() => site.close());

test("the API server takes its new settings, and still answers that worker's check", async () => {
  const unit = () => cluster.on("control-0", "cat", "/etc/systemd/system/kube-apiserver.service");
  await eventually(async () => expect(await unit()).toContain("EventRateLimit"), 240_000);
  await eventually(async () => expect(await anonymousCheck()).toBe(200));
  await eventually(async () =>
    expect(await cluster.keelson("status")).toMatch(/takes anonymous requests .* agent of workers-0/),
  );
  expect(await cluster.on("workers-0", "cat", "/etc/keelson/kubernetes/haproxy.cfg")).not.toContain("Bearer");
});

test("once its agent is back, the cluster is hardened, and its pod has never stopped", async () => {
  await cluster.on("workers-0", "systemctl", "start", "keelson-agent");
  await eventually(async () => expect(await anonymousCheck()).toBe(401), 240_000);
  // An `up` would move versions. This command changes nothing, and waits as `up` does.
  await cluster.keelson("scale", "workers", "1", "--timeout", "5m");
  expect(await cluster.keelson("status")).not.toContain("anonymous");
  expect(containerOf(await cluster.get("pod", "web"))).toBe(container);
  await expectPlainWatchWorks(cluster);
  await expectHardened(cluster, ["control-0", "workers-0"]);
});
