import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { ociArchive, tarOf } from "../../../test/support/oci-archive.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { readDocuments, withDocuments } from "./archive.ts";
import { checkPlatforms, contentsOf } from "./contents.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-images-"));
afterAll(() => rmSync(directory, { recursive: true }));

let files = 0;
function saved(content) {
  const path = join(directory, `${++files}.tar`);
  writeFileSync(path, content);
  return path;
}

const read = async (archive, platforms = ["linux/amd64"]) => contentsOf(await readDocuments(saved(archive)), platforms);
const named = (name) => ({ "org.opencontainers.image.ref.name": name });
const dockerArchive = (architecture) =>
  tarOf({
    "./manifest.json": JSON.stringify([{ Config: "config.json", RepoTags: ["shop:1"], Layers: [] }]),
    "./config.json": JSON.stringify({ os: "linux", architecture }),
  });

test("an OCI archive is named by its reference, and is rewritten once so that both runtimes find that name", async () => {
  const path = saved(await ociArchive({ annotations: named("shop:1"), architectures: ["amd64"] }));
  const { images, additions } = contentsOf(await readDocuments(path), ["linux/amd64"]);
  const name = "docker.io/library/shop:1";
  expect(images).toEqual([{ name, platforms: ["linux/amd64"] }]);

  const rewritten = await buffer(withDocuments(path, additions));
  expect(await buffer(withDocuments(path, additions))).toEqual(rewritten);
  const documents = await readDocuments(saved(rewritten));
  expect(documents.get("index.json").manifests[0].annotations["io.containerd.image.name"]).toBe(name);
  const [{ Config, RepoTags, Layers }] = documents.get("manifest.json");
  expect([documents.get(Config).architecture, RepoTags, Layers.length]).toEqual(["amd64", [name], 1]);
  expect(await read(rewritten)).toEqual({ images, additions: new Map() });
});

test("Docker is given the build that suits the cluster, and an attestation is no platform", async () => {
  const archive = await ociArchive({ annotations: named("a/b:1"), architectures: ["unknown", "amd64", "arm64"] });
  const documents = await readDocuments(saved(archive));
  const { images, additions } = contentsOf(documents, ["linux/arm64"]);
  expect(images[0].platforms).toEqual(["linux/amd64", "linux/arm64"]);
  expect(documents.get(additions.get("manifest.json")[0].Config).architecture).toBe("arm64");
});

test("an archive of Docker's is kept as it is", async () => {
  expect(await read(await dockerArchive("amd64"))).toEqual({
    images: [{ name: "docker.io/library/shop:1", platforms: ["linux/amd64"] }],
    additions: new Map(),
  });
});

test("a reference that is only a tag is refused as that", async () => {
  await expect(read(await ociArchive({ annotations: named("latest") }))).rejects.toThrow('"latest" is only a tag');
});

test("an image is refused if no machine can run it, and warned of if only some can", async () => {
  const { images } = await read(await dockerArchive("arm64"));
  expect(() => checkPlatforms(images, ["linux/amd64"])).toThrow(
    "docker.io/library/shop:1 is built for linux/arm64, and the cluster's machines are linux/amd64",
  );
  expect(checkPlatforms(images, ["linux/amd64", "linux/arm64"])).toEqual([
    expect.stringContaining("will not run on the linux/amd64 machines"),
  ]);
  expect(checkPlatforms(images, ["linux/arm64"])).toEqual([]);
});

test.each([
  ["zstd", "28b52ffd0458"],
  ["xz", "fd377a585a000004"],
  ["bzip2", "425a6839"],
])("an archive that is compressed with %s is called that", async (name, start) => {
  await expect(read(Buffer.from(start, "hex"))).rejects.toThrow(`that archive is compressed with ${name}`);
});

test("an archive that is cut short or overwritten anywhere is read or refused, and nothing else", async () => {
  const whole = await ociArchive({ annotations: named("shop:1"), architectures: ["amd64", "arm64"] });
  const damage = fc.tuple(fc.nat(whole.length), fc.nat(whole.length), fc.uint8Array({ maxLength: 8 }));
  const isReadOrRefused = fc.asyncProperty(damage, async ([length, offset, bytes]) => {
    const overwritten = Buffer.from(whole);
    Buffer.from(bytes).copy(overwritten, offset);
    for (const archive of [whole.subarray(0, length), overwritten])
      await read(archive).catch((error) => expect(error).toBeInstanceOf(KeelsonError));
  });
  await fc.assert(isReadOrRefused, { seed: 1, numRuns: 100 });
});

test("an index that lists itself ends", () => {
  const entry = { digest: "sha256:aa", annotations: named("loop:1") };
  const index = { manifests: Array(1000).fill(entry) };
  const documents = new Map([
    ["index.json", { manifests: [entry] }],
    ["blobs/sha256/aa", index],
  ]);
  expect(() => contentsOf(documents, [])).toThrow("lists docker.io/library/loop:1, and does not hold it");
});
