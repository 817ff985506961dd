/** With no `backups` in the file, the controller keeps snapshots of both engines in its home. Backups are made of those too. */
import { createHash } from "node:crypto";
import { createReadStream, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { readBackup } from "../../src/controller/backup/archive.ts";
import { decryptBackup } from "../../src/controller/backup/encryption.ts";
import { swarmBackup } from "../../src/engines/swarm/backup.ts";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster } from "../support/cluster.ts";
import { eventually, Site } from "../support/site.ts";
import { Swarm } from "../support/swarm.ts";

const site = new Site({ KEELSON_PASSPHRASE: "correct horse" });
const kubernetes = new Cluster(site, specOf("kube", { workers: 0 }));
const swarm = new Swarm(site, specOf("swarm", { engine: "swarm", workers: 0 }));
const listed = async ({ name }, kind) =>
  JSON.parse(await site.run("backups", name, "--json")).backups.filter((entry) => entry.kind === kind);
const inVolume = (script) => kubernetes.kubectl("exec", "deployment/ledger", "--", "sh", "-ec", script);
let eventsBefore;

beforeAll(async () => {
  await Promise.all([
    kubernetes.up().then(async () => {
      await kubernetes.kubectl("create", "configmap", "kept", "--from-literal=word=plainly");
      await kubernetes.loadImage();
      await kubernetes.apply(...claimedWorkload("ledger"));
      await kubernetes.kubectl("rollout", "status", "deployment/ledger", "--timeout=120s");
    }),
    swarm.up().then(() => swarm.docker("config", "create", "kept", site.write("kept", "plainly"))),
  ]);
  eventsBefore = [await kubernetes.events(), await swarm.events()];
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const name of ["kube", "swarm"])
    for (const command of [["why"], ["events", "--lines=30"]]) console.error((await site.try(...command, name)).stdout);
  console.error(await kubernetes.kubectl("get", "pods,pvc,pv,events").catch(String));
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

test("a routine snapshot of etcd is whole, and holds what was written before it", async () => {
  const { name } = (await listed(kubernetes, "home")).at(-1);
  const { file } = await site.json("backup", "kube", join(site.directory, "routine.backup"), "--snapshot", name);
  const opened = await readBackup(decryptBackup(createReadStream(file), "correct horse", file));
  const snapshot = await buffer(opened.snapshot).finally(opened.close);
  expect(createHash("sha256").update(snapshot.subarray(0, -32)).digest()).toEqual(snapshot.subarray(-32));
  expect(snapshot.includes("plainly")).toBe(true);
});

describe.concurrent("after `down`", () => {
  const restore = async (cluster, ...flags) => {
    await cluster.keelson("backup", `${cluster.name}.backup`, "--yes", ...flags);
    await cluster.keelson("down", "--yes");
    await site.run("restore", `${cluster.name}.backup`, "--timeout", "2m");
    await cluster.connect();
  };
  beforeAll(() => site.run("controller", "start"));

  test("a swarm's routine snapshot brings back what was deleted, and a schedule then fills a folder", async () => {
    await swarm.docker("config", "rm", "kept");
    await restore(swarm, "--snapshot", (await listed(swarm, "home")).at(-1).name);
    expect(await swarm.docker("config", "ls", "--format={{.Name}}")).toBe("kept");
    swarm.spec.backups = { to: join(site.directory, "folder"), passphrase: { env: "KEELSON_PASSPHRASE" } };
    await swarm.up();
    await eventually(
      async () => expect((await swarm.status()).backups).toMatchObject({ last: {}, warnings: [] }),
      60_000,
    );
    await eventually(async () => expect(await listed(swarm, "scheduled")).toMatchObject([{ note: "" }]), 30_000);
  });

  test("a backup with --volumes brings back a claim's files", async () => {
    await inVolume("echo precious > /data/file; busybox chown 1234:5678 /data/file; busybox chmod 640 /data/file");
    await restore(kubernetes, "--volumes");
    const seen = () => inVolume("busybox stat -c '%u:%g %a' /data/file; cat /data/file");
    await eventually(async () => expect(await seen()).toBe("1234:5678 640\nprecious"), 60_000);
    expect((await kubernetes.events()).join("\n")).not.toMatch(/Lost|lost its data/);
  });
});
