const prefixes = "KMGT";

/** Reads `10G` (powers of 1000) or `10Gi` (of 1024), with or without a `B`, as bytes. A bare number is no size. */
export function parseSize(text: string): number | undefined {
  const [, amount, prefix = "", binary] = /^(\d{1,15}(?:\.\d+)?) ?([KMGT])(i)?B?$/i.exec(text) ?? [];
  if (amount === undefined) return;
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** (prefixes.indexOf(prefix.toUpperCase()) + 1));
}

/** The size in GiB. It is rounded up, since a cloud makes volumes in whole GiB. */
export const gibibytes = (text: string): number => Math.ceil((parseSize(text) ?? 0) / 2 ** 30);
