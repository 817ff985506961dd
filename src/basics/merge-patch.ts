/** JSON merge patches (RFC 7386), with which an agent's view is kept current. Views hold no nulls. */
import { isDeepStrictEqual } from "node:util";

export type Patch = Readonly<Record<string, unknown>>;

const isObject = (value: unknown): value is Patch =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const own = (object: Patch, key: string): unknown => (Object.hasOwn(object, key) ? object[key] : undefined);

/** Many agents hold the same large bag, and are owed the same patch. */
const known = new WeakMap<object, WeakMap<object, { patch: Patch | undefined }>>();
const worthKeeping = 64;

/** What turns `before` into `after`, or nothing when they are equal. Neither may be changed afterwards. */
export function diff(before: object, after: object): Patch | undefined {
  if (before === after) return;
  const earlier = known.get(after)?.get(before);
  if (earlier) return earlier.patch;
  const keys = Object.keys(after);
  const changes = [] as [string, unknown][];
  for (const key of keys) {
    const old = own(before as Patch, key);
    const value = (after as Patch)[key];
    if (old === value) continue;
    if (isObject(old) && isObject(value)) {
      const inner = diff(old, value);
      if (inner) changes.push([key, inner]);
    } else if (!isDeepStrictEqual(old, value)) changes.push([key, value ?? null]);
  }
  for (const key of Object.keys(before))
    if (!Object.hasOwn(after, key) && (before as Patch)[key] !== undefined) changes.push([key, null]);
  const patch = changes.length > 0 ? Object.fromEntries(changes) : undefined;
  if (keys.length >= worthKeeping) known.set(after, (known.get(after) ?? new WeakMap()).set(before, { patch }));
  return patch;
}

function put(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key === "__proto__")
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  else object[key] = value;
}

/** Parts that the patch leaves alone keep their identity. */
export function applyPatch<T extends object>(target: T, patch: Patch): T {
  const result: Record<string, unknown> = {};
  // The keys are copied one by one, since V8 takes quadratic time to spread an object that has a thousand.
  for (const key of Object.keys(target)) put(result, key, (target as Patch)[key]);
  for (const key of Object.keys(patch)) {
    const old = own(result, key);
    const change = patch[key];
    if (change === null) delete result[key];
    else if (change !== undefined)
      put(result, key, isObject(change) ? applyPatch(isObject(old) ? old : {}, change) : change);
  }
  return result as T;
}
