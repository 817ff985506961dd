import { KeelsonError } from "../basics/errors.ts";
import type { Database } from "./database.ts";
import { chunksOf } from "./rows.ts";

const tables = ["settings", "entities", "events"] as const;

/** Copies a store into an empty one of the same format, in one transaction. Sealed values stay as they are. */
export function copyStore(from: Database, to: Database): Promise<void> {
  return to.transaction().execute(async (transaction) => {
    const { value } = await from.selectFrom("revision").select("value").executeTakeFirstOrThrow();
    const { numUpdatedRows } = await transaction
      .updateTable("revision")
      .set({ value })
      .where("value", "=", 0)
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n)
      throw new KeelsonError("refused", "that database holds a store already", "Give an empty one.");
    for (const table of tables)
      for (const rows of chunksOf(await from.selectFrom(table).selectAll().execute()))
        await transaction.insertInto(table).values(rows).execute();
  });
}
