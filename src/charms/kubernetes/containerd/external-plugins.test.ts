import { execFileSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { copiesPath, copyScript, externalPluginDirectory, removeCopies } from "./external-plugins.ts";

const names = ["bridge", "host-local", "loopback"];
let root;
const at = (path) => join(root, path);

function write(path, content) {
  mkdirSync(dirname(at(path)), { recursive: true });
  writeFileSync(at(path), content);
  return at(path);
}

function copy(version) {
  const sources = names.map((name) => write(`${version}/cni-${name}`, `${name} ${version}`));
  execFileSync("sh", ["-ec", copyScript, "sh", at("copies"), at("bin"), at("packaged"), ...sources]);
}

const contents = () => readdirSync(at("bin")).map((name) => readFileSync(at(`bin/${name}`), "utf8"));

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), "keelson-cni-"));
});
afterEach(() => rmSync(root, { recursive: true }));

test("an upgrade replaces Keelson's copies, and leaves what a network has put over one", () => {
  copy("old");
  write("bin/loopback", "theirs");
  copy("new");
  expect(contents()).toEqual(["bridge new", "host-local new", "theirs"]);
  expect(statSync(at("bin/bridge")).mode & 0o777).toBe(0o755);
});

test("a copy of the host's package is replaced, and the owner's link to that is not", () => {
  write("packaged/bridge", "packaged bridge");
  write("bin/bridge", "packaged bridge");
  symlinkSync(write("packaged/loopback", "packaged loopback"), at("bin/loopback"));
  copy("new");
  expect(contents()).toEqual(["bridge new", "host-local new", "packaged loopback"]);
});

test("an uninstall removes only the copies that are still Keelson's", () => {
  write("bin/bridge", "there before");
  copy("old");
  copy("new");
  write("bin/loopback", "theirs");
  const script = removeCopies.replace(copiesPath, at("copies")).replace(externalPluginDirectory, at("bin"));
  execFileSync("sh", ["-ec", script]);
  expect(contents()).toEqual(["there before", "theirs"]);
});
