/**
 * The fields that add-ons bring to the cluster file. Add-ons are far above the schema, so they hand their fields down
 * once, when src/addons/fields.ts is loaded. Until then such a field is unknown, and so has the strictest policy.
 */
import type * as z from "zod";
import * as fields from "./fields.ts";
import { hints, policies } from "./policy/policy.ts";

const schemaKit = { ...fields, policies, hints };

/** What a field's schema is made of. An add-on is handed these, so that the agent's bundle needs no schema library. */
export type SchemaKit = typeof schemaKit;

export interface AddonField<Value = unknown> {
  /** The section that holds it. Without one, it is at the top of the file. */
  readonly section?: "addons" | "network";
  readonly name: string;
  /** It is built only for a file that has the field. Each of its leaves declares a policy. */
  schema(kit: SchemaKit): z.ZodType<Value>;
}

let installed: readonly AddonField[] = [];

export function installAddonFields(all: readonly AddonField[]): void {
  installed = all;
}

export const addonFields = (): readonly AddonField[] => installed;

/** Every one is optional and has no default, so a new add-on changes no stored spec. */
export function addonShape(all: readonly AddonField[], section: AddonField["section"]): Record<never, never> {
  const here = all.filter((field) => field.section === section);
  return Object.fromEntries(
    here.map(({ name, schema }) => [name, fields.deferred(() => schema(schemaKit)).optional()]),
  );
}

/** The `addons` section. The file has none while no add-on has a field in it. */
export function addonsSection(all: readonly AddonField[]): { addons?: z.ZodType } {
  const shape = addonShape(all, "addons");
  if (Object.keys(shape).length === 0) return {};
  return { addons: fields.section(shape).optional().describe("Parts of the cluster that can be turned on and off.") };
}

/** The value that a parsed spec has for the field, unless its file left that out. */
export function valueOfField<Value>(spec: object, { section, name }: AddonField<Value>): Value | undefined {
  const holder = section ? Reflect.get(spec, section) : spec;
  return holder && Object.hasOwn(holder, name) ? holder[name] : undefined;
}

/** Returns the paths of the add-ons' fields that a spec sets. */
export function addonFieldsIn(spec: object): [string, ...string[]][] {
  return installed
    .filter((field) => valueOfField(spec, field) !== undefined)
    .map(({ section, name }) => (section ? [section, name] : [name]));
}
