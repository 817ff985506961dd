import fc from "fast-check";
import { expect, test } from "vitest";
import { chooseServerGroup } from "./placement.ts";

test("as servers come and go, no group passes its capacity, and none is begun while another has room", () => {
  const steps = fc.array(
    fc.option(fc.nat(), { freq: 2 }).map((at) => (at % 2 ? at : null)),
    { size: "max", maxLength: 80 },
  );
  fc.assert(
    fc.property(steps, fc.constantFrom(1, 3, 10, Number.POSITIVE_INFINITY), (leaving, capacity) => {
      const taken = [];
      for (const at of leaving) {
        if (at !== null) {
          taken.splice(at % (taken.length || 1), 1);
          continue;
        }
        const chosen = chooseServerGroup(taken, capacity);
        if (!taken.includes(chosen) && taken.length > 0) expect(taken).toHaveLength(new Set(taken).size * capacity);
        taken.push(chosen);
        expect(taken.filter((each) => each === chosen).length).toBeLessThanOrEqual(capacity);
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("a group that an earlier release overfilled takes no more", () => {
  expect(chooseServerGroup(Array(14).fill(0), 10)).toBe(1);
});
