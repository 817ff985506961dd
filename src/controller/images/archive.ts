/** Reads an image archive in one pass, and rewrites one in another. Layers are never held in memory. */
import { createReadStream } from "node:fs";
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { type Extract, extract, pack } from "tar-stream";
import { errnoOf, KeelsonError, messageOf } from "../../basics/errors.ts";
import { decodeJson } from "../../interfaces/encoding.ts";
import type { Documents } from "./contents.ts";

type Entry = Extract extends AsyncIterable<infer Source> ? Source : never;

/** Registries refuse a manifest that is larger than this. */
const largestDocument = 4 * 1024 * 1024;
const mostDocumentBytes = 64 * 1024 * 1024;

/** Each compression is known by the bytes that it starts with. The command line unpacks gzip before it sends an archive. */
const compressions = [
  { name: "zstd", magic: "28b52ffd" },
  { name: "xz", magic: "fd377a585a00" },
  { name: "bzip2", magic: "425a68" },
  { name: "gzip", magic: "1f8b" },
  { name: "lz4", magic: "04224d18" },
];

async function refuseCompressed(path: string): Promise<void> {
  const start = (await buffer(createReadStream(path, { end: 7 }))).toString("hex");
  const { name } = compressions.find(({ magic }) => start.startsWith(magic)) ?? {};
  if (name)
    throw new KeelsonError(
      "invalid",
      `that archive is compressed with ${name}`,
      `Unpack it with \`${name} --decompress --keep FILE\`, and load the tar file.`,
    );
}

async function* entriesOf(path: string): AsyncGenerator<Entry> {
  const entries = extract();
  // A failure of either stream also ends the iteration, with that error.
  pipeline(createReadStream(path), entries).catch(() => undefined);
  yield* entries;
}

const memberPath = ({ header }: Entry): string => posix.normalize(header.name);

export async function readDocuments(path: string): Promise<Documents> {
  await refuseCompressed(path);
  const documents = new Map<string, unknown>();
  let bytes = 0;
  try {
    for await (const entry of entriesOf(path)) {
      const { type, size = 0 } = entry.header;
      if (type !== "file" || size > largestDocument) {
        entry.resume();
        continue;
      }
      const document = decodeJson((await buffer(entry)).toString());
      if (document === undefined) continue;
      bytes += size;
      if (bytes > mostDocumentBytes) throw new Error(`it has more than ${mostDocumentBytes >> 20} MiB of JSON`);
      documents.set(memberPath(entry), document);
    }
  } catch (error) {
    if (errnoOf(error)) throw error;
    throw new KeelsonError(
      "invalid",
      `that file is not an image archive, or not a whole one: ${messageOf(error)}`,
      "Make one with `docker save` or `podman save`.",
    );
  }
  return documents;
}

/** The archive with these members added or replaced. The same input gives the same bytes, and so the same blob. */
export function withDocuments(path: string, additions: Documents): AsyncIterable<Uint8Array> {
  const archive = pack();
  const fill = async (): Promise<void> => {
    for await (const entry of entriesOf(path)) {
      if (additions.has(memberPath(entry))) entry.resume();
      else await pipeline(entry, archive.entry(entry.header));
    }
    for (const [name, document] of additions) archive.entry({ name, mtime: new Date(0) }, JSON.stringify(document));
    archive.finalize();
  };
  fill().catch((error: Error) => archive.destroy(error));
  return archive as AsyncIterable<Uint8Array>;
}
