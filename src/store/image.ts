import Sqlite from "better-sqlite3";
import type { State } from "../model/state/state.ts";
import { sqliteDatabase } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { migrate } from "./migrations.ts";
import type { Store } from "./store.ts";

/**
 * Returns the store as the bytes of a SQLite file, whichever database it is in, with its clusters as they were then. A
 * later Keelson migrates that file as it would any home's.
 */
export async function imageOf(store: Store, keyring: Keyring): Promise<{ image: Buffer; clusters: State[] }> {
  const connection = new Sqlite(":memory:");
  try {
    const copy = sqliteDatabase(connection);
    await migrate(copy, keyring);
    await store.copyInto(copy);
    return { image: connection.serialize(), clusters: store.clusters() };
  } finally {
    connection.close();
  }
}
