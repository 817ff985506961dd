import { mkdirSync, mkdtempSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { attachImage } from "./disk.ts";
import { imagePath } from "./image.ts";
import { machineRecipe } from "./recipe.ts";

const firstImage = `bookworm-${hostArchitecture()}-d97a264bce3c`;
let root;
let machine;
let built;

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "keelson-disk-"));
  machine = join(root, "machine");
  mkdirSync(machine);
  built = [];
});
afterEach(() => rmSync(root, { recursive: true }));

async function attach() {
  await attachImage(machine, async (recipe) => {
    built.push(recipe.suite);
    mkdirSync(imagePath(root, recipe), { recursive: true });
    return imagePath(root, recipe);
  });
  return readlinkSync(join(machine, "lower"));
}

test("a new machine gets Debian 13, and gets it again if the cache is emptied", async () => {
  expect(await attach()).toBe(imagePath(root));
  rmSync(join(root, "machines"), { recursive: true });
  expect(await attach()).toBe(imagePath(root));
  expect(built).toEqual(["trixie", "trixie"]);
});

test("a machine of the first release keeps the very image that it has", async () => {
  const image = join(root, "elsewhere", firstImage);
  mkdirSync(image, { recursive: true });
  symlinkSync(image, join(machine, "lower"));
  expect(await attach()).toBe(image);
  expect(built).toEqual([]);
});

test("one whose image has gone gets the first release's image again, even after a build that failed", async () => {
  symlinkSync(join(root, "gone", firstImage), join(machine, "lower"));
  await expect(attachImage(machine, () => Promise.reject(new Error("no network")))).rejects.toThrow("no network");
  expect(basename(await attach())).toBe(firstImage);
});

test("a machine's own recipe outlasts a change of the one for new machines", async () => {
  const earlier = { ...machineRecipe, packages: ["systemd"] };
  writeFileSync(join(machine, "recipe.json"), JSON.stringify(earlier));
  symlinkSync(join(root, "gone"), join(machine, "lower"));
  expect(await attach()).toBe(imagePath(root, earlier));
});
