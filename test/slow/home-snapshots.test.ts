/** With no `backups` in the file, the controller keeps snapshots of both engines in its home. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { swarmBackup } from "../../src/engines/swarm/backup.ts";
import { specOf } from "../support/any-cluster.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const kubernetes = new Cluster(site, specOf("kube", { workers: 0 }));
const swarm = new Swarm(site, specOf("swarm", { engine: "swarm", workers: 0 }));
const listed = async ({ name }, kind) =>
  JSON.parse(await site.run("backups", name, "--json")).backups.filter((entry) => entry.kind === kind);
let eventsBefore;

beforeAll(async () => {
  await Promise.all([
    kubernetes.up().then(() => kubernetes.kubectl("create", "configmap", "kept", "--from-literal=word=plainly")),
    swarm.up().then(() => swarm.docker("config", "create", "kept", site.write("kept", "plainly"))),
  ]);
  eventsBefore = [await kubernetes.events(), await swarm.events()];
});
afterAll(() => site.close());

test("each cluster gets a snapshot unasked, with no event and nothing left on its machine", async () => {
  for (const cluster of [swarm, kubernetes])
    await eventually(async () => expect(await listed(cluster, "home")).not.toEqual([]), 100_000);
  expect([await kubernetes.events(), await swarm.events()]).toEqual(eventsBefore);
  expect(await kubernetes.on("control-0", "find", "/var/lib/etcd", "-name", "*backup*")).toBe("");
  const folder = join(site.home, "clusters", (await kubernetes.status()).uuid, "snapshots");
  for (const file of readdirSync(folder))
    expect(readFileSync(join(folder, file), "latin1")).not.toMatch(/plainly|PRIVATE KEY/);
});

test("a second routine snapshot of a settled swarm writes nothing to it", async () => {
  const [before] = await swarm.nodes();
  await swarm.on("control-0", "sh", "-c", '"$@" > /dev/null', "sh", ...swarmBackup.routineCommand);
  expect((await swarm.nodes())[0].Version).toEqual(before.Version);
});

test("`backups` also lists a snapshot that was asked for, and those on the machines", async () => {
  const { name } = await site.json("backup", "kube", "--in-home");
  await kubernetes.keelson("backup", "kube.backup");
  const [onMachine] = await listed(kubernetes, "machine");
  expect(onMachine.name).toMatch(/^control-0:\/var\/lib\/etcd\/snapshots\/\d+-backup\.db$/);
  expect(await kubernetes.keelson("backups")).toMatch(new RegExp(`${name} +home +\\d+ s ago +[\\d.]+ .B +manual`));
  await kubernetes.keelson("backup", "kube.backup", "--yes", "--snapshot", onMachine.name);
});
