export type Edge = readonly [provider: string, requirer: string];

/** Each application stands to the right of those that provide for it, in the row nearest to theirs. */
export function columnsOf(names: readonly string[], edges: readonly Edge[]): string[][] {
  const providersOf = (name: string): string[] =>
    edges.flatMap(([from, to]) => (to === name && names.includes(from) ? from : []));
  const depths = new Map<string, number>();
  const depthOf = (name: string): number => {
    if (!depths.has(name)) {
      // Relations may go round in a circle.
      depths.set(name, -1);
      depths.set(name, Math.max(-1, ...providersOf(name).map(depthOf)) + 1);
    }
    return depths.get(name) ?? 0;
  };
  const rows = new Map<string, number>();
  const pull = (name: string): number => {
    const known = providersOf(name).flatMap((other) => rows.get(other) ?? []);
    return known.length > 0
      ? known.reduce((sum, row) => sum + row) / known.length
      : Number(edges.some(([from]) => from === name) ? 0 : names.length);
  };
  return Array.from({ length: Math.max(-1, ...names.map(depthOf)) + 1 }, (_, depth) => {
    const column = names.filter((name) => depthOf(name) === depth).sort((a, b) => pull(a) - pull(b));
    for (const [row, name] of column.entries()) rows.set(name, row);
    return column;
  });
}
