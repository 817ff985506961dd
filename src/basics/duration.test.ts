import fc from "fast-check";
import { expect, test } from "vitest";
import { isoTime } from "./duration.ts";

test("a time is written as a date writes it, whichever came before it", () => {
  const check = (time, step) => {
    for (const each of [time, time + step]) expect(isoTime(each)).toBe(new Date(each).toISOString());
  };
  const step = fc.double({ min: -70_000, max: 70_000, noNaN: true });
  fc.assert(fc.property(fc.integer({ min: -8e15, max: 8e15 }), step, check), { seed: 1, numRuns: 1000 });
});
