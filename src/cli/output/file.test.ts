import fs, { lstatSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { destinationOf, writeOutput } from "./file.ts";

let directory;
let file;
beforeEach(() => {
  directory = mkdtempSync(join(tmpdir(), "keelson-output-"));
  file = join(directory, "archive");
});
afterEach(() => {
  vi.restoreAllMocks();
  rmSync(directory, { recursive: true });
});

test("a file with something in it is replaced only with consent", async () => {
  writeFileSync(file, "");
  await writeOutput(await destinationOf(file, {}), ["old"]);
  await expect(destinationOf(file, {})).rejects.toMatchObject({ code: "needs-confirmation" });
  await writeOutput(await destinationOf(file, { yes: true }), ["new"]);
  expect(readFileSync(file, "utf8")).toBe("new");
});

test("content that breaks off leaves the old file, and nothing beside it", async () => {
  writeFileSync(file, "old");
  const broken = async function* () {
    yield "half";
    throw new Error("broke off");
  };
  await expect(writeOutput(await destinationOf(file, { yes: true }), broken())).rejects.toThrow("broke off");
  expect([readFileSync(file, "utf8"), readdirSync(directory)]).toEqual(["old", ["archive"]]);
});

test("content that breaks off before a slow disk has made the temporary file leaves nothing", async () => {
  const { open } = fs;
  const opened = new Promise((resolve) => {
    vi.spyOn(fs, "open").mockImplementationOnce((path, flags, mode, callback) => {
      const finish = (error, descriptor) => resolve(callback(error, descriptor));
      setTimeout(() => open(path, flags, mode, finish), 100);
    });
  });
  const broken = { [Symbol.asyncIterator]: () => ({ next: () => Promise.reject(new Error("broke off")) }) };
  await expect(writeOutput(await destinationOf(file, {}), broken)).rejects.toThrow("broke off");
  await opened;
  expect(readdirSync(directory)).toEqual([]);
});

test("a file that appears meanwhile is not replaced", async () => {
  const destination = await destinationOf(file, {});
  writeFileSync(file, "theirs");
  await expect(writeOutput(destination, ["ours"])).rejects.toThrow("exists already");
  expect(readFileSync(file, "utf8")).toBe("theirs");
});

test("a link stays a link", async () => {
  const link = join(directory, "latest");
  writeFileSync(file, "old");
  symlinkSync(file, link);
  await writeOutput(await destinationOf(link, { yes: true }), ["new"]);
  expect([lstatSync(link).isSymbolicLink(), readFileSync(file, "utf8")]).toEqual([true, "new"]);
});

test("a place that cannot take a file is refused before any work is done", async () => {
  await expect(destinationOf(directory, { yes: true })).rejects.toThrow("it is a directory");
  await expect(destinationOf("/dev/null", { yes: true })).rejects.toThrow("not a regular file");
  await expect(destinationOf(join(file, "below"), {})).rejects.toThrow("no such file or directory");
});
