/** The commands run as they do on a node, with this machine's tar, in a directory of the test's own. */
import { spawnSync } from "node:child_process";
import {
  chmodSync,
  chownSync,
  linkSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { afterEach, beforeEach, expect, test } from "vitest";
import { archivesIn } from "./archives.ts";

let root;
let archives;
const at = (...parts) => join(root, ...parts);
const run = ([program, ...args], input?) => spawnSync(program, args, { input });

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "keelson-archives-"));
  archives = archivesIn(at("volumes"));
  mkdirSync(at("volumes/old/deep"), { recursive: true });
  mkdirSync(at("outside"));
  writeFileSync(at("outside/secret"), "untouched");
});
afterEach(() => rmSync(root, { recursive: true }));

test("files come back with their owners, modes and links, and a link's target is not read", () => {
  const owner = process.getuid() === 0 ? 1234 : process.getuid();
  const odd = "deep/a $(b)\n'c'";
  writeFileSync(at("volumes/old", odd), "precious");
  chownSync(at("volumes/old", odd), owner, -1);
  chmodSync(at("volumes/old", odd), 0o4751);
  chmodSync(at("volumes/old"), 0o777);
  linkSync(at("volumes/old", odd), at("volumes/old/twin"));
  symlinkSync(at("outside"), at("volumes/old/link"));
  const saved = run(archives.saveCommand("old"));
  expect([saved.status, run(archives.restoreCommand("new"), saved.stdout).status]).toEqual([0, 0]);
  expect(lstatSync(at("volumes/new", odd))).toMatchObject({ uid: owner, mode: 0o104751, nlink: 2, size: 8 });
  expect([lstatSync(at("volumes/new")).mode, readlinkSync(at("volumes/new/link"))]).toEqual([0o40777, at("outside")]);
});

test("a volume that has gone is a failure with its cause", () => {
  const { status, stderr } = run(archives.saveCommand("none"));
  expect([status, stderr.toString()]).toEqual([1, expect.stringContaining("No such file")]);
});

test("an archive that is cut short makes no volume, and one that exists is left alone", () => {
  const { stdout } = run(archives.saveCommand("old"));
  for (const length of [0, stdout.length - 9])
    expect(run(archives.restoreCommand("new"), stdout.subarray(0, length)).status).toBe(archives.badArchive);
  mkdirSync(at("volumes/used"));
  expect(run(archives.restoreCommand("used"), stdout).status).toBe(0);
  expect([readdirSync(at("volumes")), readdirSync(at("volumes/used"))]).toEqual([["old", "used"], []]);
});

const link = (name, linkname, type = "symlink") => ({ name, linkname, type });

test.each([
  ["a name with ..", () => [{ name: "../../outside/secret" }]],
  ["an absolute name", () => [{ name: at("outside/secret") }]],
  ["a file under an absolute link", () => [link("door", at("outside")), { name: "door/secret" }]],
  ["a file under a link that climbs", () => [link("door", "../../outside"), { name: "door/secret" }]],
  ["a file under a chain of links", () => [link("a", "b"), link("b", at("outside")), { name: "a/secret" }]],
  ["a file over a link", () => [link("door", at("outside/secret")), { name: "door" }]],
  ["a hard link", () => [link("twin", at("outside/secret"), "link")]],
  ["a hard link that climbs", () => [link("twin", "../../outside/secret", "link")]],
  ["a hard link under a link", () => [link("door", at("outside")), link("twin", "door/secret", "link")]],
])("%s does not reach outside the volume", async (_, entries) => {
  const archive = pack();
  for (const entry of entries())
    archive.entry({ uid: process.getuid(), gid: process.getgid(), ...entry }, entry.type ? undefined : "overwritten");
  archive.finalize();
  const { status } = run(archives.restoreCommand("new"), gzipSync(await buffer(archive)));
  expect([0, archives.badArchive]).toContain(status);
  expect([readdirSync(at("outside")), readFileSync(at("outside/secret"), "utf8")]).toEqual([["secret"], "untouched"]);
  expect(lstatSync(at("outside/secret")).nlink).toBe(1);
  expect(readdirSync(at("volumes"))).toEqual(status === 0 ? ["new", "old"] : ["old"]);
});
