/**
 * The store on SQLite. The binding has the interface of `node:sqlite`, which Node.js 20 lacks, and its package holds
 * builds for every platform, so installing Keelson needs no compiler. Its version 2 needs Node.js 22.
 */
import { rm } from "node:fs/promises";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import { Kysely, SqliteDialect, type SqliteStatement, sql } from "kysely";
import { DamagedStore, type Database, type Tables } from "./database.ts";

const lockWaitMs = 5000;

/** Every commit runs the same few statements. One with many rows is seldom seen twice, and is not worth its memory. */
const isRepeated = (text: string): boolean =>
  text.length < 1000 && /^(begin|commit|insert|update|delete|select .* from "events")/.test(text);

function compile(connection: DatabaseSyncInstance, text: string): SqliteStatement {
  const statement = connection.prepare(text);
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => statement.all(...parameters),
    run: (parameters) => statement.run(...parameters),
    iterate: (parameters) => statement.iterate(...parameters),
  };
}

/**
 * The binding lets go of a file only once its statements have been collected, and the process may end before that.
 * So the log is emptied here, and a stopped controller's store is whole in its one file.
 */
function close(connection: DatabaseSyncInstance): void {
  try {
    connection.exec("pragma wal_checkpoint(truncate)");
  } catch {
    // The disk is full or the file is damaged. The log then stays, and whoever opens the store next reads it.
  }
  connection.close();
}

export function sqliteDatabase(connection: DatabaseSyncInstance): Database {
  const prepared = new Map<string, SqliteStatement>();
  const prepare = (text: string): SqliteStatement => {
    // SQLite rolls back by itself when the disk is full. Kysely's ROLLBACK would then fail, and hide the reason.
    if (text === "rollback" && !connection.isTransaction) return compile(connection, "select 1");
    const statement = prepared.get(text) ?? compile(connection, text);
    if (isRepeated(text)) prepared.set(text, statement);
    return statement;
  };
  return new Kysely<Tables>({ dialect: new SqliteDialect({ database: { prepare, close: () => close(connection) } }) });
}

export function openSqlite(path: string): Database {
  const connection = new DatabaseSync(path, { timeout: lockWaitMs });
  try {
    connection.exec("pragma journal_mode = WAL");
    // What was acknowledged survives a power cut.
    connection.exec("pragma synchronous = FULL");
    connection.exec("pragma secure_delete = FAST");
  } catch (error) {
    connection.close();
    throw error;
  }
  return sqliteDatabase(connection);
}

/** Removes the log and its index, which a database that is closed and gone has left beside its path. */
export async function removeSqliteLog(path: string): Promise<void> {
  for (const suffix of ["-wal", "-shm"]) await rm(path + suffix, { force: true });
}

/** Damage would otherwise show only when the page that has it is next needed, and a write might spread it. */
export async function checkSqlite(database: Database): Promise<void> {
  const { rows } = await sql<{ quick_check: string }>`pragma quick_check(1)`.execute(database);
  const verdict = rows[0]?.quick_check ?? "";
  if (verdict !== "ok") throw new DamagedStore(verdict.split("\n").at(-1));
}

export async function holdsSqliteStore(database: Database): Promise<boolean> {
  const { rows } = await sql`select 1 from sqlite_master where name = 'settings'`.execute(database);
  return rows.length > 0 && !!(await database.selectFrom("settings").select("name").limit(1).executeTakeFirst());
}
