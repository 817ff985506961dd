/** Carries a large value as one short text: its JSON, compressed and in base64. */
import { gunzipSync, gzipSync } from "node:zlib";

const mostUnpacked = 64 * 1024 * 1024;

export const pack = (value: object): string => gzipSync(JSON.stringify(value)).toString("base64");

export function unpack<T>(packed: string): T {
  return JSON.parse(gunzipSync(Buffer.from(packed, "base64"), { maxOutputLength: mostUnpacked }).toString());
}
