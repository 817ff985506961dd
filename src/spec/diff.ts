import { isDeepStrictEqual } from "node:util";
import type { Spec } from "./spec.ts";

export interface SettingChange {
  /** The field, as `nodeGroups.workers.count`. */
  readonly field: string;
  readonly from: unknown;
  readonly to: unknown;
}

const isMap = (value: unknown): value is object => typeof value === "object" && value !== null && !Array.isArray(value);

function* compare(field: string, from: unknown, to: unknown): Generator<SettingChange> {
  const asSet = (value: unknown): unknown => (Array.isArray(value) ? new Set(value) : value);
  const isUnordered = /^nodeGroups\.[^.]+\.hosts$/.test(field);
  if (isUnordered ? isDeepStrictEqual(asSet(from), asSet(to)) : isDeepStrictEqual(from, to)) return;
  if (!isMap(from) || !isMap(to) || field === "operators.imageRepository") return yield { field, from, to };
  const before = new Map(Object.entries(from));
  const after = new Map(Object.entries(to));
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    yield* compare(field ? `${field}.${key}` : key, before.get(key), after.get(key));
  }
}

const unset = { applications: {}, operators: {} };

/** The fields in which two specs differ. A group or an application that is in only one of them counts as one field. */
export function diffSpecs(from: Spec, to: Spec): SettingChange[] {
  return [...compare("", { ...unset, ...from }, { ...unset, ...to })];
}
