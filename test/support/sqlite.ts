/** Databases in memory, to and from the bytes of a SQLite file. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

function withFile(use) {
  const directory = mkdtempSync(join(tmpdir(), "keelson-sqlite-"));
  try {
    return use(join(directory, "store.db"));
  } finally {
    rmSync(directory, { recursive: true });
  }
}

export const contentOf = (connection): Buffer =>
  withFile((file) => {
    connection.prepare("vacuum into ?").run(file);
    return readFileSync(file);
  });

/** Opens a database in memory, which is empty or starts with a file's content. */
export function inMemory(content?: Buffer) {
  const connection = new DatabaseSync(":memory:");
  if (!content) return connection;
  withFile((file) => {
    writeFileSync(file, content);
    connection.prepare("attach ? as source").run(file);
    const objects = connection.prepare("select type, name, sql from source.sqlite_master where sql is not null");
    for (const { type, name, sql } of objects.all()) {
      connection.exec(sql);
      if (type === "table") connection.exec(`insert into main."${name}" select * from source."${name}"`);
    }
    connection.exec("detach source");
  });
  return connection;
}
