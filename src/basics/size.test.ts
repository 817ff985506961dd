import fc from "fast-check";
import { expect, test } from "vitest";
import { gibibytes, parseSize } from "./size.ts";

test("G and Gi differ, a unit is required, and the cloud gets at least what was asked", () => {
  expect(["10G", "10Gi", "10 GiB", "1.5t", "10", "G", "-1G", "10Gib "].map(parseSize)).toEqual([
    1e10,
    10 * 2 ** 30,
    10 * 2 ** 30,
    1.5e12,
    ...Array(4),
  ]);
  expect(["100G", "100Gi", "1M"].map(gibibytes)).toEqual([94, 100, 1]);
  const size = fc
    .tuple(fc.integer({ min: 1, max: 99_999 }), fc.constantFrom("M", "Mi", "G", "Gi", "T", "Ti"))
    .map((parts) => parts.join(""));
  const isTight = (text) =>
    gibibytes(text) * 2 ** 30 >= parseSize(text) && (gibibytes(text) - 1) * 2 ** 30 < parseSize(text);
  fc.assert(fc.property(size, isTight), { seed: 1 });
});
