import { pipeline } from "node:stream/promises";
import { buildImages, type Image } from "../artifacts/image-builder.ts";
import { messageOf } from "../basics/errors.ts";

/** Writes an archive of the images that the JSON describes to standard output, for a runtime to import. */
export async function printImages(json: string): Promise<void> {
  try {
    await pipeline(await buildImages(JSON.parse(json) as Image[]), process.stdout);
  } catch (error) {
    process.stderr.write(`cannot build the images: ${messageOf(error)}\n`);
    process.exitCode = 1;
  }
}
