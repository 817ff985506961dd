/** The command lines and the output formats of Juju's hook tools. */
import { parse, stringify } from "yaml";
import type { Data } from "../../../model/state/entities.ts";

/** Code 2 is for a command line that makes no sense. */
export class ToolError extends Error {
  constructor(
    message: string,
    readonly code = 1,
  ) {
    super(message);
  }
}

export interface Arguments {
  readonly words: readonly string[];
  /** The flags are keyed by their long names. A switch is there only if it is on. */
  readonly flags: ReadonlyMap<string, string>;
}

const shortNames = new Map(Object.entries({ r: "relation", l: "log-level", a: "all", o: "output", h: "help" }));

/** In `known`, a name that ends in `=` takes a value. Flags may come before or after the other words. */
export function parseArguments(args: readonly string[], known: readonly string[]): Arguments {
  const words = [] as string[];
  const flags = new Map<string, string>();
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === "--") words.push(...rest.splice(0));
    const [, long, short, joined, attached = joined] =
      /^(?:--([^=]+)|-([a-zA-Z])([^=].*)?)(?:=(.*))?$/s.exec(arg) ?? [];
    const written = long ?? short;
    const name = written && (shortNames.get(written) ?? written);
    if (!name) {
      if (arg !== "--") words.push(arg);
    } else if (known.includes(`${name}=`)) {
      const value = attached ?? rest.shift();
      if (value === undefined) throw new ToolError(`option needs an argument: ${arg}`, 2);
      flags.set(name, value);
    } else if (!known.includes(name)) throw new ToolError(`option provided but not defined: ${arg}`, 2);
    else if (!/^(true|false)$/i.test(attached ?? "true")) throw new ToolError(`invalid boolean value for --${name}`, 2);
    else if (/^f/i.test(attached ?? "")) flags.delete(name);
    else flags.set(name, "true");
  }
  return { words, flags };
}

export function keyValues(words: readonly string[]): [key: string, value: string][] {
  return words.map((word) => {
    const at = word.indexOf("=");
    if (at < 1) throw new ToolError(`expected "key=value", got "${word}"`, 2);
    return [word.slice(0, at), word.slice(at + 1)];
  });
}

/** Every value stays the text that was written. A null is an empty one, which deletes its key. */
export function yamlMap(text: string): Data {
  const map: unknown = parse(text, { schema: "failsafe", customTags: ["null"], logLevel: "error" }) ?? {};
  const entries = Object.entries(Object(map));
  if (
    typeof map !== "object" ||
    Array.isArray(map) ||
    entries.some(([, value]) => value !== null && typeof value !== "string")
  )
    throw new ToolError("expected a YAML map of strings");
  return Object.fromEntries(entries.map(([key, value]) => [key, String(value ?? "")]));
}

export const formats: readonly string[] = ["smart", "yaml", "json"];

export function formatted(value: unknown, format: string): string {
  if (format === "bare") return String(value);
  if (format === "json") return `${JSON.stringify(value ?? null)}\n`;
  if (value === undefined || value === null) return "";
  if (format === "smart") {
    if (typeof value === "boolean") return value ? "True\n" : "False\n";
    if (typeof value !== "object") return value === "" ? "" : `${value}\n`;
    if (Array.isArray(value) && value.every((item) => typeof item === "string"))
      return value.map((item) => `${item}\n`).join("");
  }
  return stringify(value, { compat: "yaml-1.1", lineWidth: 0, aliasDuplicateObjects: false });
}

/** Relation data is text here, so other bytes are refused where they would be stored changed. */
export function exactText(bytes: Uint8Array, what: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new ToolError(`${what} is not UTF-8 text. Encode it, as with base64, and store that text`);
  }
}
