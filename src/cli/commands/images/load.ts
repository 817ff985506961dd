/** Sends images to the controller, from an archive or from the user's Docker or Podman. */

import { existsSync, statSync } from "node:fs";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { KeelsonError } from "../../../basics/errors.ts";
import { formatSize } from "../../../basics/size.ts";
import { quote } from "../../../basics/suggest.ts";
import { stoppedError } from "../../../model/plan/pause.ts";
import { transfer } from "../../../rpc/dial.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { type ChangeOptions, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { fileError, readInput } from "../../input/file.ts";
import { note, printable } from "../../output/output.ts";
import { Progress } from "../../output/progress.ts";
import { isImageName, saveImages, type ToolName } from "./container-tools.ts";

const clusterPath = (cluster: string, what: string): string => `/clusters/${encodeURIComponent(cluster)}/${what}`;

/** The archive, unpacked if it is gzipped. */
async function openArchive(file: string): Promise<Readable> {
  const reader = new ByteReader(readInput(file));
  const start = await reader.bytes(2);
  const whole = async function* (): AsyncGenerator<Uint8Array> {
    yield start;
    yield* reader.take(Number.POSITIVE_INFINITY);
  };
  const unpacked = async function* (): AsyncGenerator<Uint8Array> {
    try {
      yield* Readable.from(whole()).compose(createGunzip()) as Readable;
    } catch (error) {
      throw fileError("read", file, error);
    }
  };
  return Readable.from(start.toString("hex") === "1f8b" ? unpacked() : whole());
}

interface Upload {
  readonly source: string;
  readonly archive: AsyncIterable<Uint8Array>;
  readonly bytes?: number;
}

/** A word that looks like an archive's name is taken for one even if there is no such file, so that a typo is called one. */
function isArchive(word: string): boolean {
  if (!isImageName(word) || /^[^:]*\.(tar|tgz|gz|zst|xz|bz2)$/.test(word)) return true;
  // A project's folder often has the name of its image.
  return existsSync(word) && !statSync(word).isDirectory();
}

async function uploadOf(words: readonly string[], from: ToolName | undefined): Promise<Upload> {
  const file = words.find((word) => (from ? !isImageName(word) : isArchive(word)));
  if (file === undefined) return saveImages(words, from);
  if (from) throw new KeelsonError("invalid", `${quote(file)} is not the name of an image`);
  if (words.length > 1)
    throw new KeelsonError("invalid", "an archive must be loaded by itself", "Run one command for each.");
  return { source: file === "-" ? "standard input" : file, archive: await openArchive(file) };
}

async function* withProgress({ source, archive, bytes }: Upload, progress: Progress): AsyncGenerator<Uint8Array> {
  let sent = 0;
  progress.report(`reading from ${source}`);
  for await (const chunk of archive) {
    sent += chunk.length;
    const whole = bytes && bytes > sent ? ` of about ${formatSize(bytes)}` : "";
    progress.report(`reading from ${source}: ${formatSize(sent)}${whole}`);
    yield chunk;
  }
  progress.report(`trying the ${formatSize(sent)} on one node`);
}

export async function loadImages(
  cluster: string,
  words: readonly string[],
  options: ChangeOptions & { from?: ToolName },
): Promise<void> {
  const upload = await uploadOf(words, options.from);
  const link = await connectFor(cluster);
  const { status } = await link.client.call("Clusters.Status", { cluster });
  if (status?.state === "stopped") throw stoppedError(cluster);
  const progress = new Progress();
  const { images, warnings } = (await transfer(
    link.credentials,
    clusterPath(cluster, "images"),
    Readable.from(withProgress(upload, progress)),
  )
    .then(json)
    .finally(() => progress.stop())) as { images: string[]; warnings: string[] };
  note(printable(images.map((name) => `  + image ${name}`).join("\n")));
  for (const warning of warnings) note(printable(`! ${warning}`));
  await finish(link, options, { cluster, changes: [] }, { images });
}
