/**
 * A status on the wire. Most of a large cluster's machines and units differ from the one before them in little but
 * their names, so each lists only its differences. That takes the status of 5,000 machines to a quarter of its size.
 */
import type { ApplicationSummary, ClusterStatus, MachineSummary, UnitSummary } from "./status.ts";

/** A row that has no `isWhole` takes the fields that it lacks from the row before it. */
type Packed<Row> = Partial<Row> & { readonly isWhole?: true };

export interface PackedStatus extends Omit<ClusterStatus, "machines" | "applications"> {
  readonly machines: readonly Packed<MachineSummary>[];
  readonly applications: readonly (Omit<ApplicationSummary, "units"> & { units: readonly Packed<UnitSummary>[] })[];
}

const isSame = (a: unknown, b: unknown): boolean =>
  a === b ||
  (Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, index) => item === b[index]));

function packRow<Row extends object>(row: Row, before: Row | undefined): Packed<Row> {
  if (!before) return row;
  const differences: Partial<Row> = {};
  for (const key in before) if (row[key] === undefined && before[key] !== undefined) return { ...row, isWhole: true };
  for (const key in row) if (!isSame(row[key], before[key])) differences[key] = row[key];
  return differences;
}

/** A settled cluster's lists stay the same objects from one status to the next. */
const knownRows = new WeakMap<object, readonly object[]>();

function packRows<Row extends object>(rows: readonly Row[]): readonly Packed<Row>[] {
  const packed = knownRows.get(rows) ?? rows.map((row, index) => packRow(row, rows[index - 1]));
  knownRows.set(rows, packed);
  return packed as readonly Packed<Row>[];
}

function unpackRows<Row extends object>(rows: readonly Packed<Row>[]): Row[] {
  let before: Partial<Row> = {};
  return rows.map((row) => {
    if (row.isWhole) {
      const { isWhole: _, ...fields } = row;
      before = fields as Partial<Row>;
    } else before = { ...before, ...row };
    return before as Row;
  });
}

export function packStatus(status: ClusterStatus): PackedStatus {
  const applications = status.applications.map((each) => ({ ...each, units: packRows(each.units) }));
  return { ...status, machines: packRows(status.machines), applications };
}

export function unpackStatus(packed: PackedStatus): ClusterStatus {
  const applications = packed.applications.map((each) => ({ ...each, units: unpackRows(each.units) }));
  return { ...packed, machines: unpackRows(packed.machines), applications };
}

/** Takes the reply of `Clusters.Status`, in either form. */
export function unpackReply(reply: { stamp: string; status: ClusterStatus | null; packed?: PackedStatus }): {
  stamp: string;
  status: ClusterStatus | null;
} {
  return { stamp: reply.stamp, status: reply.packed ? unpackStatus(reply.packed) : reply.status };
}
