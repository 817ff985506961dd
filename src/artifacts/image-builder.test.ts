import { chmodSync, mkdtempSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { extract } from "tar-stream";
import { afterAll, expect, test } from "vitest";
import { sha256 } from "../system/digest.ts";
import { buildImages } from "./image-builder.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-image-builder-"));
afterAll(() => rmSync(directory, { recursive: true }));

function saved(name, content) {
  const path = join(directory, name);
  writeFileSync(path, content);
  return path;
}

async function membersOf(archive) {
  const entries = extract();
  entries.end(archive);
  const members = new Map();
  for await (const entry of entries) members.set(entry.header.name, { ...entry.header, content: await buffer(entry) });
  return members;
}

const build = async (...images) => buffer(await buildImages(images));
const imageOf = (...layers) => ({ name: "localhost/tool:1", layers, config: { Entrypoint: ["/tool"] } });
const parse = (member) => JSON.parse(member.content);

test("each image names its layers by their digests, and a shared layer is stored once", async () => {
  const base = { files: { "/node": saved("node", Buffer.alloc(3_000_001, "node")) } };
  const top = { files: { "/tool": saved("tool", "tool") } };
  const members = await membersOf(await build({ ...imageOf(base), name: "localhost/base:1" }, imageOf(base, top)));
  const manifest = parse(members.get("manifest.json"));
  expect(manifest.map(({ RepoTags }) => RepoTags)).toEqual([["localhost/base:1"], ["localhost/tool:1"]]);
  expect(manifest.map(({ Layers }) => Layers.length)).toEqual([1, 2]);
  for (const { Config, Layers } of manifest) {
    expect(parse(members.get(Config))).toMatchObject({
      os: "linux",
      config: { Entrypoint: ["/tool"], User: "65534:65534" },
      rootfs: { diff_ids: Layers.map((name) => `sha256:${sha256(members.get(name).content)}`) },
    });
  }
  expect([...members.keys()].filter((name) => name.endsWith(".tar"))).toHaveLength(2);
  expect([...members.keys()].at(-1)).toBe("manifest.json");
});

test("a layer holds what links lead to, in directories of root's that anyone may enter", async () => {
  const link = join(directory, "link");
  symlinkSync(saved("target", "a program"), link);
  const members = await membersOf(
    await build(imageOf({ files: { "/usr/bin/sh": link }, scratchDirectories: ["/tmp"] })),
  );
  const [{ Layers }] = parse(members.get("manifest.json"));
  expect([...(await membersOf(members.get(Layers[0]).content)).values()]).toMatchObject([
    { name: "tmp/", type: "directory", mode: 0o1777, uid: 0 },
    { name: "usr/", type: "directory", mode: 0o755, uid: 0 },
    { name: "usr/bin/", type: "directory", mode: 0o755, uid: 0 },
    { name: "usr/bin/sh", type: "file", mode: 0o555, uid: 0, content: Buffer.from("a program") },
  ]);
});

test("the same files make the same archive, whatever their places, times, modes and order", async () => {
  const original = saved("original", "one");
  const copy = saved("copy", "one");
  const other = saved("other", "two");
  utimesSync(copy, 1000, 1000);
  chmodSync(copy, 0o600);
  expect(await build(imageOf({ files: { "/a": original, "/b": other } }))).toEqual(
    await build(imageOf({ files: { "/b": other, "/a": copy } })),
  );
});

test("a file that cannot be read fails the build before any of the archive is written", async () => {
  const missing = join(directory, "missing");
  await expect(buildImages([imageOf({ files: { "/tool": missing } })])).rejects.toThrow(missing);
  await expect(buildImages([imageOf({ files: { "/tool": directory } })])).rejects.toThrow();
});
