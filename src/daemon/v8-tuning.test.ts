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

/** Makes objects that outlive a collection, which is what has V8 enlarge their space. */
const youngSpaceGrowth = (preparation) => `
  const size = () => require("node:v8").getHeapSpaceStatistics().find((each) => each.space_name === "new_space").space_size;
  const work = (count) => { const kept = []; for (let i = 0; i < count; i++) kept[i % 50_000] = [i]; };
  ${preparation};
  work(100_000);
  const before = size();
  work(3_000_000);
  console.log(size() / before);
`;

test("this Node.js knows the flags, and they keep the space for new objects from growing", async () => {
  const source = fileURLToPath(new URL("v8-tuning.ts", import.meta.url));
  const { outputFiles } = await build({ entryPoints: [source], bundle: true, platform: "node", write: false });
  const growthAfter = (preparation) =>
    spawnSync(process.execPath, ["-"], {
      input: outputFiles[0].text + youngSpaceGrowth(preparation),
      encoding: "utf8",
    });

  expect(Number(growthAfter("").stdout)).toBeGreaterThan(1);
  expect(growthAfter("tuneV8()")).toMatchObject({ stdout: "1\n", stderr: "" });
});
