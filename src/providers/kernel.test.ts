import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { release, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { isOlder, kernelInspection, kernelProblems, parseKernel } from "./kernel.ts";

const index = `lib/modules/${release()}/modules.dep`;

/** Runs the real script on a made-up root. `modprobe` is the body of that program, which gets the module's name as $3. */
function inspect(files, modprobe) {
  const root = mkdtempSync(join(tmpdir(), "keelson-kernel-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const program = `#!/bin/sh\n[ "$1" = --dry-run ] || exit 9\n${modprobe}`;
  for (const [path, content] of Object.entries({ "proc/filesystems": "", ...files, "bin/modprobe": program })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o755 });
  }
  const script = kernelInspection(["overlay", "br_netfilter", "vxlan"], root);
  const env = { PATH: `${root}/bin:/usr/bin:/bin` };
  return parseKernel(execFileSync("sh", ["-ec", script], { env, encoding: "utf8" }));
}

test("a module that is not loaded yet, as after a reboot, is no problem", () => {
  expect(inspect({ [index]: "" }, "echo insmod $3.ko")).toEqual({
    release: release(),
    missingModules: [],
    forbiddenModules: [],
  });
});

test("a kernel with everything built in needs no modprobe", () => {
  const files = { "proc/filesystems": "nodev\toverlay\n", "proc/sys/net/bridge/bridge-nf-call-iptables": "1" };
  expect(inspect(files, "exit 1").missingModules).toEqual([]);
});

test("with no index of modules, only those that always show are missed", () => {
  expect(inspect({}, "exit 1").missingModules).toEqual(["overlay", "br_netfilter"]);
  expect(inspect({ [index]: "", "sys/module/overlay/refcnt": "1" }, "exit 1").missingModules).toEqual([
    "br_netfilter",
    "vxlan",
  ]);
});

test("a module that a hardening guide has turned off is told apart", () => {
  const facts = inspect({ [index]: "" }, '[ "$3" != overlay ] || echo "install /bin/false "');
  expect([...kernelProblems(facts, { modules: [] }, "rhel")]).toMatchObject([
    { result: "error", message: "modprobe is told not to load overlay" },
  ]);
});

test.each([
  ["4.18.0-553.el8_10.x86_64", true],
  ["5.4.0-216-generic", true],
  ["5.10.0-35-amd64", true],
  ["5.13.0", false],
  ["5.14.0-570.12.1.el9_6.x86_64", false],
  ["6.12.48+deb13-amd64", false],
  ["", false],
])("whether %j is older than 5.13", (kernel, expected) => {
  expect(isOlder(kernel, "5.13")).toBe(expected);
});
