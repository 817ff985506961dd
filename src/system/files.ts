import { createHash, randomBytes } from "node:crypto";
import {
  accessSync,
  closeSync,
  constants,
  createReadStream,
  fchmodSync,
  fchownSync,
  fdatasync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  type WriteStream,
  writeFileSync,
} from "node:fs";
import { open, rm } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { errnoOf } from "../basics/errors.ts";

/** A file in /proc is absent too if its process ends while it is being read, which gives ESRCH. */
export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (["ENOENT", "ENOTDIR", "ESRCH"].includes(errnoOf(error) ?? "")) return;
    throw error;
  }
}

/** A name beside `path` for its next content. It is hidden, so that whatever scans the directory passes it by. */
export function temporaryFor(path: string): string {
  return join(dirname(path), `.${basename(path)}.${randomBytes(4).toString("hex")}.tmp`);
}

/** A file that was made or renamed is sure to outlast a power cut only once its directory has been written too. */
export async function syncDirectory(path: string): Promise<void> {
  // Some file systems cannot do this, and a directory may be writable and not readable. The file is whole either way.
  const directory = await open(path).catch(() => undefined);
  await directory?.sync().catch(() => undefined);
  await directory?.close();
}

/**
 * After a crash or a power cut the file holds its old content or its new, never part of either. Only the wait for the
 * disk is left to another thread, since handing over each quick step would cost more than the step.
 */
export async function writeAtomically(
  path: string,
  content: string | Uint8Array,
  mode = 0o600,
  owner?: number,
): Promise<void> {
  mkdirSync(dirname(path), { recursive: true });
  const temporary = temporaryFor(path);
  try {
    const file = openSync(temporary, "wx", mode);
    try {
      if (owner !== undefined) fchownSync(file, owner, -1);
      fchmodSync(file, mode);
      writeFileSync(file, content);
      await promisify(fdatasync)(file);
    } finally {
      closeSync(file);
    }
    renameSync(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

/**
 * Ends only once the file is closed. A pipeline may fail before its stream has made the file, which would then appear
 * after the caller had cleaned up.
 */
export async function pipeToFile(
  content: Iterable<unknown> | AsyncIterable<unknown>,
  file: WriteStream,
): Promise<void> {
  const closed = new Promise<void>((resolve) => file.once("close", resolve));
  try {
    await pipeline(content, file);
  } finally {
    file.destroy();
    await closed;
  }
}

export async function sha256OfFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

export function findProgram(name: string, searchPath = process.env.PATH ?? ""): string | undefined {
  const isRunnable = (path: string): boolean => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  };
  return searchPath
    .split(delimiter)
    .filter(Boolean)
    .map((directory) => join(directory, name))
    .find(isRunnable);
}
