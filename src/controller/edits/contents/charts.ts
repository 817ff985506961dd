/** Compares a file's charts with the cluster's. */
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../../basics/errors.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { Installation } from "../../../model/state/installations.ts";
import { releaseKey } from "../../../model/state/installations.ts";
import type { ChartOrder, Orders, PackedChart } from "../../../spec/contents.ts";
import { isMap } from "../../../spec/policy/field-tree.ts";
import type { Chart } from "../../../spec/settings/charts.ts";
import type { Spec } from "../../../spec/spec.ts";

const mostKeysShown = 8;

interface Known {
  readonly reported: readonly Installation[];
  readonly erase: Orders["erase"];
  readonly now: number;
}

interface ChartsPlan {
  readonly packed: Record<string, PackedChart>;
  readonly orders: Record<string, ChartOrder>;
  readonly changes: Change[];
  /** This holds all that may be erased, and `erasing` what this plan adds to it. */
  readonly erase: Record<string, readonly string[]>;
  readonly erasing: string[];
}

interface Release {
  readonly name: string;
  readonly chart: Chart;
  readonly packed: PackedChart;
  readonly order?: ChartOrder;
}

export const notPacked = (field: string): KeelsonError =>
  new KeelsonError("invalid", `${field} came without its contents`, "Apply the cluster file with `keelson up`.");

function releasesIn(spec: Spec | undefined): Map<string, Release> {
  const packs = new Map(Object.entries(spec?.contents?.charts ?? {}));
  return new Map(
    Object.entries(spec?.charts ?? {}).map(([name, chart]) => {
      const packed = packs.get(name);
      if (!packed) throw notPacked(`charts.${name}`);
      const order = spec?.contents?.orders?.charts[name];
      return [releaseKey({ name, namespace: chart.namespace }), { name, chart, packed, order }];
    }),
  );
}

/** A plan names the values that change, and shows none of them. */
function changedKeys(from: unknown, to: unknown, path: readonly string[] = []): string[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (!isMap(from) || !isMap(to)) return [path.join(".")];
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  return keys.flatMap((key) => changedKeys(from[key], to[key], [...path, key]));
}

const titleOf = ({ name, version }: PackedChart): string => `${name} ${version}`;

function differences(before: Release, after: Release): string[] {
  const [from, to] = [titleOf(before.packed), titleOf(after.packed)];
  const files = from === to ? `${to}, with changed files` : `${from} → ${to}`;
  const keys = changedKeys(before.chart.values ?? {}, after.chart.values ?? {});
  const more = keys.length > mostKeysShown ? ` and ${keys.length - mostKeysShown} more` : "";
  return [
    ...(before.packed.digest === after.packed.digest ? [] : [files]),
    ...(keys.length > 0 ? [`changed values: ${keys.slice(0, mostKeysShown).join(", ")}${more}`] : []),
  ];
}

export function planCharts(before: Spec | undefined, after: Spec, { reported, erase, now }: Known): ChartsPlan {
  const plan: ChartsPlan = { packed: {}, orders: {}, changes: [], erase: { ...erase }, erasing: [] };
  const [had, wanted] = [releasesIn(before), releasesIn(after)];
  const standings = new Map(
    reported.flatMap(({ kind, name, namespace = "", ...rest }) =>
      kind === "chart" ? [[releaseKey({ name, namespace }), rest] as const] : [],
    ),
  );

  for (const [key, { name, chart, packed }] of had) {
    if (wanted.has(key)) continue;
    const detail = `${titleOf(packed)} in ${chart.namespace}`;
    plan.changes.push({ action: "remove", kind: "chart", name, detail, confirm: "uninstalls the release" });
  }
  // A release that left the file earlier is still reported if it holds something that was not listed then.
  for (const [key, { holds = [] }] of standings) {
    const unlisted = wanted.has(key) ? [] : holds.filter((name) => !erase[key]?.includes(name));
    if (unlisted.length > 0) plan.erase[key] = [...(erase[key] ?? []), ...unlisted];
    plan.erasing.push(...unlisted);
  }

  for (const [key, release] of wanted) {
    const { name, chart, packed } = release;
    const old = had.get(key);
    const health = standings.get(key)?.health;
    const again = health === "failed" || health === "modified";
    const details = old ? differences(old, release) : [`${titleOf(packed)} in ${chart.namespace}`];
    const isChanged = details.length > 0;
    if (!isChanged && again)
      details.push(health === "failed" ? "another try, as it failed" : "put back, as it was changed by hand");
    if (details.length > 0)
      plan.changes.push({ action: old ? "change" : "add", kind: "chart", name, detail: details.join("; ") });
    // The same files can make another archive, which must not count as a change.
    plan.packed[name] = old?.packed.digest === packed.digest ? old.packed : packed;
    const isForced = health === "modified" || (again && !isChanged);
    plan.orders[name] = (details.length === 0 && old?.order) || { at: now, ...(isForced && { again: true }) };
    delete plan.erase[key];
  }
  return plan;
}
