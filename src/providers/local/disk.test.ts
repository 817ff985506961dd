import { mkdirSync, mkdtempSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { hostArchitecture } from "../../artifacts/catalog.ts";
import { attachImage, prepareDisk } from "./disk.ts";
import { imagePath } from "./image.ts";
import { machineRecipe } from "./recipe.ts";
import { resolvConfOf } from "./resolvers.ts";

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

test("a machine gets the resolvers of the day at each boot, unless its user has taken the file over", async () => {
  const file = join(machine, "upper/etc/resolv.conf");
  const agent = { credentials: {}, runtime: { sha256: "a" }, bundle: { sha256: "b" } };
  const boot = async (resolver) => {
    const resolvConf = resolvConfOf([resolver], "10.213.0.0/24");
    await prepareDisk(machine, { hostname: "a", address: "10.213.0.2", resolvConf, agent });
    return readFileSync(file, "utf8");
  };
  expect(await boot("10.0.0.1")).toContain("nameserver 10.0.0.1");
  expect(await boot("10.0.0.2")).toContain("nameserver 10.0.0.2");
  // The first release left it so where it found no resolver that it could use.
  writeFileSync(file, "");
  expect(await boot("10.0.0.3")).toContain("nameserver 10.0.0.3");
  writeFileSync(file, "nameserver 10.9.9.9\n");
  expect(await boot("10.0.0.4")).toBe("nameserver 10.9.9.9\n");
});
