import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteReader } from "../../system/byte-reader.ts";
import { sha256 } from "../../system/digest.ts";
import { checkBackup, framed, unframed } from "./archive.ts";

const streamOf = (...pieces) => Readable.from(pieces.map((piece) => Buffer.from(piece)));
const header = { spec: {}, authorities: {}, secrets: {}, snapshot: { sha256: sha256("etcd"), size: 4 }, images: [] };
const volume = { volume: `pvc-${"0".repeat(36)}`, claim: "a/b", node: "n", machine: "m", group: "g" };
const check = (fields, ...rest) => checkBackup(streamOf(`${JSON.stringify({ ...header, ...fields })}\n`, ...rest));

test("volumes of any pieces come apart again", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(fc.uint8Array())), async (volumes) => {
      const frames = await Promise.all(volumes.map((pieces) => buffer(framed(streamOf(...pieces)))));
      const reader = new ByteReader(streamOf(Buffer.concat(frames)));
      for (const pieces of volumes) expect(await buffer(unframed(reader))).toEqual(Buffer.concat(pieces));
      expect(await reader.atEnd()).toBe(true);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test("the check takes a whole backup, as of the first format too, and none with less, more or other content", async () => {
  const frames = await buffer(framed(streamOf("files")));
  await check({}, "etcd");
  await check({ volumes: [volume] }, "etcd", frames);
  await expect(check({}, "etce")).rejects.toThrow("damaged");
  await expect(check({}, "etcd", frames)).rejects.toThrow("damaged");
  for (let length = 0; length < frames.length; length++)
    await expect(check({ volumes: [volume] }, "etcd", frames.subarray(0, length))).rejects.toThrow("damaged");
});

test("a volume whose name is a path is refused", async () => {
  const volumes = [{ ...volume, volume: "../../../etc" }];
  await expect(check({ volumes }, "etcd", Buffer.alloc(4))).rejects.toThrow("damaged");
});
