import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { busyGauge } from "./v8-tuning.ts";

const steadily = (share, seconds) => Array.from({ length: seconds + 1 }, (_, second) => second * share * 1e6);
const isBusy = (samples) => samples.some(busyGauge());

test("light work does not make a controller busy, however long it goes on", () => {
  expect(isBusy(steadily(0.2, 3600))).toBe(false);
});

test("a controller that has a whole core at work is busy after three seconds", () => {
  expect(isBusy(steadily(1, 2))).toBe(false);
  expect(isBusy(steadily(1, 3))).toBe(true);
});

test("a third of a core is enough, if it lasts", () => {
  expect(isBusy(steadily(1 / 3, 10))).toBe(true);
});

/** Makes objects that outlive a collection, which is what has V8 enlarge their space, and prints its size in MiB. */
const workload = `
  const kept = [];
  for (let index = 0; index < 3_000_000; index++) kept[index % 50_000] = [index];
  const spaces = require("node:v8").getHeapSpaceStatistics();
  console.log(spaces.find((each) => each.space_name === "new_space").space_size / 2 ** 20);
`;

test("this Node.js knows the flags, and they keep the space for new objects small", async () => {
  const source = fileURLToPath(new URL("v8-tuning.ts", import.meta.url));
  const { outputFiles } = await build({ entryPoints: [source], bundle: true, platform: "node", write: false });
  const runAfter = (preparation) =>
    spawnSync(process.execPath, ["-"], { input: outputFiles[0].text + preparation + workload, encoding: "utf8" });

  // The exact size depends on the version of V8, and on how far a collection has come.
  expect(Number.parseFloat(runAfter("").stdout)).toBeGreaterThan(16);
  const tuned = runAfter("tuneV8();");
  expect(tuned.stderr).toBe("");
  expect(Number.parseFloat(tuned.stdout)).toBeLessThan(16);
});
