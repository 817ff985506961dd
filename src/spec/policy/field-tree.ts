/** Reads the cluster file's schema as a tree of fields, each with what it has declared. */
import * as z from "zod";
import { specSchema } from "../spec.ts";
import { Referenced } from "./origins.ts";
import { type EntryPolicy, type FieldPolicy, type Hints, hints, policies } from "./policy.ts";

type Schema = z.core.$ZodType;

export interface Field {
  readonly path: readonly string[];
  /** This is the path as a plan writes it, such as `nodeGroups.workers.count`. */
  readonly name: string;
  /** A key that the schema does not know has none. */
  readonly schema: Schema | undefined;
  readonly hints: Hints;
  /** A field that is compared and judged as one value has this. A section or a map does not. */
  readonly policy?: FieldPolicy;
  /** An entry in a map of sections, such as one node group, has this. */
  readonly entryPolicy?: EntryPolicy;
}

/** What nobody has declared gets the strictest treatment. */
const undeclared: FieldPolicy = { access: "superuser", fixed: true, secret: true };

export const isMap = (value: unknown): value is Readonly<Record<string, unknown>> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Referenced);

/** Yields a schema and those that it wraps, from the outside in. */
function* layersOf(schema: Schema | undefined): Generator<Schema> {
  if (!schema) return;
  yield schema;
  if (schema instanceof z.ZodPipe) yield* layersOf(schema.in instanceof z.ZodTransform ? schema.out : schema.in);
  else if (schema instanceof z.ZodLazy) yield* layersOf(schema._zod.innerType);
  else if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    yield* layersOf(schema.unwrap());
}

/** Yields the layers of every form that a value may take. It is lazy, so that forms which are not needed are not built. */
function* formsOf(schema: Schema | undefined): Generator<Schema> {
  for (const layer of layersOf(schema)) {
    yield layer;
    if (layer instanceof z.ZodUnion) for (const option of layer.options) yield* formsOf(option);
  }
}

function policyAmong(layers: Iterable<Schema>): FieldPolicy | EntryPolicy | undefined {
  for (const layer of layers) if (policies.has(layer)) return policies.get(layer);
}

function fieldOf(path: readonly string[], schema: Schema | undefined): Field {
  const layers = [...layersOf(schema)];
  const declared = policyAmong(layers);
  const hasEntries = layers.some((layer) => layer instanceof z.ZodRecord);
  return {
    path,
    name: path.join("."),
    schema,
    hints: Object.assign({}, ...layers.map((layer) => hints.get(layer))),
    policy: declared && "access" in declared && !hasEntries ? declared : undefined,
  };
}

function entryOf(map: Field, record: z.ZodRecord, key: string): Field {
  const entry = fieldOf([...map.path, key], record.valueType);
  const declared = policyAmong(formsOf(map.schema));
  if (declared && "access" in declared) return { ...entry, policy: { ...declared, ...declared.forKey?.(key) } };
  return {
    ...entry,
    hints: { inPlan: map.hints.inPlan, itemized: map.hints.itemized },
    entryPolicy: declared ?? { add: undeclared.access, remove: undeclared.access },
  };
}

/** The cluster file as a whole. */
export const rootField = (): Field => fieldOf([], specSchema());

export function childOf(parent: Field, key: string): Field {
  for (const form of formsOf(parent.schema)) {
    if (form instanceof z.ZodRecord) return entryOf(parent, form, key);
    if (form instanceof z.ZodObject && Object.hasOwn(form.shape, key))
      return fieldOf([...parent.path, key], form.shape[key]);
  }
  return { ...fieldOf([...parent.path, key], undefined), policy: undeclared };
}

export const fieldAt = (path: readonly string[]): Field => path.reduce(childOf, rootField());

/** Yields each value in a spec or a file that has a policy of its own, with its field. */
export function* settingsIn(value: unknown, field = rootField()): Generator<{ field: Field; value: unknown }> {
  if (field.policy) yield { field, value };
  else if (isMap(value)) for (const [key, each] of Object.entries(value)) yield* settingsIn(each, childOf(field, key));
}

/** Returns the field with a policy that a path leads to or into, if there is one. */
export function settingAt(path: readonly (string | number)[]): Field | undefined {
  const field = path.reduce((outer: Field, key) => (outer.policy ? outer : childOf(outer, String(key))), rootField());
  return field.policy && field;
}

/** A reference may stand wherever a secret or a document may. */
export function takesReferences(field: Field | undefined): boolean {
  return field?.schema !== undefined && Boolean(field.policy?.secret || field.hints.document);
}

/** The policy for a value that is not taken apart, such as the `true` of a field that may also be a section. */
export function policyOf(field: Field): FieldPolicy {
  const declared = field.policy ?? policyAmong(formsOf(field.schema));
  return declared && "access" in declared ? declared : undeclared;
}

export interface DeclaredField {
  /** A `*` stands for any key of a map. */
  readonly name: string;
  /** It is missing where the schema has forgotten to declare one. */
  readonly policy: FieldPolicy | EntryPolicy | undefined;
}

/** Lists all that must have a policy at or below a schema. A field that several forms share is listed for each. */
export function declaredFields(schema: Schema | undefined, path: readonly string[] = []): DeclaredField[] {
  const layers = [...layersOf(schema)];
  const policy = policyAmong(layers);
  const core = layers.at(-1);
  if (core instanceof z.ZodRecord) {
    const entry = [...path, "*"];
    const inner = policy && "access" in policy ? [] : declaredFields(core.valueType, entry);
    return [{ name: entry.join("."), policy }, ...inner];
  }
  if (!policy && core instanceof z.ZodObject)
    return Object.entries<Schema>(core.shape).flatMap(([key, each]) => declaredFields(each, [...path, key]));
  if (!policy && core instanceof z.ZodUnion) return core.options.flatMap((option) => declaredFields(option, path));
  return [{ name: path.join("."), policy }];
}

/** The policies of all the values that a field could hold. */
export function policiesWithin(field: Field): FieldPolicy[] {
  if (field.policy) return [field.policy];
  return declaredFields(field.schema).flatMap(({ policy = undeclared }) => ("access" in policy ? [policy] : []));
}

function acceptsKey(parent: Field, key: string): boolean {
  for (const form of formsOf(parent.schema)) {
    if (form instanceof z.ZodRecord) return z.safeParse(form.keyType, key).success;
    if (form instanceof z.ZodObject && Object.hasOwn(form.shape, key)) return true;
  }
  return false;
}

/** Finds the fields that a plan's name could stand for. There may be several, since a map's keys may hold dots. */
export function fieldsNamed(name: string, parent = rootField()): Field[] {
  if (parent.policy) return [];
  const words = name.split(".");
  return words.flatMap((_, index) => {
    const key = words.slice(0, index + 1).join(".");
    if (!acceptsKey(parent, key)) return [];
    const child = childOf(parent, key);
    return key === name ? [child] : fieldsNamed(name.slice(key.length + 1), child);
  });
}
