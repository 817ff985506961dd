import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { run } from "../../../system/processes/run.ts";
import { nodeNameScript } from "./node-name.ts";

test.each([
  ["has the node's name", hostname().toLowerCase(), ""],
  ["has been renamed", "its-first-name", "--hostname-override=its-first-name"],
])("the kubelet's flag, on a host that %s", async (_, nodeName, flag) => {
  const directory = mkdtempSync(join(tmpdir(), "keelson-node-name-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  await run(["/bin/sh", "-c", nodeNameScript, "sh", nodeName, join(directory, "run/env")]);
  expect(readFileSync(join(directory, "run/env"), "utf8")).toBe(`KUBELET_NODE_NAME=${flag}\n`);
});
