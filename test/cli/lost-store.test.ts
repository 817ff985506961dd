/** A home whose store, key or config has gone or is damaged. */
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { Site } from "../support/site.ts";

const original = new Site();
let site: Site;
const file = (name) => join(site.home, name);
const storeFiles = (home) => readdirSync(home).filter((name) => /^store\.(db|key)$/.test(name));
const contents = () => storeFiles(site.home).map((name) => [name, readFileSync(file(name), "base64")]);
const users = async () => (await site.json("user", "list")).map(({ name }) => name);

function edit(statement) {
  const database = new DatabaseSync(file("store.db"));
  database.exec(statement);
  database.close();
}

beforeAll(async () => {
  await original.run("user", "add", "ann");
  await original.run("controller", "stop");
});
afterAll(() => original.close());
beforeEach(() => {
  site = new Site();
  cpSync(original.home, site.home, { recursive: true });
});
afterEach(() => site.close());

test.each([
  ["store.db is missing", () => rmSync(file("store.db"))],
  ["store.db is empty", () => truncateSync(file("store.db"))],
  ["store.db is empty", () => edit("delete from settings")],
  ["store.db is damaged", () => writeFileSync(file("store.db"), "not a database ".repeat(100))],
  ["store.db is damaged", () => truncateSync(file("store.db"), 3 * 4096)],
  ["store.db is damaged", () => edit("update settings set value = 'sealed1:AAAA' where name = 'authority'")],
  ["store.key is missing", () => rmSync(file("store.key"))],
  ["store.key does not open", () => writeFileSync(file("store.key"), Buffer.alloc(32).toString("base64"))],
])("%s (%#) is an error that changes nothing, and a copy puts it right", async (problem, harm) => {
  harm();
  const before = contents();
  const { code, stdout, stderr } = await site.try("list");
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toContain(file(problem));
  expect(stderr).toContain("`keelson controller abandon`");
  expect(contents()).toEqual(before);

  for (const name of storeFiles(original.home)) cpSync(join(original.home, name), file(name));
  expect(await users()).toEqual(["admin", "ann"]);
});

test("a cluster's directory shows that there was a store, even with the key and the login gone too", async () => {
  const uuid = crypto.randomUUID();
  mkdirSync(file(`clusters/${uuid}`), { recursive: true });
  for (const name of ["store.db", "store.key", "controller.json"]) rmSync(file(name));
  expect(JSON.parse((await site.try("status", "demo", "--format=json")).stdout).error.code).toBe("store-lost");
  expect(await site.run("controller", "abandon", "--yes")).toContain(`The cluster ${uuid} is not on this machine`);
  expect(await site.json("list")).toEqual([]);
});

test("a sound store is never abandoned, and a lost one only when that is confirmed", async () => {
  expect(await site.try("controller", "abandon", "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nothing to abandon"),
  });
  await site.run("controller", "stop");
  rmSync(file("store.key"));
  expect(await site.try("controller", "abandon")).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  const { kept } = await site.json("controller", "abandon", "--yes");
  expect(existsSync(join(kept, "store.db"))).toBe(true);
  await site.run("controller", "start");
  expect(await users()).toEqual(["admin"]);
});

test("a store that is deleted under its controller is written out again when that stops", async () => {
  await site.run("controller", "start");
  rmSync(file("store.db"));
  await site.run("user", "add", "bob");
  await site.run("controller", "stop");
  expect(await users()).toEqual(["admin", "ann", "bob"]);
});

test("a stopped controller's store is whole in store.db", async () => {
  await site.run("user", "add", "bob");
  await site.run("controller", "stop");
  for (const suffix of ["-wal", "-shm"]) rmSync(file(`store.db${suffix}`), { force: true });
  expect(await users()).toEqual(["admin", "ann", "bob"]);
});

test("a damaged config is named, and removing it is the way out", async () => {
  writeFileSync(file("controller.config"), "");
  expect((await site.try("list")).stderr).toContain(`${file("controller.config")} is damaged. Remove it.`);
  rmSync(file("controller.config"));
  expect(await users()).toEqual(["admin", "ann"]);
});
