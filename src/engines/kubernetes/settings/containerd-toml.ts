/** Reads a node group's `containerd`, and gives it the form in which the agent merges it. */
import { parse, TomlError } from "smol-toml";
import { type Tables, tomlKey, tomlString } from "../../../charms/kubernetes/containerd/tables.ts";
import type { Document } from "../../../spec/settings/documents.ts";
import { byKey } from "../../settings.ts";

/** With these, `1` and `1.0` stay apart, as they must for containerd. */
const options = { integersAsBigInt: true, maxDepth: 64 } as const;

const isTable = (value: unknown): value is Document =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);

export function readToml(text: string): { document: Document } | { problem: string } {
  try {
    const document = parse(text, options);
    const depthOf = (value: unknown, depth: number): number =>
      isTable(value) && depth <= options.maxDepth
        ? Object.values(value).reduce((most: number, each) => Math.max(most, depthOf(each, depth + 1)), depth)
        : depth;
    if (depthOf(document, 0) <= options.maxDepth) return { document };
    return { problem: `is nested more than ${options.maxDepth} levels deep.` };
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The parser's own message quotes the text, which may be secret.
    return { problem: `is not valid TOML, at its line ${error.line}, column ${error.column}.` };
  }
}

function float(value: number): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : `${value < 0 ? "-" : ""}inf`;
  return /^-?\d+$/.test(`${value}`) ? `${value}.0` : `${value}`;
}

/** The library's own writer puts tables in lists on several lines, and the agent's merge needs a value on one. */
function inline(value: unknown): string {
  if (typeof value === "string") return tomlString(value);
  if (typeof value === "number") return float(value);
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (!isTable(value)) return String(value);
  const pairs = Object.entries(value).sort(byKey);
  return `{${pairs.map(([key, each]) => `${tomlKey(key)} = ${inline(each)}`).join(", ")}}`;
}

function* tablesIn(table: Document, path: readonly string[]): Generator<[string, Tables[string]]> {
  const entries = Object.entries(table).sort(byKey);
  const values = entries.filter(([, value]) => !isTable(value)).map(([key, value]) => [tomlKey(key), inline(value)]);
  const isEmpty = entries.length === 0 && path.length > 0;
  if (values.length > 0 || isEmpty) yield [path.map(tomlKey).join("."), Object.fromEntries(values)];
  for (const [key, value] of entries) if (isTable(value)) yield* tablesIn(value, [...path, key]);
}

/** The text has been checked already. */
export const tablesOf = (text = ""): Tables => Object.fromEntries(tablesIn(parse(text, options), []));
