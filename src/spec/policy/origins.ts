/**
 * Where a spec's values came from. The command puts the text of each `{env: NAME}` and `{file: PATH}` in its place, so
 * that all who use a spec see plain values, and lists those places in the spec's `origins`. All who show a spec use that
 * list to put the references back.
 */
import { isDeepStrictEqual } from "node:util";
import type { Path } from "../../basics/yaml/source.ts";
import type { WithContents } from "../contents.ts";

/** A file's path is kept as it was typed, so one that is relative stays so. */
export type Reference = { readonly env: string } | { readonly file: string };

export interface Origin {
  readonly path: Path;
  readonly reference: Reference;
}

export interface WithOrigins {
  /** A spec with no reference leaves this out. */
  readonly origins?: readonly Origin[];
}

export function isReference(value: unknown): value is Reference {
  if (typeof value !== "object" || value === null) return false;
  const [[key, name] = [], ...others] = Object.entries(value);
  return others.length === 0 && (key === "env" || key === "file") && typeof name === "string";
}

export const describeReference = (reference: Reference): string =>
  ("env" in reference ? `{env: ${reference.env}}` : `{file: ${reference.file}}`).replace(/\p{Cc}/gu, "?");

/** A value together with its reference. Two are equal only if both parts are, and in JSON it is the reference alone. */
export class Referenced {
  constructor(
    readonly reference: Reference,
    readonly value: unknown,
  ) {}

  toJSON(): Reference {
    return this.reference;
  }
}

export function valueAt(data: unknown, [key, ...rest]: Path): unknown {
  if (key === undefined) return data;
  if (typeof data !== "object" || data === null || data instanceof Referenced) return;
  const isThere = Array.isArray(data) === (typeof key === "number") && Object.hasOwn(data, key);
  return isThere ? valueAt(Reflect.get(data, key), rest) : undefined;
}

/** Returns a copy with another value at a path that `valueAt` can follow. */
export function withValueAt(data: unknown, [key, ...rest]: Path, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValueAt(valueAt(data, [key]), rest, value);
  return Array.isArray(data)
    ? data.map((item, index) => (index === key ? inner : item))
    : { ...Object(data), [key]: inner };
}

/** Returns the spec's fields alone, with a `Referenced` for each value that came from a reference. */
export function withOriginsInPlace<T extends WithOrigins & WithContents>(spec: T): Omit<T, "origins"> {
  const { origins = [], contents: _, ...fields } = spec;
  const mark = (data: unknown, { path, reference }: Origin): unknown => {
    const value = valueAt(data, path);
    return value === undefined ? data : withValueAt(data, path, new Referenced(reference, value));
  };
  return origins.reduce(mark, fields) as Omit<T, "origins">;
}

/** Returns a copy of a value in which each `Referenced` is what `show` makes of its reference. */
export function showingReferences(value: unknown, show: (reference: Reference) => unknown): unknown {
  if (value instanceof Referenced) return show(value.reference);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => showingReferences(item, show));
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, showingReferences(each, show)]));
}

/** Returns the spec as its file had it, with references in the place of their values. It is only for showing. */
export function withReferences<T extends WithOrigins>(spec: T): T {
  return showingReferences(withOriginsInPlace(spec), (reference) => reference) as T;
}

/** Gives a spec these origins in place of its own. Those that lead to no value are left out, and the rest are sorted. */
export function withOrigins<T extends WithOrigins>(spec: T, all: readonly Origin[]): T {
  const { origins: _, ...fields } = spec;
  const origins = all.filter(({ path }) => valueAt(fields, path) !== undefined);
  origins.sort((a, b) => (a.path.join() < b.path.join() ? -1 : 1));
  return { ...fields, ...(origins.length > 0 && { origins }) } as T;
}

interface Grouped extends WithOrigins {
  readonly nodeGroups: object;
}

/**
 * Returns the origins that still hold after a command's edit. A value that the edit has replaced no longer comes from its
 * reference. One that a new group has copied from another group still does.
 */
export function originsAfterEdit(before: Grouped, after: Grouped): Origin[] {
  const newGroups = Object.keys(after.nodeGroups).filter((name) => !Object.hasOwn(before.nodeGroups, name));
  return (before.origins ?? []).flatMap(({ path, reference }) => {
    const copies = path[0] === "nodeGroups" ? newGroups.map((name) => ["nodeGroups", name, ...path.slice(2)]) : [];
    return [path, ...copies]
      .filter((place) => isDeepStrictEqual(valueAt(after, place), valueAt(before, path)))
      .map((place) => ({ path: place, reference }));
  });
}
