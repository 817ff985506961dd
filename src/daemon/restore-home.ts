/** Puts a backup of a controller into a home whose controller is not running. */
import { createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { Blobs } from "../artifacts/blobs.ts";
import { KeelsonError } from "../basics/errors.ts";
import { readControllerBackup } from "../controller/backup/controller-archive.ts";
import { stampOf } from "../model/backup/entries.ts";
import { tryLock } from "../system/file-lock.ts";
import { pipeToFile, syncDirectory, writeAtomically } from "../system/files.ts";
import { type Home, readConfig, readLogin } from "../system/home.ts";

export function refuseUnfitHome(home: Home): void {
  if (readLogin(home)?.remote)
    throw new KeelsonError("refused", "this home's controller is on another machine", "Run this command there.");
  if (readConfig(home).database)
    throw new KeelsonError(
      "refused",
      `the store of ${home.directory} is in PostgreSQL`,
      `Stop its controllers and remove ${home.config}. After the restore, \`keelson controller move\` puts the store in an empty database.`,
    );
}

export const holdsStoreFiles = (home: Home): boolean => existsSync(home.database) || existsSync(home.key);

/** The database goes first, since its log would damage any other that took its name. */
async function setAside(home: Home): Promise<string | undefined> {
  const names = (await readdir(home.directory)).filter((name) => /^store\.(db(-wal|-shm)?|key)$/.test(name)).sort();
  if (names.length === 0) return;
  const kept = join(home.directory, `store.replaced-${stampOf(Date.now())}`);
  await mkdir(kept, { recursive: true, mode: 0o700 });
  for (const name of names) await rename(join(home.directory, name), join(kept, name));
  return kept;
}

/**
 * Nothing of the home's is touched until the whole backup has been read, and nothing is deleted. The database takes its
 * name last, so a restore that is cut off can be run again. Returns where the former store is kept, if there was one.
 */
export async function restoreHome(home: Home, content: AsyncIterable<Uint8Array>): Promise<string | undefined> {
  await mkdir(home.directory, { recursive: true, mode: 0o700 });
  const release = tryLock(home.lock);
  if (!release)
    throw new KeelsonError(
      "refused",
      `a controller is running for ${home.directory}`,
      "Run `keelson controller stop`.",
    );
  const incoming = join(home.directory, `${basename(home.database)}.incoming`);
  const blobsOf = (holder: string): Blobs =>
    new Blobs(holder === "charms" ? home.charms : join(home.clusterDirectory(holder), "blobs"));
  try {
    const { key } = await readControllerBackup(content, {
      database: (bytes) => pipeToFile(bytes, createWriteStream(incoming, { mode: 0o600, flush: true })),
      file: (bytes, holder) => blobsOf(holder).addStream(bytes),
    });
    const kept = await setAside(home);
    await writeAtomically(home.key, `${key}\n`);
    await rename(incoming, home.database);
    await syncDirectory(home.directory);
    return kept;
  } finally {
    await rm(incoming, { force: true });
    release();
  }
}
