/** What a store does on any database. `fresh` makes an empty one, and returns what opens it. */
import { sql } from "kysely";
import { afterEach, beforeEach, expect, test } from "vitest";
import { Keyring } from "../../src/store/keyring.ts";
import { migrate } from "../../src/store/migrations.ts";
import { Store } from "../../src/store/store.ts";
import { FakeClock } from "../../src/testing/fake-clock.ts";

export const keyring = new Keyring(Buffer.alloc(32, 1));
export const bag = (value) => ({ relation: "0", owner: "a", data: { value } });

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
    await held.store.transact("c", "tester", (draft) => draft.put("cluster", "", { name: "demo" }));
  });
  afterEach(() => Promise.all(opened.splice(0).map((database) => database.destroy())));

  test("what is committed is there after a restart, and secrets are not in the plain text", async () => {
    await put("a-secret-token");
    await held.store.transact("c", "tester", (draft) => draft.update("cluster", "", { spec: "a-secret-proxy" }));
    await held.store.setting("key", () => "a-secret-key");
    for (const table of ["entities", "settings", "changes"])
      expect(JSON.stringify((await sql`select * from ${sql.table(table)}`.execute(held.database)).rows)).not.toContain(
        "a-secret",
      );
    const store = await open();
    expect([store.revision, store.cluster("c").get("bag", "b")]).toEqual([4, bag("a-secret-token")]);
    expect(await store.setting("key", () => "another")).toBe("a-secret-key");
  });

  test("changes that arrive together share a transaction, and the feed has who made each, and no values", async () => {
    const heard = [];
    held.store.subscribe(({ revision, writes }) => heard.push([revision, writes.map(({ id }) => id)]));
    await Promise.all([put("1", "x", "ann"), put("2", "y", "bob")]);
    await put("3", "z");
    expect(heard).toEqual([
      [2, ["x", "y"]],
      [3, ["z"]],
    ]);
    const rows = await held.database
      .selectFrom("changes")
      .selectAll()
      .where("revision", "=", 2)
      .orderBy("id")
      .execute();
    const common = { revision: 2, cluster: "c", kind: "bag", at: expect.any(Number) };
    expect(rows).toEqual([
      { ...common, id: "x", actor: "ann" },
      { ...common, id: "y", actor: "bob" },
    ]);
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

  test("events are bounded, may hold any text, and go with their cluster", async () => {
    const { store } = held;
    for (let count = 1; count < 500; count++) {
      await store.transact("c", "tester", (draft) => {
        for (let event = 0; event < 21; event++) draft.record("demo", `${count}\0'😀`);
      });
    }
    const events = await store.events("c", 20_000);
    expect([events.length, events.at(-1)]).toMatchObject([10_000, { id: 499 * 21, message: "499\uFFFD'😀" }]);
    await store.transact("c", "tester", (draft) => draft.deleteEverything());
    expect([await store.events("c", 10), (await open()).clusters()]).toEqual([[], []]);
  });

  test("another key does not open the store, and a value does not open in another row", async () => {
    await expect(open(new Keyring(Buffer.alloc(32, 2)))).rejects.toThrow("does not open");
    expect(() => keyring.open(keyring.seal("text", "here"), "there")).toThrow();
  });

  test("a controller of an older term cannot write, and is told so", async () => {
    let deposed = 0;
    const options = { onDeposed: () => deposed++ };
    const [old, current] = [await open(keyring, options), await open(keyring, options)];
    await expect(old.transact("c", "old", (draft) => draft.put("bag", "b", bag("stale")))).rejects.toMatchObject({
      code: "unavailable",
    });
    await expect(old.putSetting("key", "stale")).rejects.toThrow("taken over");
    await current.transact("c", "new", (draft) => draft.put("bag", "b", bag("fresh")));
    expect([deposed, (await open()).cluster("c").get("bag", "b")]).toEqual([2, bag("fresh")]);
  });

  test("a migration happens whole or not at all, and a newer format is refused", async () => {
    held.connect = await fresh();
    const database = connect();
    const create = (name) => (each) => each.schema.createTable(name).addColumn("a", "text").execute();
    const broken = async (each) => {
      await create("second")(each);
      throw new Error("interrupted");
    };
    await expect(migrate(database, [create("first"), broken])).rejects.toThrow("interrupted");
    await migrate(database, [create("first"), create("second")]);
    await expect(migrate(database, [create("first")])).rejects.toThrow("the store has format 2");
  });

  return { held, open, put };
}
