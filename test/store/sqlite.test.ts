import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { sql } from "kysely";
import { afterAll, expect, test } from "vitest";
import { loadKeyring } from "../../src/store/keyring.ts";
import { openSqlite } from "../../src/store/sqlite.ts";
import { bag, fillAsFormat2, storeSuite } from "./suite.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-store-"));
afterAll(() => rmSync(directory, { recursive: true }));

let path;
const { held, open, put } = storeSuite(() => {
  path = join(directory, `${crypto.randomUUID()}.db`);
  return () => openSqlite(path);
});

test("a full disk is a clear error, changes nothing, and passes", async () => {
  await put("small");
  await sql`pragma max_page_count = 30`.execute(held.database);
  await expect(put("x".repeat(500_000))).rejects.toMatchObject({
    message: expect.stringContaining("disk is full"),
    hint: expect.stringContaining("Free some space"),
  });
  expect(held.store.cluster("c").get("bag", "b")).toEqual(bag("small"));
  await put("later");
  const store = await open();
  expect([store.revision, store.cluster("c").get("bag", "b")]).toEqual([3, bag("later")]);
});

test("no option's value is left in the files, whether in a row, a free page or the log", async () => {
  const isInFiles = () =>
    readdirSync(directory)
      .filter((name) => name.startsWith(basename(path)))
      .some((name) => readFileSync(join(directory, name)).includes("a-secret"));
  await fillAsFormat2(held.database);
  await sql`pragma wal_checkpoint`.execute(held.database);
  await sql`delete from events where id = 1`.execute(held.database);
  expect(isInFiles()).toBe(true);
  await open();
  expect(isInFiles()).toBe(false);
});

test("a lost key is never replaced", async () => {
  await expect(loadKeyring(join(directory, "store.key"), true)).rejects.toThrow("is missing");
});
