/** Where the graph's boxes go, and the way between them. */
export type Edge = readonly [provider: string, requirer: string];

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Layout {
  readonly width: number;
  readonly height: number;
  /** The middle of each box's left side. */
  readonly places: ReadonlyMap<string, Point>;
  /** Each edge's route has such a point for every column that it touches. */
  readonly routes: readonly (readonly Point[])[];
}

export const box = { width: 176, height: 56, across: 264, down: 76 } as const;
/** The room for an edge that only passes through a column. */
const lane = 22;

/** Each application stands to the right of those that provide for it. */
function depthsOf(names: readonly string[], edges: readonly Edge[]): Map<string, number> {
  const depths = new Map<string, number>();
  const depthOf = (name: string): number => {
    if (!depths.has(name)) {
      // Relations may go round in a circle.
      depths.set(name, -1);
      depths.set(
        name,
        Math.max(-1, ...edges.flatMap(([from, to]) => (to === name && names.includes(from) ? depthOf(from) : []))) + 1,
      );
    }
    return depths.get(name) ?? 0;
  };
  return new Map(names.map((name) => [name, depthOf(name)]));
}

export function layOut(names: readonly string[], edges: readonly Edge[]): Layout {
  const depths = depthsOf(names, edges);
  // A long edge takes a slot in each column between its ends, so that it passes behind no box.
  const chains = edges.map(([from, to]) => {
    const first = depths.get(from) ?? 0;
    const last = depths.get(to) ?? 0;
    const slots = Array.from({ length: last - first - 1 }, (_, index) => `${from} ${to} ${index}`);
    for (const [index, slot] of slots.entries()) depths.set(slot, first + index + 1);
    return [from, ...slots, to];
  });
  const neighbours = (name: string, step: 1 | -1): string[] =>
    chains.flatMap((chain) => (chain.includes(name) ? (chain[chain.indexOf(name) + step] ?? []) : []));
  const columns = Array.from({ length: Math.max(-1, ...depths.values()) + 1 }, (_, depth) =>
    [...depths.keys()].filter((name) => depths.get(name) === depth),
  );
  const roomOf = (name: string): number => (names.includes(name) ? box.down : lane);
  const heightOf = (column: readonly string[]): number => column.reduce((sum, name) => sum + roomOf(name), 0);
  const height = Math.max(0, ...columns.map(heightOf));
  const places = new Map<string, Point>();
  const stack = (depth: number, step: 1 | -1): void => {
    const pull = (name: string): number => {
      const known = neighbours(name, step).flatMap((other) => places.get(other)?.y ?? []);
      const isLoose = neighbours(name, 1).length + neighbours(name, -1).length === 0;
      return known.length > 0
        ? known.reduce((sum, y) => sum + y) / known.length
        : isLoose
          ? height
          : (places.get(name)?.y ?? 0);
    };
    const column = columns[depth]?.sort((a, b) => pull(a) - pull(b)) ?? [];
    let top = (height - heightOf(column)) / 2;
    for (const name of column) {
      places.set(name, { x: depth * box.across, y: top + roomOf(name) / 2 });
      top += roomOf(name);
    }
  };
  // Each slot moves towards its neighbours, in sweeps to and fro.
  for (const step of [-1, 1, -1] as const)
    for (const depth of step < 0 ? columns.keys() : [...columns.keys()].reverse()) stack(depth, step);
  const routes = chains.map((chain) => chain.flatMap((name) => places.get(name) ?? []));
  return { width: (columns.length - 1) * box.across + box.width, height, places, routes };
}
