/**
 * The building blocks of the cluster file's schema. Every scalar reaches them as the text that was typed,
 * so each converts for itself, and nothing is lost to YAML's guesses (`1.30`, `no`, `010`).
 */
import * as z from "zod";
import { quote, suggestion } from "../basics/suggest.ts";
import { isReference } from "./policy/origins.ts";

const isBlank = (input: unknown): boolean => typeof input === "string" && /^(|~|null)$/i.test(input);

function shown(input: unknown): string {
  if (typeof input === "string") return input === "" ? "nothing" : quote(input);
  if (Array.isArray(input)) return "a list";
  if (isReference(input)) return "a reference, which can stand only for a secret or a document";
  return typeof input === "object" && input !== null ? "a map" : String(input);
}

function expected(what: string): (issue: { input?: unknown }) => string {
  return ({ input }) => (input === undefined ? `is missing. Give ${what}.` : `expected ${what}, not ${shown(input)}.`);
}

/** Reads text in which `problemOf` finds nothing wrong. */
export function text(problemOf: (value: string) => string | undefined = () => undefined): z.ZodString {
  return z.string({ error: expected("text") }).superRefine((value, context) => {
    const message = problemOf(value);
    if (message) context.addIssue({ code: "custom", message });
  });
}

export function toNumber(input: unknown): unknown {
  return typeof input === "string" && /^\s*[-+]?\d+(\.0+)?\s*$/.test(input) ? Number(input) : input;
}

export function integer(min: number, max: number): z.ZodType<number> {
  const error = expected(`a whole number from ${min} to ${max}`);
  return z.preprocess(toNumber, z.int({ error, abort: true }).min(min, { error }).max(max, { error }));
}

export function flag(): z.ZodType<boolean> {
  const convert = (input: unknown): unknown => {
    if (typeof input !== "string") return input;
    return /^(true|yes|on)$/i.test(input) ? true : /^(false|no|off)$/i.test(input) ? false : input;
  };
  return z.preprocess(convert, z.boolean({ error: expected("true or false") }));
}

export interface ChoiceOptions<T> {
  readonly aliases?: Readonly<Record<string, T>>;
  /** The format reserves these values, but this release cannot honour them. */
  readonly unsupported?: readonly string[];
}

/** Reads one of `values`, in any letter case. */
export function choice<const T extends string>(values: readonly T[], options: ChoiceOptions<T> = {}): z.ZodType<T> {
  const aliases = new Map(Object.entries(options.aliases ?? {}));
  const fold = (input: unknown): unknown => {
    if (typeof input !== "string") return input;
    const word = input.trim().toLowerCase();
    return values.find((value) => value.toLowerCase() === word) ?? aliases.get(word) ?? input;
  };
  const error = ({ input }: { input?: unknown }): string => {
    if (typeof input !== "string" || input === "") return expected(values.join(" or "))({ input });
    return options.unsupported?.includes(input.toLowerCase())
      ? `${quote(input)} is not supported by this version of Keelson. Use ${values.join(" or ")}.`
      : `unknown value ${quote(input)}. ${suggestion(input, values)}`;
  };
  return z.preprocess(fold, z.enum(values, { error })).meta({ enum: [...values, ...aliases.keys()] });
}

/** Reads a map with fixed keys. Its error for unknown keys has one line for each, in their order. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const unknownKey = (key: string): string => `unknown field ${quote(key)}. ${suggestion(key, Object.keys(shape))}`;
  const prepare = (input: unknown): unknown => (isBlank(input) ? {} : input);
  const object = z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? issue.keys.map(unknownKey).join("\n") : expected("a map")(issue),
  });
  return z.preprocess(prepare, object);
}

/** Builds a part only once a file uses it, since building schemas is the larger part of reading a file. */
export function deferred<T>(build: () => z.ZodType<T>): z.ZodType<T> {
  // Without the first stage, zod would build it to ask whether it may be absent.
  return z.preprocess((input) => input, z.lazy(build));
}

export function map<T>(key: z.ZodString, value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.preprocess((input) => (isBlank(input) ? {} : input), z.record(key, value, { error: expected("a map") }));
}

export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess((input) => (isBlank(input) ? [] : input), z.array(item, { error: expected("a list") }));
}

/** Reads a value with whichever schema its shape calls for, so that errors are that schema's and not a union's. */
export function either<A, B>(
  first: z.ZodType<A>,
  second: z.ZodType<B>,
  isSecond: (input: unknown) => boolean,
): z.ZodType<A | B> {
  const read = (input: unknown, context: z.RefinementCtx): unknown => {
    const result = (isSecond(input) ? second : first).safeParse(input);
    for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue });
    return result.data;
  };
  return z.preprocess(read, z.union([first, second]));
}

/** Reads one of several maps, told apart by `type`. The type alone stands for its map with nothing else in it. */
export function tagged<Tag extends string, Shapes extends Readonly<Record<Tag, z.ZodType>>>(
  tag: z.ZodType<Tag>,
  shapes: Shapes,
  initial: Tag,
): z.ZodType<z.output<Shapes[Tag]>> {
  const read = (input: unknown, context: z.RefinementCtx): unknown => {
    const isBare = typeof input === "string";
    const type = tag.safeParse(isBare ? input : (Reflect.get(Object(input), "type") ?? initial));
    for (const issue of type.error?.issues ?? []) context.addIssue({ ...issue, path: isBare ? [] : ["type"] });
    const result = type.data && shapes[type.data].safeParse(isBare ? { type: type.data } : input);
    for (const issue of result?.error?.issues ?? []) context.addIssue({ ...issue });
    return result?.data;
  };
  const union = z.union([tag, ...Object.values<z.ZodType>(shapes)]);
  return z.preprocess(read, union) as z.ZodType<z.output<Shapes[Tag]>>;
}
