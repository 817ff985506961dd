/** Rows for a table: each figure's median and range over the runs that have it. */
export function spread(runs: readonly ReadonlyMap<string, number>[]): string[][] {
  const rows = [...(runs[0]?.keys() ?? [])].map((name) => {
    const values = runs.flatMap((figures) => figures.get(name) ?? []).sort((a, b) => a - b);
    const [lowest, median, highest] = [0, values.length >> 1, -1].map((index) => values.at(index)?.toFixed(1) ?? "");
    return [name, median ?? "", values.length > 1 ? `${lowest} to ${highest}` : "one run"];
  });
  return [["", "MEDIAN", "RANGE"], ...rows];
}
