/** Builds container images from files of this machine. The same files always make the same bytes. */
import { createHash } from "node:crypto";
import { posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { Architecture } from "../model/state/entities.ts";
import { sha256 } from "../system/digest.ts";
import { hostArchitecture } from "./catalog.ts";
import { addFile, type Bytes, mtime, tarOf } from "./tar.ts";

export interface Layer {
  /** The file of this machine that goes to each absolute path in the image. Anyone may read it and run it there. */
  readonly files: Readonly<Record<string, string>>;
  /** Anyone may write in these directories, as in `/tmp`. */
  readonly scratchDirectories?: readonly string[];
}

export interface Image {
  readonly name: string;
  /** The lowest layer comes first. */
  readonly layers: readonly Layer[];
  /** The fields are those of the OCI image configuration. */
  readonly config: {
    readonly Entrypoint?: readonly string[];
    readonly Cmd?: readonly string[];
    readonly Env?: readonly string[];
  };
}

interface MeasuredLayer {
  readonly layer: Layer;
  readonly digest: string;
  readonly size: number;
}

const nobody = "65534:65534";

function parentsOf(path: string): string[] {
  const parent = posix.dirname(path);
  return parent === posix.dirname(parent) ? [] : [...parentsOf(parent), parent];
}

function layerArchive({ files, scratchDirectories = [] }: Layer): Bytes {
  const directories = new Set([...scratchDirectories, ...Object.keys(files).flatMap(parentsOf)]);
  return tarOf(async (archive) => {
    for (const path of [...directories].sort()) {
      const mode = scratchDirectories.includes(path) ? 0o1777 : 0o755;
      archive.entry({ name: `${path.slice(1)}/`, type: "directory", mode, mtime });
    }
    for (const [path, source] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1)))
      await addFile(archive, path.slice(1), source, 0o555);
  });
}

/** A layer's size precedes it in the archive, so it is packed twice. That spares both memory and a temporary file. */
async function measure(layer: Layer): Promise<MeasuredLayer> {
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of layerArchive(layer)) {
    hash.update(chunk);
    size += chunk.length;
  }
  return { layer, digest: hash.digest("hex"), size };
}

function configOf({ config }: Image, digests: readonly string[], architecture: Architecture): string {
  return JSON.stringify({
    architecture,
    os: "linux",
    config: { ...config, User: nobody },
    rootfs: { type: "layers", diff_ids: digests.map((digest) => `sha256:${digest}`) },
  });
}

/** Returns one archive of all the images, in the format of `docker save`. A layer that they share is in it once. */
export async function buildImages(images: readonly Image[], architecture = hostArchitecture()): Promise<Bytes> {
  const layers = new Map<string, MeasuredLayer>();
  const documents = new Map<string, string>();
  const manifest = [];
  for (const image of images) {
    const digests: string[] = [];
    for (const layer of image.layers) {
      const key = JSON.stringify(layer);
      const measured = layers.get(key) ?? (await measure(layer));
      layers.set(key, measured);
      digests.push(measured.digest);
    }
    const config = configOf(image, digests, architecture);
    const configName = `${sha256(config)}.json`;
    documents.set(configName, config);
    manifest.push({ Config: configName, RepoTags: [image.name], Layers: digests.map((digest) => `${digest}.tar`) });
  }
  // The manifest comes last, so that no runtime can import an archive that was cut short.
  documents.set("manifest.json", JSON.stringify(manifest));

  return tarOf(async (archive) => {
    for (const { layer, digest, size } of layers.values())
      await pipeline(layerArchive(layer), archive.entry({ name: `${digest}.tar`, size, mtime }));
    for (const [name, content] of documents) archive.entry({ name, mtime }, content);
  });
}
