/** Archives in OCI's image layout, as Podman, skopeo and BuildKit write them. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { repository } from "./site.ts";

const media = "application/vnd.oci.image";
const digestOf = (content) => `sha256:${createHash("sha256").update(content).digest("hex")}`;
export const thisArchitecture = process.arch === "x64" ? "amd64" : process.arch;

/** A name that ends in a slash is a directory. */
export function tarOf(members) {
  const archive = pack();
  for (const [name, content] of Object.entries(members))
    archive.entry({ name, type: name.endsWith("/") ? "directory" : "file", mode: 0o755, mtime: new Date(0) }, content);
  archive.finalize();
  return buffer(archive);
}

/** One image, of one layer with these files. With several architectures it is an index of builds. */
export async function ociArchive({ annotations, files = { file: "content" }, architectures = [thisArchitecture] }) {
  const members = { "blobs/": "", "blobs/sha256/": "", "oci-layout": '{"imageLayoutVersion": "1.0.0"}' };
  const add = (type, value) => {
    const content = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
    const digest = digestOf(content);
    members[`blobs/${digest.replace(":", "/")}`] = content;
    return { mediaType: `${media}.${type}`, digest, size: content.length };
  };
  const layer = await tarOf(files);
  const builds = architectures.map((architecture) => {
    const platform = { architecture, os: architecture === "unknown" ? "unknown" : "linux" };
    const rootfs = { type: "layers", diff_ids: [digestOf(layer)] };
    const manifest = {
      schemaVersion: 2,
      config: add("config.v1+json", { ...platform, config: {}, rootfs }),
      layers: [add("layer.v1.tar+gzip", gzipSync(layer))],
    };
    return { ...add("manifest.v1+json", manifest), platform: architectures.length > 1 ? platform : undefined };
  });
  const top = builds.length > 1 ? add("index.v1+json", { schemaVersion: 2, manifests: builds }) : builds[0];
  members["index.json"] = JSON.stringify({ schemaVersion: 2, manifests: [{ ...top, annotations }] });
  return tarOf(members);
}

/** An image with `/busybox` in it, named as Podman names one: by OCI's annotation alone. */
export function busyboxArchive(name) {
  const files = { busybox: readFileSync(`${repository}/node_modules/.cache/test-tools/busybox`) };
  return ociArchive({ annotations: { "org.opencontainers.image.ref.name": name }, files });
}
