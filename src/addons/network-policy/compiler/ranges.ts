/** Sets of IPv4 addresses, as ranges of numbers. */
import type { IPBlock } from "kubernetes-types/networking/v1.js";
import { parseCidr } from "../../../basics/cidr.ts";

/** Both ends belong to it. */
export type Range = readonly [first: number, last: number];

function rangeOf(text: string): Range | undefined {
  const cidr = parseCidr(text);
  return cidr && [cidr.base, cidr.base + 2 ** (32 - cidr.prefix) - 1];
}

/** Returns the same addresses in order, in ranges that neither overlap nor touch, as nftables wants them. */
export function merged(ranges: readonly Range[]): Range[] {
  const result: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

/** A block of IPv6 has no addresses here. Nor has one with a part that cannot be read, so a doubt opens nothing. */
export function rangesOfBlock({ cidr, except = [] }: IPBlock): Range[] {
  const whole = rangeOf(cidr);
  const holes = except.map(rangeOf).filter((hole) => hole !== undefined);
  if (!whole || holes.length < except.length) return [];
  const [first, last] = whole;
  const ranges: Range[] = [];
  let next = first;
  for (const [holeFirst, holeLast] of merged(holes)) {
    if (holeFirst > last) break;
    if (holeFirst > next) ranges.push([next, holeFirst - 1]);
    next = Math.max(next, holeLast + 1);
  }
  return next <= last ? [...ranges, [next, last]] : ranges;
}
