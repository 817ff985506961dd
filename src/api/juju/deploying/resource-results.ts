/** Resources as Juju's API describes them. Its clients refuse one that has a size and no SHA-384. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import type { Blobs } from "../../../artifacts/blobs.ts";
import type { StoreResource } from "../../../artifacts/charmhub/find-release.ts";
import type { StoredCharm } from "../../../model/state/entities.ts";
import { timeOf } from "../model-status.ts";

const fingerprints = new Map<string, string>();
const mostRemembered = 1000;

async function fingerprintOf(blobs: Pick<Blobs, "pathOf">, sha256: string): Promise<string> {
  const known = fingerprints.get(sha256);
  if (known) return known;
  const hash = createHash("sha384");
  for await (const chunk of createReadStream(blobs.pathOf(sha256))) hash.update(chunk);
  const fingerprint = hash.digest("base64");
  if (fingerprints.size >= mostRemembered) fingerprints.clear();
  fingerprints.set(sha256, fingerprint);
  return fingerprint;
}

export function storeResourceResult({ name, filename, revision, download }: StoreResource): object {
  const digest = download["hash-sha-384"];
  const content = digest && { size: download.size, fingerprint: Buffer.from(digest, "hex").toString("base64") };
  return { name, type: "file", path: filename, origin: "store", revision, ...content };
}

/** A resource that has no file yet is listed as an empty upload, as in Juju. */
export async function resourceResults(
  blobs: Pick<Blobs, "pathOf">,
  application: string,
  charm: StoredCharm,
): Promise<object[]> {
  const files = new Map(Object.entries(charm.resources ?? {}));
  const results = [];
  for (const [name, { filename, description }] of Object.entries(charm.meta.resources ?? {})) {
    const file = files.get(name);
    const facts = {
      name,
      type: "file",
      path: filename,
      description,
      origin: file?.revision === undefined ? "upload" : "store",
      revision: file?.revision ?? 0,
      size: file?.blob.size ?? 0,
      fingerprint: file && (await fingerprintOf(blobs, file.blob.sha256)),
    };
    const timestamp = file && timeOf(file.attachedAt);
    // Juju's schema has these facts both ways, and python-libjuju looks only for the nested ones.
    results.push({ id: `${application}/${name}`, application, timestamp, ...facts, CharmResource: facts });
  }
  return results;
}
