/** Pulls an image for one architecture into an archive in OCI's layout. The same image always makes the same bytes. */
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { KeelsonError } from "../../basics/errors.ts";
import type { Architecture } from "../../model/state/entities.ts";
import { sha256 } from "../../system/digest.ts";
import type { CatalogImage } from "../catalog.ts";
import type { Delivery } from "../delivery.ts";
import { addFile, mtime, tarOf } from "../tar.ts";
import {
  hexOf,
  imageManifestSchema,
  imageManifestTypes,
  manifestOrIndexSchema,
  ociIndexType,
  parseDocument,
  platformSchema,
} from "./oci.ts";
import { Repository } from "./registry.ts";

const largestConfig = 4 * 1024 * 1024;
const largestImage = 2 * 1024 ** 3;

/** Any other variant needs a newer processor than a machine may have. */
const baseVariants: Readonly<Record<Architecture, string>> = { amd64: "v1", arm64: "v8" };

const digestOf = (content: Buffer): string => `sha256:${sha256(content)}`;

function checkDigest(content: Buffer, expected: string, reference: string): void {
  if (digestOf(content) === expected) return;
  throw new KeelsonError(
    "failed",
    `a manifest of ${reference} has the digest ${digestOf(content)}, but should have ${expected}`,
    "It was not kept. Check the mirror or proxy in between.",
  );
}

const noBuild = (reference: string, architecture: Architecture): KeelsonError =>
  new KeelsonError("failed", `${reference} has no build for linux/${architecture}`);

/** A tag names one image's manifest, or an index with one for each platform. */
async function manifestFor(repository: Repository, architecture: Architecture): Promise<Buffer> {
  const { reference, tag } = repository;
  const tagged = await repository.manifest(tag);
  const claimed = tagged.headers.get("docker-content-digest");
  if (claimed?.startsWith("sha256:")) checkDigest(tagged.content, claimed, reference);
  const document = parseDocument(manifestOrIndexSchema, tagged.content, `the manifest of ${reference}`);
  if (!("manifests" in document)) return tagged.content;
  const baseVariant = baseVariants[architecture];
  const entry = document.manifests.find(
    ({ mediaType, platform }) =>
      imageManifestTypes.some((type) => type === mediaType) &&
      platform?.os === "linux" &&
      platform.architecture === architecture &&
      (platform.variant || baseVariant) === baseVariant,
  );
  if (!entry) throw noBuild(reference, architecture);
  const { content } = await repository.manifest(entry.digest);
  checkDigest(content, entry.digest, reference);
  return content;
}

export async function fromRegistry(
  mirror: string | undefined,
  { id, reference }: CatalogImage,
  { architecture, work, progress, keep }: Delivery,
): Promise<void> {
  progress.report(`downloading ${reference}`);
  const repository = new Repository(reference, mirror, progress);
  const manifest = await manifestFor(repository, architecture);
  const { mediaType, config, layers } = parseDocument(imageManifestSchema, manifest, `the manifest of ${reference}`);
  if (config.size > largestConfig || layers.reduce((sum, { size }) => sum + size, 0) > largestImage)
    throw new KeelsonError("failed", `${reference} is too large to be one of a cluster's own images`);

  const pathOf = (digest: string): string => join(work, `${hexOf(digest)}.part`);
  await repository.downloadBlob(config, pathOf(config.digest));
  const settings = await readFile(pathOf(config.digest));
  const platform = parseDocument(platformSchema, settings, `the configuration of ${reference}`);
  if (platform.os !== "linux" || platform.architecture !== architecture) throw noBuild(reference, architecture);
  for (const layer of layers) await repository.downloadBlob(layer, pathOf(layer.digest));

  const annotations = { "io.containerd.image.name": reference, "org.opencontainers.image.ref.name": repository.tag };
  const entry = { mediaType, digest: digestOf(manifest), size: manifest.length, platform, annotations };
  const index = { schemaVersion: 2, mediaType: ociIndexType, manifests: [entry] };
  const digests = new Set([config, ...layers].map(({ digest }) => digest));
  const memberOf = (digest: string): string => `blobs/sha256/${hexOf(digest)}`;
  const archive = tarOf(async (tar) => {
    tar.entry({ name: "oci-layout", mtime }, JSON.stringify({ imageLayoutVersion: "1.0.0" }));
    for (const digest of digests) await addFile(tar, memberOf(digest), pathOf(digest), 0o644);
    tar.entry({ name: memberOf(entry.digest), mtime }, manifest);
    // The index comes last, so that no runtime can import an archive that was cut short.
    tar.entry({ name: "index.json", mtime }, JSON.stringify(index));
  });
  await keep(id, archive);
  for (const digest of digests) await rm(pathOf(digest));
}
