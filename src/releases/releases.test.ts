import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { releases } from "./releases.ts";

test("the manual's table is this table", () => {
  const manual = readFileSync(join(import.meta.dirname, "../../docs/versions.md"), "utf8");
  const rows = releases.map(({ endOfLife, upstream: { kubernetes, etcd, coredns, containerd, runc, cni } }) => {
    return `| ${[kubernetes, endOfLife, etcd, coredns, containerd, runc, cni].join(" | ")} |`;
  });
  expect(manual.match(/^\| 1\.\d+\.\d+ \|.*$/gm)).toEqual(rows.toReversed());
});
