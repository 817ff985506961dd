import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";

export type Bytes = AsyncIterable<Uint8Array>;

/** Every entry has this time, so that the same content always makes the same bytes. */
export const mtime = new Date(0);
/** Programs are up to 100 MiB large, and each chunk has a cost of its own. */
export const chunkSize = 1024 * 1024;

export function tarOf(fill: (archive: Pack) => Promise<void>): Bytes {
  const archive = pack();
  fill(archive).then(
    () => archive.finalize(),
    (error: Error) => archive.destroy(error),
  );
  return archive as Bytes;
}

/** Adds the file at `path` to the archive, as `name`. */
export async function addFile(archive: Pack, name: string, path: string, mode: number): Promise<void> {
  const { size } = await stat(path);
  await pipeline(createReadStream(path, { highWaterMark: chunkSize }), archive.entry({ name, size, mode, mtime }));
}
