/** What a store does on any database. `fresh` makes an empty one, and returns what opens it. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sql } from "kysely";
import { afterAll, afterEach, beforeEach, describe, expect, test } from "vitest";
import { Blobs } from "../../src/artifacts/blobs.ts";
import { BlobTable } from "../../src/store/blob-table.ts";
import { Keyring } from "../../src/store/keyring.ts";
import { migrate } from "../../src/store/migrations.ts";
import { Store } from "../../src/store/store.ts";
import { FakeClock } from "../../src/testing/fake-clock.ts";

export const keyring = new Keyring(Buffer.alloc(32, 1));
export const bag = (value) => ({ relation: "0", owner: "a", data: { value } });

/** Takes a store back to format 3, which had a table of who changed what. */
async function returnToFormat3(database) {
  await sql`create table changes (cluster text, kind text, id text, actor text, revision bigint, at bigint)`.execute(
    database,
  );
  await sql`create index changes_revision on changes (revision)`.execute(database);
  await sql`insert into changes values ('c', 'cluster', '', 'tester', 1, 0)`.execute(database);
  await sql`delete from migrations where number > 3`.execute(database);
}

/** Takes a store back to format 2, and adds what that kept in the clear. */
export async function fillAsFormat2(database) {
  await returnToFormat3(database);
  await sql`alter table events drop column source`.execute(database);
  await sql`delete from migrations where number > 2`.execute(database);
  const messages = [
    `add setting applications.app.options.password ("${"a-secret ".repeat(2000)}")`,
    'change setting applications.app.options.a.b-c ("a-secret (1)" → "a-secret\\n2")',
    'remove setting nodeGroups.control.config.api-extra-args ("token=a-secret")',
    'add setting network.proxy.http ("http://a-secret@proxy.example")',
    "change setting nodeGroups.workers.count (1 → 2)",
  ];
  const event = { cluster: "c", at: 0, actor: "user-ann", level: "info", subject: "demo" };
  const events = messages.map((message, index) => ({ ...event, id: index + 1, message }));
  await database.insertInto("events").values(events).execute();
  const body = JSON.stringify({ config: { password: "a-secret" } });
  await database.insertInto("entities").values({ cluster: "c", kind: "application", id: "app", body }).execute();
}

