/** `keelson cache`, on a cache of the test's own that several homes use. */
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { writeClaim } from "../../src/artifacts/cache/claims.ts";
import { imagePath } from "../../src/providers/local/image.ts";
import { pinnedNode } from "../../src/releases/releases.ts";
import { sha256 } from "../../src/system/digest.ts";
import { tryLock } from "../../src/system/file-lock.ts";
import { Site } from "../support/site.ts";

let site: Site;
let cache: string;
let otherHome: string;

const uuid = "0badcafe-0000-4000-8000-000000000000";
const programs = ["given-0.1.9", "wanted-0.1.9", "former-0.1.9", "unused-0.1.9", `node-${pinnedNode}`];
const [oldImage, usedImage] = ["bookworm-amd64-aaaaaaaaaaaa", "bookworm-amd64-bbbbbbbbbbbb"];

function put(path, content = "content") {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

beforeEach(() => {
  site = new Site();
  cache = join(site.directory, "cache");
  otherHome = join(site.directory, "other-home");
  site.env.KEELSON_CACHE = cache;
  for (const name of programs) {
    put(join(cache, "blobs", sha256(name)));
    put(join(cache, "index", `${name}-amd64`), JSON.stringify({ sha256: sha256(name), size: 7 }));
  }
  for (const image of [oldImage, `${oldImage}-runtime-cccccccccccc`, usedImage, basename(imagePath(cache)), "notes"])
    put(join(cache, "machines", image, "file"));
  put(join(cache, "downloads/half"));
  put(join(cache, "not-keelsons"));
  put(join(cache, "charmhub/files", sha256("a charm")));

  // This cluster is stopped, and one of its machines is on an older image and still starts from an older program.
  const machine = join(otherHome, "clusters", uuid, "local/machines/control-0");
  mkdirSync(join(machine, "upper/var/lib/keelson/artifacts", sha256("former-0.1.9").slice(0, 16)), { recursive: true });
  symlinkSync(join(cache, "machines", usedImage), join(machine, "lower"));
  const needs = { blobs: [sha256("given-0.1.9")], artifacts: ["wanted@0.1.9"], isFetching: false };
  writeClaim(cache, { home: otherHome, clusters: [{ name: "shop", uuid, ...needs }] });
});
afterEach(() => site.close());

const programsLeft = () => programs.filter((name) => existsSync(join(cache, "blobs", sha256(name))));
const imagesLeft = () => readdirSync(join(cache, "machines")).sort();

test("cleaning needs confirming, and leaves what another home's cluster needs and what the next one would use", async () => {
  expect(await site.run("cache", "show")).toContain(`It is used by shop in ${otherHome}.`);
  const unconfirmed = await site.try("cache", "clean");
  expect(unconfirmed).toMatchObject({ code: 2, stderr: expect.stringContaining(`- machine image ${oldImage} (`) });
  expect(programsLeft()).toEqual(programs);

  await site.run("cache", "clean", "--yes");
  expect(programsLeft()).toEqual(programs.filter((name) => !name.startsWith("unused")));
  expect(readdirSync(join(cache, "index"))).toHaveLength(4);
  expect(imagesLeft()).toEqual([usedImage, "notes", basename(imagePath(cache))]);
  expect(readdirSync(join(cache, "downloads"))).toEqual([]);
  expect(readdirSync(join(cache, "charmhub/files"))).toHaveLength(1);
  expect(existsSync(site.home)).toBe(false);
});

test("with --all it leaves only what clusters need, and what it does not recognize", async () => {
  await site.run("cache", "clean", "--all", "--yes");
  expect([programsLeft(), imagesLeft()]).toEqual([programs.slice(0, 3), [usedImage, "notes"]]);
  expect(readdirSync(join(cache, "charmhub/files"))).toEqual([]);
  rmSync(otherHome, { recursive: true });
  await site.run("cache", "clean", "--all", "--yes");
  expect([programsLeft(), imagesLeft(), existsSync(join(cache, "not-keelsons"))]).toEqual([[], ["notes"], true]);
});

test("nothing is removed during a download, or while a home's note cannot be read", async () => {
  const release = tryLock(join(cache, "downloads.lock"));
  const during = await site.try("cache", "clean", "--yes").finally(release);
  expect(during).toMatchObject({ code: 2, stderr: expect.stringContaining("is being downloaded") });
  put(join(cache, "homes/damaged.json"), "{");
  expect((await site.try("cache", "clean", "--yes")).stderr).toContain("damaged.json, which says what");
  expect(programsLeft()).toEqual(programs);
});
