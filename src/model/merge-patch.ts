/** JSON merge patches (RFC 7386), with which an agent's view is kept current. Views hold no nulls. */
import { isDeepStrictEqual } from "node:util";

export type Patch = Readonly<Record<string, unknown>>;

const isObject = (value: unknown): value is Patch =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const own = (object: Patch, key: string): unknown => (Object.hasOwn(object, key) ? object[key] : undefined);

/** What turns `before` into `after`, or nothing when they are equal. */
export function diff(before: object, after: object): Patch | undefined {
  if (before === after) return;
  const changes: [string, unknown][] = [];
  for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
    const [old, value] = [own(before as Patch, key), own(after as Patch, key)];
    if (isObject(old) && isObject(value)) {
      const inner = diff(old, value);
      if (inner) changes.push([key, inner]);
    } else if (old !== value && !isDeepStrictEqual(old, value)) changes.push([key, value ?? null]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}

/** Parts that the patch leaves alone keep their identity. */
export function applyPatch<T extends object>(target: T, patch: Patch): T {
  const result = new Map<string, unknown>(Object.entries(target));
  for (const [key, value] of Object.entries(patch)) {
    const old = result.get(key);
    if (value === null) result.delete(key);
    else if (value !== undefined)
      result.set(key, isObject(value) ? applyPatch(isObject(old) ? old : {}, value) : value);
  }
  return Object.fromEntries(result) as T;
}
