/** Backups on a schedule of one minute to a real S3 server, and the way back from the bucket alone. */
import { once } from "node:events";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { specOf } from "../support/any-cluster.ts";
import { claimedWorkload } from "../support/claimed-workload.ts";
import { Cluster } from "../support/cluster.ts";
import { S3Server } from "../support/s3-server.ts";
import { eventually, Site } from "../support/site.ts";

const server = new S3Server();
const site = new Site({ BACKUP_PASSPHRASE: "correct horse", ...server.env });
const backups = {
  schedule: "* * * * *",
  keep: 3,
  to: "s3://ops/prod",
  passphrase: { env: "BACKUP_PASSPHRASE" },
  s3: { endpoint: server.settings.endpoint, region: server.settings.region, ca: { file: server.caFile } },
};
const cluster = new Cluster(site, specOf("shop", { workers: 1, backups }));
const strangers = ["notes.txt", "shop-00000000-20200101T000000Z.backup", "shop-two-00000000-20200101T000000Z.backup"];
const describeFiles =
  "cd /data; busybox find . | busybox sort | busybox xargs busybox stat -c '%N %F %u:%g %a'; cat own/file";
let filesBefore;

const inBucket = async () => (await server.storeAt("prod").list("")).map(({ name }) => name).sort();
const ownBackups = async () => (await inBucket()).filter((name) => !strangers.includes(name));
const inVolume = (script) => cluster.kubectl("exec", "deployment/ledger", "--", "sh", "-ec", script);
const madeSoFar = async () =>
  (await cluster.events()).flatMap((event) => /backed up to \S+\/(\S+)/.exec(event)?.[1] ?? []);

async function metrics() {
  const { url, ca, user, password } = site.login;
  const [response] = await once(request(`${url}/metrics`, { ca, auth: `user-${user}:${password}` }).end(), "response");
  return text(response);
}

beforeAll(async () => {
  await server.start();
  for (const name of strangers) await server.storeAt("prod").write(name, Readable.from([Buffer.from("not ours")]));
  await cluster.up();
  const outcome = await eventually(async () => {
    const { last, failure } = (await cluster.status()).backups;
    expect(last ?? failure).not.toBeNull();
    return failure;
  }, 60_000);
  expect(outcome).toBeNull();
  await cluster.loadImage();
  await cluster.apply(...claimedWorkload("ledger"));
  await cluster.kubectl("rollout", "status", "deployment/ledger", "--timeout=120s");
  await inVolume(`cd /data; mkdir own; echo precious > own/file; busybox chown -R 1234:5678 own
    busybox chmod 2750 own; busybox chmod 600 own/file; busybox ln -s /etc/hostname link; busybox ln own/file twin`);
  filesBefore = await inVolume(describeFiles);
  backups.volumes = true;
  await site.run("up", cluster.file);
});
afterEach(async ({ task }) => {
  if (task.result?.state !== "fail") return;
  for (const command of [["status"], ["why"], ["events", "--lines=40"], ["backups"]])
    console.error((await site.try(...command, "shop")).stdout);
  console.error(await cluster.kubectl("get", "pods,pvc,pv,events").catch(String));
});
afterAll(() => site.close().finally(() => server.close()));

test("exactly three good backups remain, and nothing else in the bucket is touched", async () => {
  await eventually(async () => expect((await madeSoFar()).length).toBeGreaterThanOrEqual(4), 180_000);
  await eventually(async () => expect(await ownBackups()).toEqual((await madeSoFar()).slice(-3)), 30_000);
  expect(await inBucket()).toEqual(expect.arrayContaining(strangers));
  expect(await cluster.keelson("status")).toMatch(/The last good backup is \d+ s old \(s3:\/\/ops\/prod\/shop-/);
  expect(await metrics()).toMatch(/^keelson_backup_age_seconds{cluster="shop"} \d\d?$/m);
  await eventually(async () => {
    const listed = (await site.json("backups", "shop")).backups.filter(({ kind }) => kind === "scheduled");
    expect(listed.map(({ note }) => note)).toEqual(["", "", "", expect.stringContaining("never deleted")]);
  }, 30_000);
  expect((await site.json("plan", cluster.file)).changes).toEqual([]);
});

test("with the store down, status warns with the cause, and nothing is deleted", async () => {
  await server.stop();
  const warning = /warning: the backup due at .* was missed: cannot list s3:\/\/ops at 127.0.0.1:18443: .*ECONNREFUSED/;
  await eventually(async () => expect(await cluster.keelson("status")).toMatch(warning), 90_000);
  const held = (await madeSoFar()).slice(-3);
  expect(await metrics()).toContain('keelson_backup_missed{cluster="shop"} 1');
  expect(await cluster.status()).toMatchObject({
    state: "ready",
    backups: { last: { address: `s3://ops/prod/${held[2]}` } },
  });
  await cluster.keelson("down", "--yes");
  await server.start();
  // The store may have gone just as a fourth was being checked.
  expect((await ownBackups()).slice(0, 3)).toEqual(held);
});

test("with the cluster and the home destroyed, the bucket brings it back with a volume's files", async () => {
  // A home that still had machines would leave them running.
  expect(await site.json("list")).toEqual([]);
  await site.run("controller", "stop");
  rmSync(site.home, { recursive: true });
  site.env.KEELSON_PASSPHRASE = "correct horse";
  const held = await ownBackups();
  expect((await site.try("restore", "s3://ops/prod")).stderr).toContain("more than one cluster");
  const [newest] = (await site.json("backups", "s3://ops/prod")).backups;
  expect([newest.name, existsSync(site.home)]).toEqual([`s3://ops/prod/${held.at(-1)}`, false]);

  // The volume's node comes back under another name.
  const { control, workers } = cluster.spec.nodeGroups;
  cluster.spec = { ...cluster.spec, nodeGroups: { control, hands: workers } };
  const result = await site.json("restore", newest.name, "--onto", cluster.file, "--timeout", "3m");
  expect(result).toMatchObject({ state: "ready", leftOut: [], volumes: [{ name: "default/ledger" }] });
  await cluster.connect();
  await eventually(async () => expect(await inVolume(describeFiles)).toBe(filesBefore), 60_000);
  expect(filesBefore).toMatch(/own directory 1234:5678 2750\n.*file regular file 1234:5678 600\n.*precious/s);
  expect((await cluster.events()).join("\n")).not.toMatch(/Lost|lost its data/);
  await eventually(async () => expect(await madeSoFar()).not.toEqual([]), 60_000);
  expect(await ownBackups()).toEqual(expect.arrayContaining(held));
});

test("a controller that has lost its store gets it back from a backup, and the cluster restarts nothing", async () => {
  const starts = await cluster.starts();
  await site.run("controller", "backup", "controller.backup");
  await site.run("controller", "stop");
  for (const name of ["store.db", "store.key", "controller.json"]) rmSync(join(site.home, name));
  rmSync(join(site.home, "clusters", readdirSync(join(site.home, "clusters"))[0], "blobs"), { recursive: true });
  expect((await site.try("list")).stderr).toContain("keelson controller restore");
  await site.run("controller", "restore", "controller.backup", "--yes");
  expect((await site.json("up", cluster.file, "--timeout", "2m")).changes).toEqual([]);
  expect(await cluster.starts()).toEqual(starts);
  // A backup needs the image that was loaded, so this shows that the controller has its files again.
  await cluster.keelson("backup", "shop.backup");
});
