/** Compares dotted numbers, such as 1.9.0 and 1.34.3. */
export function compareVersions(a: string, b: string): number {
  const left = a.split(".").map(Number);
  const right = b.split(".").map(Number);
  for (let index = 0; index < Math.max(left.length, right.length); index++) {
    const difference = (left[index] ?? 0) - (right[index] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

/** The lowest of these versions. Those that are undefined are passed over. */
export function lowestVersion(first: string, ...others: readonly (string | undefined)[]): string {
  return others.reduce<string>(
    (lowest, other) => (other && compareVersions(other, lowest) < 0 ? other : lowest),
    first,
  );
}
