/** Compares two specs, and judges each difference by the policies of its fields. */
import { isDeepStrictEqual } from "node:util";
import type { Spec } from "../spec.ts";
import { childOf, type Field, isMap, policiesWithin, policyOf, rootField } from "./field-tree.ts";
import { withOriginsInPlace } from "./origins.ts";
import type { Access } from "./policy.ts";

export interface SettingChange {
  readonly field: Field;
  readonly from: unknown;
  readonly to: unknown;
}

function differs({ field, from, to }: SettingChange): boolean {
  const comparable = (value: unknown): unknown =>
    field.hints.unordered && Array.isArray(value) ? new Set(value) : value;
  return !isDeepStrictEqual(comparable(from), comparable(to));
}

/** The differences one level further down. A side that is no map counts as an empty one. */
function partsOf({ field, from, to }: SettingChange): SettingChange[] {
  if (field.policy) return [];
  const before = new Map(isMap(from) ? Object.entries(from) : []);
  const after = new Map(isMap(to) ? Object.entries(to) : []);
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => !isDeepStrictEqual(before.get(key), after.get(key)))
    .map((key) => ({ field: childOf(field, key), from: before.get(key), to: after.get(key) }))
    .filter(differs);
}

function narrowed(change: SettingChange): SettingChange[] {
  const { field, from, to } = change;
  const hasParts =
    !field.policy && [from, to].every((side) => isMap(side) || (side === undefined && field.hints.itemized));
  return hasParts ? partsOf(change).flatMap(narrowed) : [change];
}

/** A spec leaves these out when they are empty. */
const emptySections = { addons: {}, applications: {}, charts: {}, operators: {}, secrets: {} };

/**
 * The fields in which two specs differ. A section that is in only one of them, such as a group, counts as one field. A
 * value that came from a reference is a `Referenced`, so a change of either is a change of its field.
 */
export function diffSpecs(from: Spec, to: Spec): SettingChange[] {
  const comparable = (spec: Spec): object => ({ ...emptySections, ...withOriginsInPlace(spec) });
  return narrowed({ field: rootField(), from: comparable(from), to: comparable(to) });
}

/** Tells whether the field's own value changes, and not only values further down. */
function isLeaf({ field, from, to }: SettingChange): boolean {
  return field.policy !== undefined || [from, to].some((value) => value !== undefined && !isMap(value));
}

/** Takes a change apart into the single values that it sets, changes or unsets. */
export function leavesOf(change: SettingChange): SettingChange[] {
  return [...(isLeaf(change) ? [change] : []), ...partsOf(change).flatMap(leavesOf)];
}

const strictestFirst: readonly Access[] = ["superuser", "admin", "write"];

/** Who may make a change. */
export function accessFor(change: SettingChange): Access {
  const { field, from, to } = change;
  if (field.entryPolicy && to === undefined) return field.entryPolicy.remove;
  const needs = partsOf(change).map(accessFor);
  if (isLeaf(change)) needs.push(policyOf(field).access);
  if (field.entryPolicy && from === undefined) needs.push(field.entryPolicy.add);
  // An empty section sets no value, but its presence alone may turn something on.
  if (needs.length === 0) needs.push(...policiesWithin(field).map(({ access }) => access));
  return strictestFirst.find((access) => needs.includes(access)) ?? "superuser";
}

/** The parts of a change that a running cluster cannot take. An entry that comes or goes takes its fixed fields along. */
export function fixedPartsOf(change: SettingChange): SettingChange[] {
  const { field, from, to } = change;
  if (field.entryPolicy && (from === undefined || to === undefined)) return [];
  const fixed = isLeaf(change) && policyOf(field).fixed;
  const isFixed = typeof fixed === "function" ? fixed(from, to) : fixed;
  return isFixed ? [change] : partsOf(change).flatMap(fixedPartsOf);
}
