import { mkdtempSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { ZipFile } from "yazl";
import { Blobs } from "./blobs.ts";
import { CharmBlobs } from "./charm-blobs.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-"));
const blobStore = new CharmBlobs(new Blobs(directory));
afterAll(() => rmSync(directory, { recursive: true }));

function zipOf(files = {}, links = {}) {
  const zip = new ZipFile();
  for (const [path, text] of Object.entries({ "metadata.yaml": "name: thing", dispatch: "", ...files }))
    zip.addBuffer(Buffer.from(text), path);
  for (const [path, target] of Object.entries(links)) zip.addBuffer(Buffer.from(target), path, { mode: 0o120777 });
  zip.end();
  return buffer(zip.outputStream);
}
const add = async (archive) => blobStore.add([await archive]);
const renamed = async (archive, from, to) =>
  Buffer.from((await archive).toString("latin1").replaceAll(from, to), "latin1");

test("a Juju charm's declarations are read, and what it will lack is named", async () => {
  const files = {
    "metadata.yaml":
      "name: thing\nprovides: {web: http}\nresources: {snap: {filename: a.snap}, image: {type: oci-image}}",
    "config.yaml":
      "options: {lit: {type: boolean, default: yes}, name: {type: string, default: 7}, unset: {type: int, default: }}",
  };
  const { meta } = await add(zipOf(files, { "hooks/install": "../dispatch" }));
  expect(meta).toMatchObject({
    endpoints: { web: { interface: "http", role: "provider" } },
    options: { lit: { default: true }, name: { default: "7" }, unset: { type: "int", default: undefined } },
    resources: { snap: { filename: "a.snap" } },
    unmet: ["the oci-image resource image"],
  });
});

test.each([
  ["a path that climbs", () => renamed(zipOf({ "xx/evil": "" }), "xx/evil", "../evil"), "invalid relative path"],
  ["an absolute path", () => renamed(zipOf({ "xetc/evil": "" }), "xetc/evil", "/etc/evil"), "absolute path"],
  ["a link that climbs", () => zipOf({}, { "a/b": "../../etc" }), "leads outside"],
  ["an absolute link", () => zipOf({}, { a: "/etc" }), "leads outside"],
  ["a link that climbs through another", () => zipOf({}, { a: ".", b: "a/.." }), "leads outside"],
  ["a file under a link", () => zipOf({ "a/file": "" }, { a: "hooks" }), "through a link"],
  ["what is no zip", () => Buffer.from("hello"), "bad charm archive"],
  ["a sidecar charm", () => zipOf({ "metadata.yaml": "name: a\ncontainers: {web: {}}" }), "sidecar"],
  [
    "block storage",
    () => zipOf({ "metadata.yaml": "name: a\nstorage: {data: {type: block}}" }),
    "block storage (data)",
  ],
  [
    "a resource that climbs",
    () => zipOf({ "metadata.yaml": "name: a\nresources: {b: {filename: ../c}}" }),
    "no directory",
  ],
  [
    "bad metadata",
    () => zipOf({ "metadata.yaml": "name: a\nrequires: {db: {}}" }),
    "metadata.yaml: requires.db.interface",
  ],
])("%s is refused, and not kept", async (_, make, message) => {
  const before = readdirSync(directory);
  await expect(add(make())).rejects.toThrow(message);
  expect(readdirSync(directory)).toEqual(before);
});

test("a default in another encoding is refused, and never changed", async () => {
  const config = Buffer.from("options: {word: {type: string, default: café}}", "latin1");
  await expect(add(zipOf({ "config.yaml": config }))).rejects.toThrow("config.yaml holds bytes that are not UTF-8");
});

test("an archive that is too large, packed or unpacked, is refused with the limit", async () => {
  const archive = await zipOf();
  archive.writeUInt32LE(2 ** 30 + 1, archive.indexOf("PK\x01\x02", 0, "latin1") + 24);
  await expect(add(archive)).rejects.toThrow("at most 1024 MiB, unpacked");
  await expect(add(Buffer.alloc(256 * 2 ** 20 + 1))).rejects.toThrow("at most 256 MiB, packed");
});

test("only archives that are old and unused are swept", async () => {
  const [used, fresh] = [await add(zipOf({ used: "" })), await add(zipOf({ fresh: "" }))].map(
    ({ blob }) => blob.sha256,
  );
  await add(zipOf({ stale: "" }));
  for (const name of readdirSync(directory)) if (name !== fresh) utimesSync(join(directory, name), 0, 0);
  await blobStore.sweep((name) => name === used);
  expect(readdirSync(directory).sort()).toEqual([used, fresh].sort());
});

test("each user has a quota for archives that nothing uses", async () => {
  const { length } = await zipOf({ a: "" });
  const small = new CharmBlobs(new Blobs(join(directory, "small")), { bytes: 2 * length, archives: 10 });
  const upload = async (file, user) => small.add([await zipOf({ [file]: "" })], user);
  const first = await zipOf({ a: "" });
  const { blob } = await small.add([first], "ann");
  await upload("b", "ann");
  await expect(upload("c", "ann")).rejects.toThrow("uploaded and not deployed");
  expect(readdirSync(small.blobs.directory)).toHaveLength(2);

  await small.add([first], "ann");
  await upload("d", "bob");
  await small.sweep((name) => name === blob.sha256);
  await upload("c", "ann");
  expect(readdirSync(small.blobs.directory)).toHaveLength(4);
});

test("a resource may hold anything or nothing, counts against the same quota, and has a limit of its own", async () => {
  const small = new CharmBlobs(new Blobs(join(directory, "resources")), { bytes: 10, archives: 10 });
  const empty = await small.addResource([], "ann");
  expect(await small.find(empty.sha256)).toEqual({ sha256: empty.sha256, size: 0 });
  await expect(small.addResource([Buffer.alloc(11)], "ann")).rejects.toThrow("uploaded and not deployed");
  await expect(small.addResource([{ length: 2 ** 30 + 1 }])).rejects.toThrow("a resource may be at most 1024 MiB");
  expect(readdirSync(small.blobs.directory)).toEqual([empty.sha256]);
});
