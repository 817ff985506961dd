/** What a user's charm says of itself, whichever way it was written. It is stored, so it is a format. */

import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { idInUri, secretNameProblem } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";

const word = z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}$/, "is not a name of letters, digits and hyphens");
const scalar = z.union([z.string(), z.number(), z.boolean()]);

const fieldSchema = z.object({
  /** `json` is for an action's lists and maps. `secret` is for an option that names a secret. */
  type: z.enum(["string", "int", "float", "boolean", "json", "secret"]),
  description: z.string().default(""),
  default: scalar.optional(),
  choices: z.array(z.string()).readonly().optional(),
  min: z.number().optional(),
  max: z.number().optional(),
});

/** It names a file in a directory of the unit's own, and so cannot lead anywhere else. */
const filename = z.string().regex(/^(?!\.\.?$)[^/\0]{1,200}$/, "must be a file's name, with no directory");

const storageSchema = z.object({
  type: z.enum(["filesystem", "block"]),
  description: z.string().default(""),
  /** A unit has from `min` to `max` stores of it. Without `max`, the charm sets no limit. */
  min: z.int().min(0),
  max: z.int().min(0).optional(),
  location: z.string().optional(),
  /** The size is in bytes. */
  minimumSize: z.number().optional(),
  readOnly: z.boolean().default(false),
  shared: z.boolean().default(false),
});

export const charmMetaSchema = z.object({
  kind: z.enum(["sdk", "juju"]),
  name: word,
  summary: z.string().optional(),
  description: z.string().optional(),
  subordinate: z.boolean().default(false),
  platform: z.literal("kubernetes").optional(),
  operatorStorage: z.boolean().optional(),
  /** By these two Juju decides whether an operator needs storage. */
  minJujuVersion: z.string().optional(),
  bases: z.array(z.object({ name: z.string(), channel: z.string(), architectures: z.array(z.string()) })).optional(),
  /** A charm with no manifest names Ubuntu's releases by their series, as in `jammy`. */
  series: z.array(z.string()).optional(),
  python: z.object({ version: z.string(), compiled: z.array(z.string()) }).optional(),
  options: z.record(word, fieldSchema),
  endpoints: z.record(
    word,
    z.object({
      interface: word,
      role: z.enum(["provider", "requirer", "peer"]),
      scope: z.literal("container").optional(),
      limit: z.int().min(1).optional(),
    }),
  ),
  actions: z.record(
    word,
    z.object({
      description: z.string().default(""),
      params: z.record(word, fieldSchema),
      required: z.array(z.string()).default([]),
      /** The action takes parameters that it does not declare. */
      open: z.boolean().default(false),
    }),
  ),
  resources: z.record(word, z.object({ filename, description: z.string().default("") })).optional(),
  storage: z.record(word, storageSchema).optional(),
  /** The charm asks for these things, and will run without them. */
  unmet: z.array(z.string()).default([]),
});

export type CharmMeta = z.output<typeof charmMetaSchema>;
export type Field = z.output<typeof fieldSchema>;
export type DeclaredStorage = z.output<typeof storageSchema>;
type Scalar = z.output<typeof scalar>;

/** Checks a file's data, and throws the first thing that is wrong with it. */
export function checked<T>(schema: z.ZodType<T>, data: unknown, file: string): T {
  const result = schema.safeParse(data);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new KeelsonError("invalid", `${[file, issue?.path.join(".")].filter(Boolean).join(": ")}: ${issue?.message}`);
}

function parseField({ type, choices, min, max }: Field, text: string): { value: Scalar } | { problem: string } {
  if (type === "boolean")
    return /^(true|false)$/i.test(text) ? { value: /^t/i.test(text) } : { problem: "must be true or false" };
  if (type === "int" || type === "float") {
    const value = Number(text);
    const isNumber = type === "int" ? /^[-+]?\d{1,15}$/.test(text) : text.trim() !== "" && Number.isFinite(value);
    if (isNumber && value >= (min ?? value) && value <= (max ?? value)) return { value };
    const range = `${min === undefined ? "" : ` from ${min}`}${max === undefined ? "" : ` to ${max}`}`;
    return { problem: `must be a ${type === "int" ? "whole " : ""}number${range}` };
  }
  if (type === "secret" && text !== "" && !idInUri(text) && secretNameProblem(text))
    return { problem: "must be a secret's URI or name, as `keelson secrets add` gives, and not the secret's value" };
  if (choices && !choices.includes(text)) return { problem: `must be one of ${choices.join(", ")}` };
  return text.includes("\0") ? { problem: "cannot hold a NUL character" } : { value: text };
}

/** Returns the defaults, with what the user typed on top. `owner` and `noun` read as "<owner> has no <noun> x". */
export function valuesOf(
  fields: Readonly<Record<string, Field>>,
  typed: Readonly<Record<string, string>>,
  owner: string,
  noun: string,
): Record<string, Scalar> {
  const known = new Map(Object.entries(fields));
  const values = new Map<string, Scalar>();
  for (const [key, field] of known) if (field.default !== undefined) values.set(key, field.default);
  for (const [key, text] of Object.entries(typed)) {
    const field = known.get(key);
    if (!field)
      throw new KeelsonError("invalid", `${owner} has no ${noun} ${quote(key)}`, suggestion(key, [...known.keys()]));
    const parsed = parseField(field, text);
    if ("problem" in parsed) throw new KeelsonError("invalid", `${owner}'s ${noun} ${key} ${parsed.problem}`);
    values.set(key, parsed.value);
  }
  return Object.fromEntries(values);
}
