import fc from "fast-check";
import { expect, test } from "vitest";
import { formatCidr, overlaps, parseCidr, subnetsOf } from "./cidr.ts";

test("two ranges overlap exactly when they share a subnet", () => {
  const range = fc
    .tuple(fc.nat(255), fc.integer({ min: 17, max: 24 }))
    .map(([third, prefix]) => formatCidr(parseCidr(`200.0.${third}.0/${prefix}`)));
  const property = fc.property(range, range, (a, b) => {
    const inA = new Set(subnetsOf(a, 24));
    expect(overlaps(a, b)).toBe([...subnetsOf(b, 24)].some((subnet) => inA.has(subnet)));
  });
  fc.assert(property, { seed: 5 });
});

test.each(["10.0.0.0", "10.0.0/8", "10.0.0.256/8", "010.0.0.0/8", "10.0.0.0/33", "fd00::/64", " 10.0.0.0/8"])(
  "%j is not a range",
  (text) => {
    expect(parseCidr(text)).toBeUndefined();
  },
);
