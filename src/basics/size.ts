const prefixes = "KMGT";

/** Reads `10G` (powers of 1000) or `10Gi` (of 1024), with or without a `B`, as bytes. A bare number is no size. */
export function parseSize(text: string): number | undefined {
  const [, amount, prefix = "", binary] = /^(\d{1,15}(?:\.\d+)?) ?([KMGT])(i)?B?$/i.exec(text) ?? [];
  if (amount === undefined) return;
  return Math.round(Number(amount) * (binary ? 1024 : 1000) ** (prefixes.indexOf(prefix.toUpperCase()) + 1));
}

/** The size in GiB. It is rounded up, since a cloud makes volumes in whole GiB. */
export const gibibytes = (text: string): number => Math.ceil((parseSize(text) ?? 0) / 2 ** 30);

/** Writes a number of bytes for people to read, in powers of 1000. */
export function formatSize(bytes: number): string {
  const power = Math.min(prefixes.length, Math.max(1, Math.floor(Math.log10(Math.max(1, bytes)) / 3)));
  return `${(bytes / 1000 ** power).toFixed(1)} ${"kMGT"[power - 1]}B`;
}
