/** The home's store is lost while the controller is stopped. No controller may then start on a store that has forgotten a machine. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { closeHomeStore, openHomeStore } from "../../../src/daemon/home-store.ts";
import { leaveLogin, markStopped } from "../../../src/daemon/owner-login.ts";
import { Keyring } from "../../../src/store/keyring.ts";
import { sqliteDatabase } from "../../../src/store/sqlite.ts";
import { Store } from "../../../src/store/store.ts";
import { sha256 } from "../../../src/system/digest.ts";
import { type Home, homeAt } from "../../../src/system/home.ts";
import { controllerUrl, storeKey } from "../world.ts";

const harms = {
  removed: (home) => rmSync(home.database),
  "removed, with its key"(home) {
    rmSync(home.database);
    rmSync(home.key);
  },
  emptied: (home) => truncateSync(home.database),
  "cut short": (home) => truncateSync(home.database, 6000),
  overwritten: (home) => writeFileSync(home.database, "not a database\n".repeat(100)),
  "replaced by a blank database"(home) {
    rmSync(home.database);
    const blank = new DatabaseSync(home.database);
    blank.exec("pragma journal_mode = WAL");
    blank.close();
  },
};

function putStore(home: Home, content: Buffer) {
  for (const suffix of ["", "-wal", "-shm"]) rmSync(home.database + suffix, { force: true });
  writeFileSync(home.database, content);
  writeFileSync(home.key, `${storeKey.toString("base64")}\n`);
}

/** A log with nothing in it, and a log's index, come and go with SQLite's connections, and hold no data. */
function filesOf({ directory }: Home) {
  const files = readdirSync(directory).map((name) => ({ name, content: readFileSync(join(directory, name)) }));
  const isScratch = ({ name, content }) => name.endsWith("-shm") || (name.endsWith("-wal") && content.length === 0);
  return Object.fromEntries(
    files.filter((file) => !isScratch(file)).map(({ name, content }) => [name, sha256(content)]),
  );
}

/** Opens the store as a controller that starts does. Returns the refusal, if there is one. */
async function tryToOpen(world, home: Home) {
  let opened;
  try {
    opened = await openHomeStore(home);
  } catch (error) {
    return error;
  }
  const known = opened.store.clusters().flatMap((state) => state.all("machine").map(({ name }) => name));
  await closeHomeStore(home, opened.store, opened.database);
  for (const name of world.machines.keys())
    assert.ok(known.includes(name), `${name} was left running by a store that has forgotten it`);
}

/** Gives the world's store a home, as the daemon leaves one. Returns the content of the store's file. */
async function layOutHome(world, home: Home): Promise<Buffer> {
  const keyring = new Keyring(storeKey);
  const store = await Store.open(sqliteDatabase(world.sqlite), keyring, world.clock);
  await store.setting("uuid", () => "controller");
  const content = world.storeContent();
  putStore(home, content);
  await leaveLogin(home, keyring, { url: controllerUrl, ca: "" });
  return content;
}

export async function loseTheStore(world, choose, directory: string) {
  const home = homeAt(directory);
  await world.stopController();
  const copy = await layOutHome(world, home);
  if (choose([true, false])) await markStopped(home);

  const harm = choose(Object.keys(harms));
  harms[harm](home);
  const before = filesOf(home);
  // Whatever the first try leaves behind must not let a second one through.
  for (let tries = 0; tries < 2; tries++) {
    const refusal = await tryToOpen(world, home);
    assert.equal(refusal?.code, "store-lost", `a store that was ${harm} was not given as lost: ${refusal}`);
    assert.ok(refusal.message.includes(home.database), `the error does not name the file: ${refusal.message}`);
    assert.match(refusal.hint, /store\.\* files.*keelson controller abandon.*keelson restore/);
    assert.deepEqual(filesOf(home), before, `a store that was ${harm} was refused, and its home was changed`);
  }

  // The user takes the first way out, and the cluster goes on from the file that was put back.
  await world.clock.advance(choose([1000, 20_000, 90_000]));
  putStore(home, copy);
  assert.ifError(await tryToOpen(world, home));
  await world.resumeController(readFileSync(home.database));
}
