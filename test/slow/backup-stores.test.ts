/** Both kinds of store, the one on a real S3 server, and the controller's own backups in it. No cluster is built. */

import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { listBackups, openBackup } from "../../src/controller/backup/catalog.ts";
import { FolderStore } from "../../src/controller/backup/stores/folder.ts";
import { partBytes, S3Store } from "../../src/controller/backup/stores/s3.ts";
import { asSuperuser } from "../../src/controller/edits/request.ts";
import { serve } from "../api/served.ts";
import { Postgres } from "../support/postgres.ts";
import { S3Server } from "../support/s3-server.ts";
import { eventually, Site } from "../support/site.ts";

const server = new S3Server();
beforeAll(() => server.start());
afterAll(() => server.close());

const from = (...pieces) => Readable.from(pieces.map((piece) => Buffer.from(piece)));
const namesIn = async (store, prefix = "") => (await store.list(prefix)).map(({ name }) => name).sort();
const uploads = async () => (await server.client.call({ method: "GET", query: { uploads: "" } })).xml;

async function digestOf(content) {
  const hash = createHash("sha256");
  for await (const chunk of content) hash.update(chunk);
  return hash.digest("hex");
}

describe.each([
  ["a folder", () => new FolderStore(join(server.directory, "folder/deep"))],
  ["S3", () => server.storeAt("a=b/c")],
])("%s", (_, open) => {
  test("lists, reads and removes what was written", async () => {
    const store = open();
    expect(await store.list("")).toEqual([]);
    for (const name of ["one-a", "one-b", "two"]) await store.write(name, from("in ", name));
    expect(await store.list("one-a")).toEqual([{ name: "one-a", bytes: 8 }]);
    expect(await text(store.read("one-b"))).toBe("in one-b");
    for (const name of ["one-b", "never"]) await store.remove(name);
    expect(await namesIn(store)).toEqual(["one-a", "two"]);
    await expect(text(store.read("one-b"))).rejects.toThrow("one-b");
  });

  test("takes a backup of several parts", async () => {
    const pieces = [randomBytes(partBytes - 1), randomBytes(partBytes), randomBytes(5)];
    await open().write("large", from(...pieces));
    expect(await digestOf(open().read("large"))).toBe(await digestOf(pieces));
  });

  test("keeps nothing of one whose content fails", async () => {
    const content = async function* () {
      yield Buffer.alloc(partBytes + 1);
      throw new Error("the machine went away");
    };
    await expect(open().write("broken", content())).rejects.toThrow("the machine went away");
    expect(await namesIn(open())).toEqual(["large", "one-a", "two"]);
    expect(await uploads()).not.toContain("broken");
  });
});

describe("S3", () => {
  test("an upload that a killed controller left is aborted, and no other", async () => {
    for (const key of ["cut/off", "cut/off-other"])
      await server.client.call({ method: "POST", key, query: { uploads: "" } });
    await server.storeAt("cut").discardPartial("off");
    expect([...(await uploads()).matchAll(/<Key>(.*?)</g)].map(([, key]) => key)).toEqual(["cut/off-other"]);
  });

  test("a listing goes on past its first page, and leaves out what is further down", async () => {
    const store = server.storeAt("many");
    const names = Array.from({ length: 1005 }, (_, number) => `n${number}`);
    for (let start = 0; start < names.length; start += 15)
      await Promise.all(names.slice(start, start + 15).map((name) => store.write(name, from())));
    await store.write("nested/n", from("x"));
    expect(await namesIn(store, "n")).toEqual(names.sort());
  });

  test("what was written outlasts a killed server", async () => {
    await server.storeAt("lasting").write("a", from(Buffer.alloc(1 << 20, "a")));
    await server.stop();
    await server.start();
    await eventually(async () => expect(await text(server.storeAt("lasting").read("a"))).toHaveLength(1 << 20), 60_000);
  });

  test("each mistake in the settings is named", async () => {
    const failure = (store) => store.list("").catch(({ message, hint }) => `${message}. ${hint}`);
    expect(await failure(server.storeAt("", { secretAccessKey: "wrong" }))).toMatch(
      /SignatureDoesNotMatch.*Check the access key/,
    );
    expect(await failure(server.storeAt("", { ca: undefined }))).toMatch(/certificate.*a CA of your own/);
    expect(await failure(server.storeAt("", { endpoint: "http://127.0.0.1:18444" }))).toMatch(
      /cannot list s3:\/\/ops at 127.0.0.1:18444: connect ECONNREFUSED/,
    );
    expect(await failure(new S3Store({ bucket: "none", path: "" }, server.settings))).toContain("Make the bucket");
  });
});

