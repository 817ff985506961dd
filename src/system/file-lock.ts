import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sqliteCodeOf } from "../basics/errors.ts";
import { pause, systemClock } from "./clock.ts";

/**
 * Takes a lock between processes and returns its release, or nothing if it is held.
 * Node has no flock, so this borrows SQLite's: the kernel frees it however the holder dies.
 */
export function tryLock(path: string): (() => void) | undefined {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const database = new DatabaseSync(path, { timeout: 0 });
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return () => void database.close();
  } catch (error) {
    database.close();
    if (sqliteCodeOf(error) === "SQLITE_BUSY") return;
    throw error;
  }
}

export async function withLock<T>(
  path: string,
  signal: AbortSignal,
  onWait: () => void,
  task: () => Promise<T>,
): Promise<T> {
  for (;;) {
    signal.throwIfAborted();
    const release = tryLock(path);
    if (release) return task().finally(release);
    onWait();
    await pause(systemClock, 200, signal);
  }
}
