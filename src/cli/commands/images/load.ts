/** Sends an archive of images to the controller. */

import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { transfer } from "../../../rpc/dial.ts";
import { ByteReader } from "../../../system/byte-reader.ts";
import { type ChangeOptions, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { fileError, readInput } from "../../input/file.ts";
import { note, printable } from "../../output/output.ts";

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

export async function loadImages(cluster: string, file: string, options: ChangeOptions): Promise<void> {
  const archive = await openArchive(file);
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Status", { cluster });
  const { images, warnings } = (await json(
    await transfer(link.credentials, clusterPath(cluster, "images"), archive),
  )) as {
    images: string[];
    warnings: string[];
  };
  note(printable(images.map((name) => `  + image ${name}`).join("\n")));
  for (const warning of warnings) note(printable(`! ${warning}`));
  await finish(link, options, { cluster, changes: [] }, { images });
}
