import fc from "fast-check";
import { expect, test } from "vitest";
import { overlaps, parseAddress } from "../../../basics/cidr.ts";
import { merged, rangesOfBlock } from "./ranges.ts";

const holds = (ranges, value) => ranges.some(([first, last]) => first <= value && value <= last);
const areApart = (ranges) =>
  ranges.every(([first, last], index) => first <= last && !(last + 1 >= ranges[index + 1]?.[0]));
const numbers = Array.from({ length: 64 }, (_, index) => index);
const number = fc.constantFrom(...numbers);

test("merged ranges hold the same numbers, and neither overlap nor touch", () => {
  const range = fc.tuple(number, fc.nat(6)).map(([first, length]) => [first, first + length]);
  fc.assert(
    fc.property(fc.array(range), (ranges) => {
      const result = merged(ranges);
      expect(numbers.map((each) => holds(result, each))).toEqual(numbers.map((each) => holds(ranges, each)));
      expect(areApart(result)).toBe(true);
    }),
    { seed: 15 },
  );
});

test("a block holds what is in its range and in none of its exceptions", () => {
  const cidr = fc.tuple(number, fc.integer({ min: 26, max: 32 })).map(([last, prefix]) => `10.0.0.${last}/${prefix}`);
  fc.assert(
    fc.property(cidr, fc.array(cidr, { maxLength: 4 }), (cidr, except) => {
      const ranges = rangesOfBlock({ cidr, except });
      for (const address of numbers.map((last) => `10.0.0.${last}`)) {
        const isIn = (range) => overlaps(range, `${address}/32`);
        expect(holds(ranges, parseAddress(address))).toBe(isIn(cidr) && !except.some(isIn));
      }
      expect(areApart(ranges)).toBe(true);
    }),
    { seed: 15 },
  );
});

test("the whole of IPv4 reaches its last address, and IPv6 has none", () => {
  expect(rangesOfBlock({ cidr: "0.0.0.0/0", except: ["0.0.0.0/1"] })).toEqual([[2 ** 31, 2 ** 32 - 1]]);
  expect(rangesOfBlock({ cidr: "::/0" })).toEqual([]);
});
