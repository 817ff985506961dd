/** Puts images of the tests' own making in the mirror's registry. */
import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { thisArchitecture } from "../support/oci-archive.ts";

const media = {
  index: "application/vnd.docker.distribution.manifest.list.v2+json",
  manifest: "application/vnd.docker.distribution.manifest.v2+json",
  config: "application/vnd.docker.container.image.v1+json",
  layer: "application/vnd.docker.image.rootfs.diff.tar.gzip",
};

/** They come first in every index and cannot run, so that a client that takes the wrong build is found out. */
const otherPlatforms = [
  { os: "linux", architecture: "s390x" },
  { os: "windows", architecture: thisArchitecture },
];

const digestOf = (content) => `sha256:${createHash("sha256").update(content).digest("hex")}`;
const json = (value) => Buffer.from(JSON.stringify(value));

/** Returns a layer as a tar archive. Each entry is a header of `tar-stream`'s, with its `content` if it is a file. */
export function layerOf(entries) {
  const archive = pack();
  for (const { content, ...header } of entries) archive.entry({ mode: 0o755, mtime: new Date(0), ...header }, content);
  archive.finalize();
  return buffer(archive);
}

async function call(method, url, body?, headers = {}) {
  const response = await fetch(url, { method, body, headers });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${url} answered ${response.status}: ${text}`);
  return response;
}

async function pushBlob(repository, mediaType, content) {
  const digest = digestOf(content);
  const { headers } = await call("POST", `${repository}/blobs/uploads/`);
  const upload = new URL(headers.get("location"), repository);
  upload.searchParams.set("digest", digest);
  await call("PUT", upload, content, { "content-type": "application/octet-stream" });
  return { mediaType, digest, size: content.length };
}

async function pushManifest(repository, mediaType, fields, tag?) {
  const content = json({ schemaVersion: 2, mediaType, ...fields });
  const digest = digestOf(content);
  await call("PUT", `${repository}/manifests/${tag ?? digest}`, content, { "content-type": mediaType });
  return { mediaType, digest, size: content.length };
}

async function pushBuild(repository, platform, layers, config) {
  const rootfs = { type: "layers", diff_ids: layers.map(digestOf) };
  const manifest = {
    config: await pushBlob(repository, media.config, json({ ...platform, config, rootfs })),
    layers: [],
  };
  for (const layer of layers)
    manifest.layers.push(await pushBlob(repository, media.layer, gzipSync(layer, { level: 1 })));
  return { ...(await pushManifest(repository, media.manifest, manifest)), platform };
}

function locate(mirror, name) {
  const [, repository, tag] = /^(.+):([^:/]+)$/.exec(name);
  return { repository: `${mirror}/v2/${repository}`, tag };
}

/**
 * Pushes a multi-platform index, and returns its digest. `mirror` is the mirror's URL, `name` is whole, as in
 * `docker.io/library/busybox:1`, `layers` are tar archives, and `config` has `Entrypoint`, `User` and their kin.
 */
export async function pushImage(mirror, name, { layers, config = {} }) {
  const { repository, tag } = locate(mirror, name);
  const standIn = await layerOf([{ name: "stand-in", content: "This build is for another platform.\n" }]);
  const manifests = [];
  for (const platform of otherPlatforms) manifests.push(await pushBuild(repository, platform, [standIn], config));
  manifests.push(await pushBuild(repository, { os: "linux", architecture: thisArchitecture }, layers, config));
  return (await pushManifest(repository, media.index, { manifests }, tag)).digest;
}

/** The registry keeps its images from one run to the next. */
export async function hasImage(mirror, name) {
  const { repository, tag } = locate(mirror, name);
  return (await fetch(`${repository}/manifests/${tag}`, { method: "HEAD", headers: { accept: media.index } })).ok;
}
