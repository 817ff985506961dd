/** Only the functions at the top of the script are run, so nothing is installed. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findProgram } from "../../src/system/files.ts";
import { repository } from "../support/site.ts";

const script = readFileSync(join(repository, "scripts/setup"), "utf8");
const functions = script.slice(script.indexOf("say() {"), script.indexOf("install_missing() {"));

test.each([
  ["apt-get", "ID=ubuntu", "apt-get install debootstrap iproute2 openssh-client g++"],
  ["dnf", "ID=fedora", "dnf install debootstrap iproute openssh-clients gcc-c++"],
  [
    "dnf",
    'ID="rocky"\nID_LIKE="rhel centos fedora"',
    "dnf install epel-release && dnf install debootstrap iproute openssh-clients gcc-c++",
  ],
  ["zypper", "ID=opensuse-leap", "zypper install debootstrap iproute2 openssh-clients gcc-c++"],
  ["pacman", "ID=arch", "pacman -S --needed debootstrap iproute2 openssh gcc"],
])("with %s and %j, set-up names that system's packages", (manager, osRelease, expected) => {
  const directory = mkdtempSync(join(tmpdir(), "keelson-setup-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  writeFileSync(join(directory, manager), "", { mode: 0o755 });
  writeFileSync(join(directory, "os-release"), osRelease);
  symlinkSync(findProgram("grep"), join(directory, "grep"));
  const text = `${functions.replace("/etc/os-release", "os-release")}\ninstall_command debootstrap iproute2 openssh-client g++`;
  const options = { cwd: directory, env: { PATH: directory }, encoding: "utf8" };
  expect(execFileSync("/bin/sh", ["-euc", text], options).trim()).toBe(expected);
});
