import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parseSpec } from "../../spec/cluster-file.ts";
import { lookUpScript, lookUpWarning } from "./name-lookup.ts";

const directory = mkdtempSync(join(tmpdir(), "keelson-lookup-"));
afterAll(() => rmSync(directory, { recursive: true }));
// This `getent` sends no query, and knows one name.
writeFileSync(join(directory, "getent"), '#!/bin/sh\n[ "$2" = known.test ]\n', { mode: 0o755 });

function unresolvedIn(list, settings = "") {
  const [listFile, settingsFile, absent] = ["list", "settings", "absent"].map((name) => join(directory, name));
  writeFileSync(listFile, list);
  writeFileSync(settingsFile, settings);
  const script = lookUpScript([absent, listFile], [absent, settingsFile]);
  const env = { PATH: `${directory}:${process.env.PATH}` };
  return execFileSync("sh", ["-ec", script], { env, encoding: "utf8" }).trim();
}

test.each([
  ["deb [arch=amd64] http://apt.test/debian stable main\n", "apt.test"],
  ["Types: deb\nURIs: https://ann:secret@apt.test:8443/ubuntu\n", "apt.test"],
  ["[baseos]\nmirrorlist=https://mirrors.test/list?repo=$releasever\n", "mirrors.test"],
  ["deb http://apt.test/ ./\ndeb http://known.test/ ./\n", ""],
  ["# See https://help.test/ for more.\ndeb http://192.0.2.1:8080/ ./\n", ""],
  ["deb file:/srv/packages ./\n", ""],
])("of %j, what cannot be found is %j", (list, name) => expect(unresolvedIn(list)).toBe(name));

test("a package manager that has a proxy needs no names", () => {
  const list = "deb http://apt.test/ ./\n";
  expect(unresolvedIn(list, 'Acquire::http::Proxy "http://192.0.2.1:3128";\n')).toBe("");
  expect(unresolvedIn(list, "[main]\nproxy=http://192.0.2.1:3128\n")).toBe("");
  expect(unresolvedIn(list, 'Acquire::http::Proxy "DIRECT";\n')).toBe("apt.test");
});

function warningFor(provider, more = {}, stdout = "apt.test\n") {
  const file = {
    name: "demo",
    provider: { type: "openstack", externalNetwork: "public", ...provider },
    nodeGroups: { control: { role: "control-plane", flavor: "small", image: "debian" } },
    ...more,
  };
  return lookUpWarning(
    { attempt: async () => ({ stdout }) },
    parseSpec(file, () => []),
    "control-0",
  );
}

test("the remedy fits the network", async () => {
  expect(await warningFor({})).toMatch(/^control-0 cannot look up apt\.test.*as `provider.settings.dns_nameserver`/);
  expect(await warningFor({ settings: { dns_nameserver: "192.0.2.53" } })).toContain("can reach 192.0.2.53");
  expect(await warningFor({ fixedNetwork: "net" })).toContain("Give its subnet a name server");
});

test("there is no warning where the look-up works, or the cluster has a proxy", async () => {
  expect(await warningFor({}, {}, "\n")).toBeUndefined();
  expect(await warningFor({}, { network: { proxy: { http: "http://192.0.2.1:3128" } } })).toBeUndefined();
});