test("a controller's worker takes a cluster's backup to the bucket, and opens it again by name", async () => {
  const { controller, close } = await serve("1.0.0");
  onTestFinished(close);
  const { deps, clusters, statuses } = controller;
  deps.clusterFiles.directoryOf = () => join(server.directory, "cluster");
  deps.providers.local.spawn = async () => spawn("printf", ["etcd"]);
  const backups = { to: "s3://ops/worker", passphrase: "correct horse", s3: server.settings };
  const spec = { name: "demo", nodeGroups: { control: { role: "control-plane" } }, backups };
  await clusters.apply(spec, { actor: "test", levelOn: asSuperuser, confirmed: true });
  const state = clusters.find("demo");
  await eventually(() => expect(state.get("machine", "control-0").node).toBeDefined());
  await deps.store.transact(state.cluster.uuid, "test", (draft) => draft.update("cluster", "", { readyVersion: "1" }));
  await eventually(() => expect(statuses.look(state).backups.warnings).not.toEqual([]), 60_000);
  // No agent runs, so the member is not active.
  expect(statuses.look(state).warnings).toContainEqual(
    expect.stringMatching(/^the last backup is not complete.*not active/),
  );
  const [{ name }] = (await listBackups(controller, state)).backups;
  const opened = await openBackup(controller, state, name);
  expect(await text(opened.snapshot).finally(opened.close)).toBe("etcd");

  // A restore in place reads the whole backup before it looks for the cluster that this names.
  const elsewhere = new Site({ KEELSON_PASSPHRASE: backups.passphrase, ...server.env });
  onTestFinished(() => elsewhere.close());
  expect((await elsewhere.try("restore", backups.to, "--in-place")).stderr).toContain('cluster "demo" not found');
});

describe("the controller's own state", () => {
  const site = new Site({ KEELSON_PASSPHRASE: "correct horse", ...server.env });
  const users = async () => (await site.json("user", "list")).map(({ name }) => name);
  afterAll(() => site.close());

  test("goes to the bucket on its schedule, and comes back from there into a home that is gone", async () => {
    const { endpoint, region } = server.settings;
    const s3 = { endpoint, region, ca: { file: server.caFile } };
    const backups = { to: "s3://ops/own", schedule: "@daily", passphrase: { env: "KEELSON_PASSPHRASE" }, s3 };
    await site.run("controller", "start");
    await site.run("user", "add", "ann");
    const before = await site.json("controller", "status");
    await site.run("controller", "backups", "--set", site.write("backups.yaml", { backups }));
    await eventually(
      async () => expect(await site.run("controller", "status")).toMatch(/last good backup is \d+ s old/),
      60_000,
    );
    expect((await site.json("controller", "backups")).backups).toHaveLength(1);
    await site.run("controller", "stop");
    rmSync(site.home, { recursive: true });

    expect((await site.try("restore", "s3://ops/own")).stderr).toContain("holds no scheduled backup of a cluster");
    const [{ name }] = (await site.json("backups", "s3://ops/own")).backups;
    expect((await site.try("restore", name)).stderr).toContain("keelson controller restore");
    expect((await site.try("controller", "restore", "s3://ops/own")).stderr).toContain("needs confirming");
    await site.run("controller", "restore", "s3://ops/own", "--yes");
    expect(await users()).toContain("ann");
    expect(await site.json("controller", "status")).toMatchObject({ uuid: before.uuid, url: before.url });
  });

  test("goes to a file, and replaces a store only with the controller stopped, keeping the old one", async () => {
    await site.run("controller", "backups", "--off");
    await site.run("controller", "backup", "own.backup");
    await site.run("user", "add", "bob");
    expect((await site.try("controller", "restore", "own.backup", "--yes")).stderr).toContain("controller stop");
    await site.run("controller", "stop");
    const { kept } = await site.json("controller", "restore", "own.backup", "--yes");
    expect(readdirSync(kept)).toEqual(expect.arrayContaining(["store.db", "store.key"]));
    expect(await users()).not.toContain("bob");
  });

  test("goes from PostgreSQL into a new home, and from there into an empty database", async () => {
    const postgres = new Postgres();
    const fresh = new Site(site.env);
    onTestFinished(async () => {
      for (const each of [site, fresh]) await each.run("controller", "stop");
      await postgres.close();
      for (const each of [site, fresh]) rmSync(each.home, { recursive: true, force: true });
      await fresh.close();
    });
    await postgres.open();
    await site.run("controller", "move", "--database", await postgres.create());
    await site.run("user", "add", "cyd");
    await site.run("controller", "backup", join(fresh.directory, "own.backup"));
    await site.run("controller", "stop");
    expect((await site.try("controller", "restore", "own.backup", "--yes")).stderr).toContain("is in PostgreSQL");
    await fresh.run("controller", "restore", "own.backup", "--yes");
    await fresh.run("controller", "move", "--database", await postgres.create());
    expect((await fresh.json("user", "list")).map(({ name }) => name)).toEqual(expect.arrayContaining(["ann", "cyd"]));
  });
});
