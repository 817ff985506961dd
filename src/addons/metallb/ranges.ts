/** The ranges of addresses that a load balancer gives out. */
import { formatAddress, parseAddress, parseCidr } from "../../basics/cidr.ts";

/** Both ends are in the range. */
export interface Range {
  readonly first: number;
  readonly last: number;
}

function readCidr(text: string): Range | string {
  const cidr = parseCidr(text);
  if (!cidr) return "is not a range such as 10.0.0.32/28.";
  const range = { first: cidr.base, last: cidr.base + 2 ** (32 - cidr.prefix) - 1 };
  if (parseAddress(text.split("/")[0] ?? "") === range.first) return range;
  return `does not start at the beginning of its range, which is ${formatRange(range)}. Write the two ends, as in 10.0.0.20-10.0.0.40.`;
}

/** Reads `10.0.0.20-10.0.0.40`, `10.0.0.32/28` or `10.0.0.20`. If the text is none of those, it returns what is wrong. */
export function readRange(text: string): Range | string {
  if (text.includes("/")) return readCidr(text.trim());
  const ends = text.split("-").map((end) => parseAddress(end.trim()));
  const [first] = ends;
  const last = ends.at(-1);
  if (first === undefined || last === undefined || ends.length > 2)
    return "is not an IPv4 range such as 10.0.0.20-10.0.0.40 or 10.0.0.32/28, or one address.";
  return first <= last ? { first, last } : `ends before it starts. Write ${formatRange({ first: last, last: first })}.`;
}

/** Returns the ranges among texts that have been checked before. */
export const rangesIn = (...texts: readonly string[]): Range[] =>
  texts.map(readRange).filter((range) => typeof range !== "string");

export const formatRange = ({ first, last }: Range): string => `${formatAddress(first)}-${formatAddress(last)}`;

export const overlap = (one: Range, other: Range): boolean => one.first <= other.last && other.first <= one.last;

/** Returns the addresses from `first` to `last` in the /24 that a machine with this address is in. */
export function partOfSubnet(address: string, part: Range): Range {
  const base = parseCidr(`${address}/24`)?.base ?? 0;
  return { first: base + part.first, last: base + part.last };
}
