import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { sql } from "kysely";
import { afterEach, beforeEach, expect, test } from "vitest";
import { FakeClock } from "../testing/fake-clock.ts";
import { openSqlite, sqliteDatabase } from "./database.ts";
import { Keyring, loadKeyring } from "./keyring.ts";
import { migrate } from "./migrations.ts";
import { Store } from "./store.ts";

const keyring = new Keyring(Buffer.alloc(32, 1));
const bag = (value) => ({ relation: "0", owner: "a", data: { value } });
let directory;
let database;
let store;

async function open(key = keyring) {
  await store?.close();
  database = openSqlite(join(directory, "store.db"));
  store = await Store.open(database, key, new FakeClock());
}

const put = (value, id = "b") => store.transact("c", "tester", (draft) => draft.put("bag", id, bag(value)));

beforeEach(async () => {
  [directory, store] = [mkdtempSync(join(tmpdir(), "keelson-store-")), undefined];
  await open();
  await store.transact("c", "tester", (draft) => draft.put("cluster", "", { name: "demo" }));
});

afterEach(async () => {
  await store.close();
  rmSync(directory, { recursive: true });
});

test("what is committed is there after a restart, and secrets are not in the plain text", async () => {
  await put("a-secret-token");
  await store.setting("key", () => "a-secret-key");
  for (const name of readdirSync(directory))
    expect(readFileSync(join(directory, name), "latin1")).not.toContain("a-secret");
  await open();
  expect(store.cluster("c").get("bag", "b")).toEqual(bag("a-secret-token"));
  expect(await store.setting("key", () => "another")).toBe("a-secret-key");
});

test("the feed has who changed what, in commit order, and no values", async () => {
  const heard = [];
  store.subscribe(({ revision, writes }) => heard.push([revision, writes[0].id]));
  await Promise.all([put("1", "x"), put("2", "y")]);
  expect(heard).toEqual([
    [2, "x"],
    [3, "y"],
  ]);
  const rows = await database.selectFrom("changes").selectAll().where("revision", "=", 3).execute();
  expect(rows).toEqual([{ revision: 3, cluster: "c", kind: "bag", id: "y", actor: "tester", at: expect.any(Number) }]);
});

test("writing what is there already is no write, and a transaction that throws leaves nothing", async () => {
  await put("1");
  await put("1");
  const failing = store.transact("c", "tester", (draft) => {
    draft.put("bag", "b", bag("2"));
    throw new Error("no");
  });
  await expect(failing).rejects.toThrow("no");
  expect([store.revision, store.cluster("c").get("bag", "b")]).toEqual([2, bag("1")]);
});

test("a full disk is a clear error, changes nothing, and passes", async () => {
  await put("small");
  await sql`pragma max_page_count = 20`.execute(database);
  await expect(put("x".repeat(500_000))).rejects.toMatchObject({
    message: expect.stringContaining("disk is full"),
    hint: expect.stringContaining("Free some space"),
  });
  expect(store.cluster("c").get("bag", "b")).toEqual(bag("small"));
  await put("later");
  await open();
  expect([store.revision, store.cluster("c").get("bag", "b")]).toEqual([3, bag("later")]);
});

test("events are bounded, and go with their cluster", async () => {
  const memory = await Store.open(sqliteDatabase(new Sqlite(":memory:")), keyring, new FakeClock());
  for (let count = 0; count < 500; count++) {
    await memory.transact("c", "tester", (draft) => {
      draft.put("cluster", "", { name: "demo" });
      for (let event = 0; event < 21; event++) draft.record("demo", `${count}`);
    });
  }
  const events = await memory.events("c", 20_000);
  expect([events.length, events.at(-1).message]).toEqual([10_000, "499"]);
  await memory.transact("c", "tester", (draft) => draft.deleteEverything());
  expect([await memory.events("c", 10), memory.clusters()]).toEqual([[], []]);
});

test("another key does not open the store, and a lost key is never replaced", async () => {
  await put("1");
  await expect(open(new Keyring(Buffer.alloc(32, 2)))).rejects.toThrow("does not open");
  await database.destroy();
  await expect(loadKeyring(join(directory, "store.key"), join(directory, "store.db"))).rejects.toThrow("is missing");
  expect(() => keyring.open(keyring.seal("text", "here"), "there")).toThrow();
});

test("a migration happens whole or not at all, and a newer format is refused", async () => {
  const fresh = sqliteDatabase(new Sqlite(":memory:"));
  const create = (name) => (each) => each.schema.createTable(name).addColumn("a", "text").execute();
  const broken = async (each) => {
    await create("second")(each);
    throw new Error("interrupted");
  };
  await expect(migrate(fresh, [create("first"), broken])).rejects.toThrow("interrupted");
  await migrate(fresh, [create("first"), create("second")]);
  await expect(migrate(fresh, [create("first")])).rejects.toThrow("the store has format 2");
});
