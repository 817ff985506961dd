import { chmodSync, mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterEach, beforeEach, expect, test } from "vitest";
import { sha256 } from "../system/digest.ts";
import { realSystem } from "./real-system.ts";

const program = "the real program";
const blob = { sha256: sha256(program), size: program.length };
const system = realSystem(async () => Readable.from([Buffer.from(program)]));
let directory;
let path;

beforeEach(async () => {
  directory = mkdtempSync(join(tmpdir(), "keelson-programs-"));
  path = join(directory, "program");
  expect(await system.install(blob, path)).toBe("missing");
});

afterEach(() => rmSync(directory, { recursive: true }));

test.each([
  ["overwritten at the same size", () => writeFileSync(path, program.toUpperCase())],
  ["cut short", () => writeFileSync(path, "the")],
  ["no longer executable", () => chmodSync(path, 0o600)],
])("a program that is %s is put back", async (_, damage) => {
  damage();
  expect(await system.install(blob, path)).toBe("damaged");
  expect([readFileSync(path, "utf8"), await system.install(blob, path)]).toEqual([program, "intact"]);
});

test("a program is root's alone until it is asked for as public", async () => {
  expect(statSync(path).mode & 0o777).toBe(0o700);
  expect(await system.install(blob, path, { isPublic: true })).toBe("intact");
  const { mode, ino } = statSync(path);
  await system.install(blob, path, { isPublic: true });
  expect([mode & 0o777, statSync(path).ino, readFileSync(path, "utf8")]).toEqual([0o755, ino, program]);
});

test("a sound program that has no seal is kept, and given one", async () => {
  const { ino, mtimeMs } = statSync(path);
  utimesSync(path, new Date(), new Date());
  expect(await system.install(blob, path)).toBe("intact");
  expect(statSync(path)).toMatchObject({ ino, mtimeMs });
});

test("damage that leaves the seal whole is found only by a thorough check", async () => {
  const { atime, mtime } = statSync(path);
  writeFileSync(path, program.toUpperCase());
  utimesSync(path, atime, mtime);
  expect(await system.install(blob, path)).toBe("intact");
  expect(await system.install(blob, path, { thorough: true })).toBe("damaged");
});
