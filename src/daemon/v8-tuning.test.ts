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
