import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import type { State } from "../model/state/state.ts";
import type { Keyring } from "./keyring.ts";
import { migrate } from "./migrations.ts";
import { sqliteDatabase } from "./sqlite.ts";
import type { Store } from "./store.ts";

/**
 * Returns the store as the bytes of a SQLite file, whichever database it is in, with its clusters as they were then. A
 * later Keelson migrates that file as it would any home's.
 */
export async function imageOf(store: Store, keyring: Keyring): Promise<{ image: Buffer; clusters: State[] }> {
  const directory = await mkdtemp(join(tmpdir(), "keelson-store-"));
  const connection = new DatabaseSync(":memory:");
  try {
    const copy = sqliteDatabase(connection);
    await migrate(copy, keyring);
    await store.copyInto(copy);
    const clusters = store.clusters();
    const file = join(directory, "store.db");
    connection.prepare("vacuum into ?").run(file);
    return { image: await readFile(file), clusters };
  } finally {
    connection.close();
    await rm(directory, { recursive: true });
  }
}
