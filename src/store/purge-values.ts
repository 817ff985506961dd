/** The first part of the migration to format 3. It can be run again, and is never edited. */
import { SqliteAdapter, sql } from "kysely";
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";

const settingWithValue =
  /^((?:add|change|remove) setting (?:applications\.[^. ]+\.options\.\S+|nodeGroups\.[^. ]+\.config\.\S*extra-args|network\.proxy(?:\.https?)?)) \(.*$/s;

async function shortenEvents(transaction: Database): Promise<void> {
  const events = transaction.selectFrom("events").select(["id", "message"]).where("message", "like", "% setting %");
  for (const { id, message } of await events.execute()) {
    const shorter = message.replace(settingWithValue, "$1");
    if (shorter !== message)
      await transaction.updateTable("events").set({ message: shorter }).where("id", "=", id).execute();
  }
}

/** Format 1 had specs and applications' options in the clear, and format 2 sealed them only when they next changed. */
async function sealOptions(transaction: Database, keyring: Keyring): Promise<void> {
  // Sealing with the wrong key would lose them, so the key must first open something that the right one sealed.
  const setting = await transaction.selectFrom("settings").selectAll().limit(1).executeTakeFirst();
  if (setting) keyring.open(setting.value, setting.name);
  const plain = transaction
    .selectFrom("entities")
    .selectAll()
    .where("kind", "in", ["cluster", "application"])
    .where("body", "like", "{%");
  for (const { cluster, kind, id, body } of await plain.execute()) {
    await transaction
      .updateTable("entities")
      .set({ body: keyring.seal(body, `${cluster}/${kind}/${id}`) })
      .where((row) => row.and({ cluster, kind, id }))
      .execute();
  }
}

/** Takes the values of options out of the tables, and then out of the files, where old rows linger in free pages. */
export async function purgeValues(database: Database, keyring: Keyring): Promise<void> {
  await database.transaction().execute(async (transaction) => {
    await sealOptions(transaction, keyring);
    await shortenEvents(transaction);
  });
  if (database.getExecutor().adapter instanceof SqliteAdapter) {
    await sql`vacuum`.execute(database);
    await sql`pragma wal_checkpoint(truncate)`.execute(database);
  } else {
    await sql`vacuum (full, analyze) events, entities`.execute(database);
  }
}
