import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { inventoryOf } from "./inventory.ts";

test.each(["blobs/half.tmp", "charmhub/files/half.part"])("%s is unfinished work after an hour at rest", (name) => {
  const cache = mkdtempSync(join(tmpdir(), "keelson-"));
  onTestFinished(() => {
    vi.useRealTimers();
    rmSync(cache, { recursive: true });
  });
  const path = join(cache, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, "half");
  expect(inventoryOf(cache, [])).toEqual([]);
  vi.setSystemTime(Date.now() + 61 * 60_000);
  expect(inventoryOf(cache, [])).toMatchObject([{ kind: "unfinished work", path }]);
});
