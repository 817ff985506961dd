import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { KeelsonError } from "../basics/errors.ts";
import { BlobTable } from "../store/blob-table.ts";
import { copyStore } from "../store/copy.ts";
import type { Database } from "../store/database.ts";
import { migrate } from "../store/migrations.ts";
import { holdsStore, openPostgres, tryToLead } from "../store/postgres.ts";
import { removeSqliteLog } from "../store/sqlite.ts";
import { systemClock as clock } from "../system/clock.ts";
import { tryLock } from "../system/file-lock.ts";
import { writeAtomically } from "../system/files.ts";
import { readConfig } from "../system/home.ts";
import { openHomeStore } from "./home-store.ts";
import { blobStoreOf, type DaemonOptions } from "./serving.ts";

/** An interrupted move leaves a copy in the target, with the same sealed settings at the same revision. */
async function isCopy(source: Database, target: Database): Promise<boolean> {
  const stampOf = async (database: Database): Promise<string> =>
    JSON.stringify([
      await database.selectFrom("revision").select("value").execute(),
      await database.selectFrom("settings").select("value").where("name", "=", "uuid").execute(),
    ]);
  return (await stampOf(source)) === (await stampOf(target));
}

/** Moves a home's store into an empty database. `stop` ends its controller, once the database is known to answer. */
export async function moveHome(
  place: Pick<DaemonOptions, "home" | "artifacts">,
  url: string,
  stop: () => Promise<void>,
): Promise<{ clusters: string[]; kept: string }> {
  const { home } = place;
  if (!existsSync(home.database)) throw new KeelsonError("refused", `${home.directory} has no SQLite store to move`);
  await using(openPostgres(url), holdsStore);
  const leaderLock = await tryToLead(url, clock);
  if (!leaderLock) throw new KeelsonError("refused", "a controller is running on that database", "Give an empty one.");
  let release: (() => void) | undefined;
  try {
    await stop();
    release = tryLock(home.lock);
    if (!release) throw new KeelsonError("refused", `a controller is running for ${home.directory}`, "Stop it first.");
    const { store, keyring, database } = await openHomeStore(home);
    await using(database, (source) =>
      using(openPostgres(url), async (target) => {
        await migrate(target, keyring);
        if (!(await isCopy(source, target))) await copyStore(source, target);
        await new BlobTable(target, keyring, (name) => blobStoreOf(place, name)).uploadAll(store.clusters());
      }),
    );
    const clusters = store.clusters().map(({ cluster }) => cluster.name);
    // Between these two steps no controller starts, and the move can be run again.
    await writeAtomically(home.config, JSON.stringify({ ...readConfig(home), database: url }));
    await rename(home.database, `${home.database}.moved`);
    await removeSqliteLog(home.database);
    return { clusters, kept: `${home.database}.moved` };
  } finally {
    release?.();
    await leaderLock.end();
  }
}

function using<T>(database: Database, task: (database: Database) => Promise<T>): Promise<T> {
  return task(database).finally(() => database.destroy());
}
