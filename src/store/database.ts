import Sqlite from "better-sqlite3";
import type { Generated } from "kysely";
import { Kysely, SqliteDialect, sql } from "kysely";

/** This says who caused an event. */
export type EventSource = "user" | "controller" | "agent";

/** What a database holds is not what was written to it. */
export class DamagedStore extends Error {}

export interface Tables {
  /** Every write first increments this one row, and only under its own term. So revision order is commit order. */
  revision: { value: number; term: Generated<number> };
  /** Settings belong to the controller and to no cluster. Their values are sealed. */
  settings: { name: string; value: string };
  /** `body` is JSON, or sealed JSON for the kinds that hold secrets. */
  entities: { cluster: string; kind: string; id: string; body: string };
  events: {
    id: number;
    cluster: string;
    at: number;
    actor: string;
    level: string;
    subject: string;
    message: string;
    source: EventSource;
  };
  /** On PostgreSQL this says where each controller can be reached, and when it last said so. */
  controllers: { url: string; seen: number };
  /** On PostgreSQL this holds the files that the entities name, in sealed parts. A file is whole once it has part 0. */
  blobs: { name: string; part: number; bytes: Buffer };
}

export type Database = Kysely<Tables>;

/** Every commit runs the same few statements. One with many rows is seldom seen twice, and is not worth its memory. */
const isRepeated = (text: string): boolean => text.length < 1000 && /^(begin|commit|insert|update|delete)/.test(text);

export function sqliteDatabase(connection: Sqlite.Database): Database {
  const prepared = new Map<string, Sqlite.Statement>();
  const prepare = (text: string): Sqlite.Statement => {
    // SQLite rolls back by itself when the disk is full. Kysely's ROLLBACK would then fail, and hide the reason.
    if (text === "rollback" && !connection.inTransaction) return connection.prepare("select 1");
    const statement = prepared.get(text) ?? connection.prepare(text);
    if (isRepeated(text)) prepared.set(text, statement);
    return statement;
  };
  return new Kysely<Tables>({ dialect: new SqliteDialect({ database: { prepare, close: () => connection.close() } }) });
}

export function openSqlite(path: string): Database {
  const connection = new Sqlite(path);
  try {
    connection.pragma("journal_mode = WAL");
    // What was acknowledged survives a power cut.
    connection.pragma("synchronous = FULL");
    connection.pragma("secure_delete = FAST");
  } catch (error) {
    connection.close();
    throw error;
  }
  return sqliteDatabase(connection);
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
