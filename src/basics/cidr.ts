/** An IPv4 range. `base` is its first address as a number. */
export interface Cidr {
  readonly base: number;
  readonly prefix: number;
}

/** Each node's share of the pod range. */
export const nodeSubnetPrefix = 24;

export function parseAddress(text: string): number | undefined {
  const parts = text.split(".");
  if (parts.length !== 4 || !parts.every((part) => /^(0|[1-9]\d{0,2})$/.test(part) && Number(part) < 256)) return;
  return parts.reduce((value, part) => value * 256 + Number(part), 0);
}

export function formatAddress(value: number): string {
  return [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");
}

const sizeOf = (prefix: number): number => 2 ** (32 - prefix);

/** Reads `a.b.c.d/n`, dropping any host bits. */
export function parseCidr(text: string): Cidr | undefined {
  const [, address = "", length] = /^([\d.]+)\/(\d|[12]\d|3[0-2])$/.exec(text) ?? [];
  const value = parseAddress(address);
  if (value === undefined) return;
  const prefix = Number(length);
  return { base: value - (value % sizeOf(prefix)), prefix };
}

export function formatCidr({ base, prefix }: Cidr): string {
  return `${formatAddress(base)}/${prefix}`;
}

function cidrOf(text: string): Cidr {
  const cidr = parseCidr(text);
  if (!cidr) throw new Error(`"${text}" is not an IPv4 range`);
  return cidr;
}

export function overlaps(first: string, second: string): boolean {
  const a = cidrOf(first);
  const b = cidrOf(second);
  return a.base < b.base + sizeOf(b.prefix) && b.base < a.base + sizeOf(a.prefix);
}

export function addressIn(range: string, offset: number): string {
  return formatAddress(cidrOf(range).base + offset);
}

/** The last address of a range that a machine can have. */
export function lastHostOf(range: string): string {
  return addressIn(range, sizeOf(prefixOf(range)) - 2);
}

/** Whether a machine in this range can have the address, which rules out the range's first and last. */
export function isHostIn(range: string, address: string): boolean {
  const { base, prefix } = cidrOf(range);
  const value = parseAddress(address);
  return value !== undefined && value > base && value < base + sizeOf(prefix) - 1;
}

export function prefixOf(range: string): number {
  return cidrOf(range).prefix;
}

export function countSubnets(range: string, prefix: number): number {
  return Math.floor(sizeOf(cidrOf(range).prefix) / sizeOf(prefix));
}

/** The subnets of `range`, lowest first. */
export function* subnetsOf(range: string, prefix: number): Generator<string, void> {
  const { base } = cidrOf(range);
  const count = countSubnets(range, prefix);
  for (let index = 0; index < count; index++) yield formatCidr({ base: base + index * sizeOf(prefix), prefix });
}