export function storeSuite(fresh) {
  const held = {};
  const opened = [];
  const connect = () => opened[opened.push(held.connect()) - 1];
  async function open(key = keyring, options = {}) {
    held.database = connect();
    held.store = await Store.open(held.database, key, new FakeClock(), options);
    return held.store;
  }
  const put = (value, id = "b", actor = "tester") =>
    held.store.transact("c", actor, (draft) => draft.put("bag", id, bag(value)));

  beforeEach(async () => {
    held.connect = await fresh();
    await open();
    await held.store.transact("c", "tester", (draft) => draft.put("cluster", "", { name: "demo", spec: {} }));
  });
  afterEach(() => Promise.all(opened.splice(0).map((database) => database.destroy())));

  test("what is committed is there after a restart, and secrets are not in the plain text", async () => {
    await put("a-secret-token");
    await held.store.transact("c", "tester", (draft) => draft.update("cluster", "", { spec: "a-secret-proxy" }));
    await held.store.setting("key", () => "a-secret-key");
    for (const table of ["entities", "settings", "events"])
      expect(JSON.stringify((await sql`select * from ${sql.table(table)}`.execute(held.database)).rows)).not.toContain(
        "a-secret",
      );
    const store = await open();
    expect([store.revision, store.cluster("c").get("bag", "b")]).toEqual([4, bag("a-secret-token")]);
    expect(await store.setting("key", () => "another")).toBe("a-secret-key");
  });

  test("changes that arrive together share a transaction, and each event has its own actor", async () => {
    const heard = [];
    held.store.subscribe(({ revision, writes }) => heard.push([revision, writes.map(({ id }) => id)]));
    const putAndRecord = (id, actor) =>
      held.store.transact("c", actor, (draft) => {
        draft.put("bag", id, bag("1"));
        draft.record(id, "changed");
      });
    await Promise.all([putAndRecord("x", "ann"), putAndRecord("y", "bob")]);
    await put("3", "z");
    expect(heard).toEqual([
      [2, ["x", "y"]],
      [3, ["z"]],
    ]);
    expect(await held.store.events("c", 10)).toMatchObject([
      { subject: "x", actor: "ann" },
      { subject: "y", actor: "bob" },
    ]);
  });

  test("changes that arrive together and undo each other are no write", async () => {
    await put("1");
    await Promise.all([put("2"), put("1")]);
    expect(held.store.revision).toBe(2);
  });

  test("writing what is there already is no write, and a change that throws leaves nothing and spoils no other", async () => {
    const { store } = held;
    await put("1");
    await put("1");
    const failing = store.transact("c", "tester", (draft) => {
      draft.put("bag", "b", bag("2"));
      throw new Error("no");
    });
    const later = store.transact("c", "tester", (draft) => draft.get("bag", "b"));
    await expect(failing).rejects.toThrow("no");
    expect([store.revision, await later]).toEqual([2, bag("1")]);
  });

  const record = (actor, subject, count, message = "said") =>
    held.store.transact("c", actor, (draft) => {
      for (let number = 1; number <= count; number++) draft.record(subject, `${message} ${number}`);
    });
  const addUnits = (machine, names) =>
    held.store.transact("c", "controller", (draft) => {
      for (const name of names) draft.put("unit", name, { name, machine });
    });

  test("events are bounded, may hold any text, and go with their cluster", async () => {
    const { store } = held;
    await record("controller", "demo", 10_500, "\0'😀");
    const events = await store.events("c", 20_000);
    expect([events.length, events.at(-1)]).toMatchObject([10_000, { id: 10_500, message: "\uFFFD'😀 10500" }]);
    await store.transact("c", "tester", (draft) => draft.deleteEverything());
    expect([await store.events("c", 10), (await open()).clusters()]).toEqual([[], []]);
  });

  test("the trail keeps what users did through another user's flood and the removal of its cluster", async () => {
    const store = await open();
    await store.putSetting("user/ann", {}, { ledger: "users", actor: "user-admin", subject: "ann", message: "added" });
    await store.transact("c", "user-ann", (draft) => draft.record("demo", "made"));
    await store.transact("c", "controller", (draft) => draft.record("demo", "is no user's"));
    expect((await store.trail({ after: 1, limit: 10 })).map(({ cluster }) => cluster)).toEqual(["demo"]);
    await store.transact("c", "user-ann", (draft) => draft.deleteEverything());
    await store.transact("d", "user-bob", (draft) => {
      draft.put("cluster", "", { name: "other" });
      for (let count = 0; count < 10_496; count++) draft.record("other", "busy");
    });
    await store.note({ ledger: "logins", actor: "stranger", subject: "ann", message: "failed\0" });
    const reopened = await open();
    expect(await reopened.trail({ after: 0, limit: 3 })).toMatchObject([
      { id: 1, cluster: undefined, actor: "user-admin", subject: "ann", message: "added" },
      { id: 2, cluster: "demo", actor: "user-ann", message: "made" },
      { id: 500, cluster: "other", actor: "user-bob" },
    ]);
    expect(await reopened.trail({ after: 10_499, limit: 3 })).toMatchObject([{ id: 10_500, message: "failed\uFFFD" }]);
    expect(await reopened.events("c", 10)).toEqual([]);
  });

  test("a noisy unit pushes out only its own events, even on a machine that is named like a user", async () => {
    await addUnits("user-0", ["noisy/0", "quiet/0"]);
    await record("user-ann", "noisy/0", 1, "changed");
    await record("controller", "demo", 1);
    await record("user-0", "quiet/0", 1);
    for (let commit = 0; commit < 110; commit++) await record("user-0", "noisy/0", 100);
    const events = await held.store.events("c", 20_000);
    expect(events.slice(0, 3).map(({ id }) => id)).toEqual([1, 2, 3]);
    expect(events).toHaveLength(1003);
  });

  test("neither many units nor another user push out a user's changes, which can be read apart", async () => {
    const units = Array.from({ length: 12 }, (_, number) => `noisy/${number}`);
    await addUnits("workers-0", units);
    await record("user-ann", "demo", 1, "changed");
    for (const unit of units) await record("workers-0", unit, 1000);
    expect(await held.store.events("c", 10, undefined, true)).toMatchObject([{ message: "changed 1" }]);
    await record("user-bob", "demo", 10_499);
    const events = await held.store.events("c", 30_000);
    expect([events.length, events[0].actor]).toEqual([20_001, "user-ann"]);
  });

  test("the migration to format 3 takes options' values out of events, and seals what was in the clear", async () => {
    await fillAsFormat2(held.database);
    const store = await open();
    expect((await store.events("c", 10, undefined, true)).map(({ message }) => message)).toEqual([
      "add setting applications.app.options.password",
      "change setting applications.app.options.a.b-c",
      "remove setting nodeGroups.control.config.api-extra-args",
      "add setting network.proxy.http",
      "change setting nodeGroups.workers.count (1 → 2)",
    ]);
    expect(store.cluster("c").get("application", "app")).toEqual({ config: { password: "a-secret" } });
    expect(JSON.stringify(await held.database.selectFrom("entities").selectAll().execute())).not.toContain("a-secret");
  });

  test("the migration to format 4 drops the table of changes, and nothing else", async () => {
    await put("1");
    await record("user-ann", "demo", 1);
    await returnToFormat3(held.database);
    const store = await open();
    await expect(sql`select * from changes`.execute(held.database)).rejects.toThrow(/no such table|does not exist/);
    expect(store.revision).toBe(3);
    expect(store.cluster("c").get("bag", "b")).toEqual(bag("1"));
    expect(await store.events("c", 10)).toMatchObject([{ actor: "user-ann", message: "said 1" }]);
  });

  test("a kind that is not declared plain is sealed", async () => {
    await held.store.transact("c", "tester", (draft) => draft.put("undeclared", "u", { value: "a-secret" }));
    expect(JSON.stringify(await held.database.selectFrom("entities").selectAll().execute())).not.toContain("a-secret");
    expect((await open()).cluster("c").get("undeclared", "u")).toEqual({ value: "a-secret" });
  });

  test("a row of a sealed kind is not read in the clear", async () => {
    const row = { cluster: "c", kind: "application", id: "app", body: "{}" };
    await held.database.insertInto("entities").values(row).execute();
    await expect(open()).rejects.toThrow("the row c/application/app cannot be read");
  });

  test("a migration with the wrong key seals nothing with it", async () => {
    await held.store.setting("uuid", () => "1");
    await fillAsFormat2(held.database);
    await expect(open(new Keyring(Buffer.alloc(32, 2)))).rejects.toThrow("does not open");
    expect((await open()).cluster("c").get("application", "app")).toBeDefined();
  });

  test("another key does not open the store, and a value does not open in another row", async () => {
    await expect(open(new Keyring(Buffer.alloc(32, 2)))).rejects.toThrow("does not open");
    expect(() => keyring.open(keyring.seal("text", "here"), "there")).toThrow();
  });

  test("a controller of an older term cannot write, and is told so", async () => {
    let deposed = 0;
    const options = { onDeposed: () => deposed++ };
    const old = await open(keyring, options);
    const current = await open(keyring, options);
    await expect(old.transact("c", "old", (draft) => draft.put("bag", "b", bag("stale")))).rejects.toMatchObject({
      code: "unavailable",
    });
    await expect(old.putSetting("key", "stale")).rejects.toThrow("taken over");
    await current.transact("c", "new", (draft) => draft.put("bag", "b", bag("fresh")));
    expect([deposed, (await open()).cluster("c").get("bag", "b")]).toEqual([2, bag("fresh")]);
  });

  describe("files in the database", () => {
    const folder = mkdtempSync(join(tmpdir(), "keelson-blobs-"));
    afterAll(() => rmSync(folder, { recursive: true }));
    beforeEach(() => held.store.transact("c", "tester", (draft) => draft.update("cluster", "", { uuid: "c" })));
    const files = new Blobs(folder);
    const stored = async () =>
      (await connect().selectFrom("blobs").select("name").where("part", "=", 0).execute()).map(({ name }) => name);
    const imageOf = async (text) => ({ blob: await files.addStream([Buffer.from(text)]), names: [], order: 0 });

    /** It hangs, until `meanwhile` has ended, where it would otherwise go on to the files. */
    function controller(moment = "", meanwhile = undefined) {
      const table = new BlobTable(connect(), keyring, () => files);
      const hook =
        (name) =>
        async (...args) => {
          if (name === moment) await meanwhile();
          return table[name](...args);
        };
      const onDeposed = () => undefined;
      return open(keyring, { beforeWrite: hook("beforeWrite"), afterWrite: hook("afterWrite"), onDeposed });
    }
    const load = (store, image) => store.transact("c", "tester", (draft) => draft.put("image", "i", image));

    test("one goes when nothing names it, and neither change is a revision of its own", async () => {
      const [store, first, second] = [await controller(), await imageOf("first"), await imageOf("second")];
      const { revision } = store;
      await load(store, first);
      await load(store, second);
      expect([await stored(), store.revision]).toEqual([[`c/${second.blob.sha256}`], revision + 2]);
    });

    test("a controller that hangs after a commit does not, on waking, delete what its successor stored", async () => {
      const [first, second, theirs] = await Promise.all(["first", "second", "theirs"].map(imageOf));
      await load(await controller(), first);
      await load(await controller("afterWrite", async () => load(await controller(), theirs)), second);
      expect(await stored()).toEqual([`c/${theirs.blob.sha256}`]);
    });

    test("nor does one that hangs before a commit store anything", async () => {
      const old = await controller("beforeWrite", controller);
      await expect(load(old, await imageOf("late"))).rejects.toThrow("taken over");
      expect(await stored()).toEqual([]);
    });
  });

  test("a migration happens whole or not at all, and a newer format is refused", async () => {
    held.connect = await fresh();
    const database = connect();
    const create = (name) => ({ change: (each) => each.schema.createTable(name).addColumn("a", "text").execute() });
    const broken = {
      async change(each) {
        await create("second").change(each);
        throw new Error("interrupted");
      },
    };
    await expect(migrate(database, keyring, [create("first"), broken])).rejects.toThrow("interrupted");
    await migrate(database, keyring, [create("first"), create("second")]);
    await expect(migrate(database, keyring, [create("first")])).rejects.toThrow("the store has format 2");
  });

  return { held, open, put };
}
