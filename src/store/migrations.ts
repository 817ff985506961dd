import { KeelsonError } from "../basics/errors.ts";
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { purgeValues } from "./purge-values.ts";
import { recordComponents } from "./record-components.ts";

interface Migration {
  /** This does what cannot be done in a transaction. It is done again if the migration is cut off. */
  prepare?(database: Database, keyring: Keyring): Promise<void>;
  change(transaction: Database, keyring: Keyring): Promise<void>;
}

/** A migration's position, from 1, is the format that it makes. A released migration is never edited: add another. */
const migrations: readonly Migration[] = [
  {
    async change(database) {
      const { schema } = database;
      await schema
        .createTable("revision")
        .addColumn("value", "bigint", (column) => column.notNull())
        .execute();
      await database.insertInto("revision").values({ value: 0 }).execute();
      await schema
        .createTable("settings")
        .addColumn("name", "text", (column) => column.primaryKey())
        .addColumn("value", "text", (column) => column.notNull())
        .execute();
      const text = (name: string, columns: readonly string[]): ReturnType<typeof schema.createTable<string>> =>
        columns.reduce(
          (table, column) => table.addColumn(column, "text", (each) => each.notNull()),
          schema.createTable(name),
        );
      await text("entities", ["cluster", "kind", "id", "body"])
        .addPrimaryKeyConstraint("entities_key", ["cluster", "kind", "id"] as never[])
        .execute();
      await text("changes", ["cluster", "kind", "id", "actor"])
        .addColumn("revision", "bigint", (column) => column.notNull())
        .addColumn("at", "bigint", (column) => column.notNull())
        .execute();
      await schema.createIndex("changes_revision").on("changes").column("revision").execute();
      await text("events", ["cluster", "actor", "level", "subject", "message"])
        .addColumn("id", "bigint", (column) => column.primaryKey())
        .addColumn("at", "bigint", (column) => column.notNull())
        .execute();
      await schema.createIndex("events_cluster").on("events").columns(["cluster", "id"]).execute();
    },
  },
  {
    async change({ schema }) {
      await schema
        .alterTable("revision")
        .addColumn("term", "bigint", (column) => column.notNull().defaultTo(0))
        .execute();
      await schema
        .createTable("controllers")
        .addColumn("url", "text", (column) => column.primaryKey())
        .addColumn("seen", "bigint", (column) => column.notNull())
        .execute();
      await schema
        .createTable("blobs")
        .addColumn("name", "text", (column) => column.notNull())
        .addColumn("part", "integer", (column) => column.notNull())
        .addColumn("bytes", "bytea", (column) => column.notNull())
        .addPrimaryKeyConstraint("blobs_key", ["name", "part"])
        .execute();
    },
  },
  {
    prepare: purgeValues,
    async change(database) {
      await database.schema
        .alterTable("events")
        .addColumn("source", "text", (column) => column.notNull().defaultTo("agent"))
        .execute();
      await database.updateTable("events").set({ source: "user" }).where("actor", "like", "user-%").execute();
      await database.updateTable("events").set({ source: "controller" }).where("actor", "=", "controller").execute();
    },
  },
  {
    async change({ schema }) {
      await schema.dropTable("changes").execute();
    },
  },
  { change: recordComponents },
];

/** Each step runs in one transaction with its record, which Kysely's own migrator does not do on SQLite. */
export async function migrate(
  database: Database,
  keyring: Keyring,
  steps: readonly Migration[] = migrations,
): Promise<void> {
  const ledger = database.withTables<{ migrations: { number: number } }>();
  await ledger.schema
    .createTable("migrations")
    .ifNotExists()
    .addColumn("number", "integer", (column) => column.primaryKey())
    .execute();
  const done = (await ledger.selectFrom("migrations").select("number").execute()).length;
  if (done > steps.length) {
    throw new KeelsonError(
      "failed",
      `the store has format ${done}, and this Keelson knows only up to ${steps.length}`,
      "Use the newer Keelson that wrote it.",
    );
  }
  for (const [index, step] of steps.entries()) {
    if (index < done) continue;
    await step.prepare?.(database, keyring);
    await database.transaction().execute(async (transaction) => {
      await step.change(transaction, keyring);
      await transaction
        .withTables<{ migrations: { number: number } }>()
        .insertInto("migrations")
        .values({ number: index + 1 })
        .execute();
    });
  }
}
