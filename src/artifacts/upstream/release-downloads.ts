/** Gets programs from their projects' own downloads. */
import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { join, posix } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { extract } from "tar-stream";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { KeyedMutex } from "../../system/concurrency.ts";
import type { Release } from "../catalog.ts";
import type { Delivery } from "../delivery.ts";
import { download, publishedDigest, readDocument } from "../download.ts";
import { sideBySide, type Task } from "../side-by-side.ts";
import { type Bytes, chunkSize } from "../tar.ts";
import { throughMirror } from "./mirror.ts";

export interface Released {
  readonly id: string;
  readonly release: Release;
}

/** A download is named after its content, which two addresses may have in common. */
const partialFiles = new KeyedMutex();

/** No name in the tarball becomes a path here, since each program goes straight into the cache. */
async function unpack(
  path: string,
  url: string,
  programs: readonly Released[],
  { keep, progress }: Delivery,
): Promise<void> {
  const wanted = new Map(programs.map(({ id, release }) => [release.member, id]));
  const entries = extract();
  // A failure anywhere in the pipeline ends the loop below.
  pipeline(createReadStream(path, { highWaterMark: chunkSize }), createGunzip({ chunkSize }), entries, () => undefined);
  try {
    for await (const entry of entries) {
      progress.signal.throwIfAborted();
      const member = posix.normalize(entry.header.name);
      const id = entry.header.type === "file" ? wanted.get(member) : undefined;
      if (!id) {
        entry.resume();
        continue;
      }
      progress.report(`downloading ${posix.basename(url)}: storing ${posix.basename(member)}`);
      await keep(id, entry as Bytes);
      wanted.delete(member);
      if (wanted.size === 0) return;
    }
  } catch (error) {
    progress.signal.throwIfAborted();
    if (error instanceof KeelsonError) throw error;
    throw new KeelsonError("failed", `could not unpack ${url}: ${messageOf(error)}`);
  }
  throw new KeelsonError("failed", `${url} does not hold ${[...wanted.keys()].join(", ")}`);
}

/** Downloads one file, and keeps it or the programs that it holds. */
async function fromRelease(
  mirror: string | undefined,
  { id, release }: Released,
  inside: readonly Released[],
  delivery: Delivery,
): Promise<void> {
  const { work, progress, keep } = delivery;
  const url = throughMirror(mirror, release.url);
  progress.report(`downloading ${posix.basename(url)}`);
  if (!release.checksums) return keep(id, Readable.from([(await readDocument(url, progress.signal)).content]));
  const sha256 = await publishedDigest(throughMirror(mirror, release.checksums), url, progress.signal);
  const path = join(work, `${sha256}.part`);
  await partialFiles.run(path, async () => {
    await download({ url, sha256, title: posix.basename(url) }, path, progress);
    if (release.member) await unpack(path, url, inside, delivery);
    else await keep(id, path);
    await rm(path);
  });
}

export function fromReleases(
  mirror: string | undefined,
  programs: readonly Released[],
  delivery: Delivery,
): Promise<void> {
  const downloads = new Map(programs.map((program) => [program.release.url, program]));
  const tasks = [...downloads].map(([url, first]): Task => {
    const inside = programs.filter(({ release }) => release.url === url);
    return (progress) => fromRelease(mirror, first, inside, { ...delivery, progress });
  });
  return sideBySide(delivery.progress, tasks);
}
