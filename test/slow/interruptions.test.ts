/** `kill -9` of the controller in the middle of each operation. */
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { hostTraces } from "../support/host-traces.ts";
import { newestRelease, previousRelease } from "../support/releases.ts";
import { eventually, Site } from "../support/site.ts";

const site = new Site();
const crash = new Cluster(site, specOf("crash", { workers: 1, version: previousRelease.minor }));
let before;

/** Kills the controller as soon as there is such an event. The next command starts it again. */
async function killAfter(pattern) {
  await eventually(async () => expect((await crash.events()).join("\n")).toMatch(pattern));
  await site.killController();
}

async function expectMachines(names) {
  const { uuid, machines } = await crash.status();
  expect(machines.map(({ name }) => name)).toEqual(names);
  expect(readdirSync(join(site.home, "clusters", uuid, "local/machines"))).toEqual(names);
  expect(await crash.readyNodes()).toEqual(names);
}

beforeAll(async () => {
  before = await hostTraces(site);
});
afterAll(() => site.close());

test.each([0, 60, 150, 300])("down leaves nothing of an up that was killed after %i ms", async (delay) => {
  await site.run("controller", "start");
  const { stdout } = await site.try("up", crash.file, "--no-wait");
  // The delay only chooses where the kill lands. Any moment must do.
  await new Promise((resolve) => setTimeout(resolve, delay));
  await site.killController();
  expect(stdout).toContain("crash is converging");
  const [uuid] = (await site.json("list")).map((cluster) => cluster.uuid);
  await crash.keelson("down", "--yes");
  expect(await hostTraces(site, [uuid])).toEqual(before);
});

test("up", async () => {
  await site.run("up", crash.file, "--no-wait");
  await site.killController();
  await killAfter(/starting etcd/);
  await killAfter(/starting kubelet/);
  await crash.up();
  await expectMachines(["control-0", "workers-0"]);
});

test("scale, with the command still waiting", async () => {
  const scaling = site.start(["scale", "crash", "workers", "2"]);
  await killAfter(/workers-1: created/);
  expect((await scaling.ended).code).toBe(0);
  await expectMachines(["control-0", "workers-0", "workers-1"]);
  await crash.keelson("scale", "workers", "1", "--yes", "--no-wait");
  await site.killController();
  await crash.up();
  await expectMachines(["control-0", "workers-0"]);
});

test("an upgrade", async () => {
  crash.spec.version = newestRelease.minor;
  await site.run("up", crash.file, "--no-wait");
  await killAfter(/restarting kube-apiserver/);
  await killAfter(/the drain of/);
  await crash.up();
  const { items } = await crash.get("nodes");
  expect(items.map(({ status, spec }) => [status.nodeInfo.kubeletVersion, spec.unschedulable])).toEqual(
    Array(2).fill([`v${newestRelease.upstream.kubernetes}`, undefined]),
  );
});

test("down", async () => {
  const { uuid } = await crash.status();
  await crash.keelson("down", "--yes", "--no-wait");
  await site.killController();
  await eventually(async () => expect(await site.json("list")).toEqual([]));
  await site.run("controller", "stop");
  expect(await hostTraces(site, [uuid])).toEqual(before);
});
