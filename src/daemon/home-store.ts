/** Opens a home's store. One that is missing, empty or damaged is never replaced by a new one. */
import { existsSync, statSync } from "node:fs";
import { rename } from "node:fs/promises";
import { sql } from "kysely";
import { messageOf, sqliteCodeOf } from "../basics/errors.ts";
import { DamagedStore, type Database } from "../store/database.ts";
import { type Keyring, loadKeyring, WrongKey } from "../store/keyring.ts";
import { checkSqlite, holdsSqliteStore, openSqlite, removeSqliteLog } from "../store/sqlite.ts";
import { Store, type StoreOptions } from "../store/store.ts";
import { systemClock } from "../system/clock.ts";
import { temporaryFor } from "../system/files.ts";
import type { Home } from "../system/home.ts";
import { hasHadStore, lostStore } from "../system/lost-store.ts";

const fromCopy = "Replace this home's store.* files with those of a copy of it.";

/** Says what a failure to open a store means for the user. `name` is the store's file or database. */
export function explainFailure(error: unknown, home: Home, name: string, repair: string): unknown {
  if (error instanceof WrongKey)
    return lostStore(`${home.key} does not open ${name}`, "Put back the store.key that was made with this store.");
  const isDamage = error instanceof DamagedStore || /^SQLITE_(CORRUPT|NOTADB)/.test(sqliteCodeOf(error));
  return isDamage ? lostStore(`${name} is damaged: ${messageOf(error)}`, repair) : error;
}

/** SQLite would make a new database of either, and delete the log beside it, so this comes before it is opened. */
function refuseAbsent(home: Home): void {
  const size = statSync(home.database, { throwIfNoEntry: false })?.size;
  if (size || !hasHadStore(home)) return;
  if (size === 0) throw lostStore(`${home.database} is empty, and this home has had a store`, fromCopy);
  throw lostStore(
    `${home.database} is missing, and this home has had a store`,
    `${fromCopy} If the store is in PostgreSQL, it is ${home.config} that is missing: run \`keelson controller serve --database URL\`.`,
  );
}

export async function openHomeStore(
  home: Home,
  options: StoreOptions = {},
): Promise<{ store: Store; keyring: Keyring; database: Database }> {
  refuseAbsent(home);
  let database: Database | undefined;
  try {
    database = openSqlite(home.database);
    await checkSqlite(database);
    const exists = await holdsSqliteStore(database);
    if (!exists && hasHadStore(home))
      throw lostStore(`${home.database} is empty, and this home has had a store`, fromCopy);
    const keyring = await loadKeyring(home.key, exists);
    return { store: await Store.open(database, keyring, systemClock, options), keyring, database };
  } catch (error) {
    await database?.destroy();
    throw explainFailure(error, home, home.database, fromCopy);
  }
}

/** A file that is deleted while it is open lasts until it is closed, so this is the last chance to keep what it holds. */
export async function closeHomeStore(home: Home, store: Store, database: Database): Promise<void> {
  if (existsSync(home.database) || !existsSync(home.key)) return store.close();
  const copy = temporaryFor(home.database);
  await sql`vacuum into ${copy}`.execute(database).finally(() => store.close());
  // The deleted file's log would damage the copy.
  await removeSqliteLog(home.database);
  await rename(copy, home.database);
}
