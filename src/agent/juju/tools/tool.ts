import type { Data } from "../../../model/state/entities.ts";
import type { HookContext } from "../hook-context.ts";
import { type Arguments, keyValues, ToolError, yamlMap } from "./arguments.ts";

export interface Call extends Arguments {
  /** Reads a file, relative to the caller's directory. `-` is the caller's standard input. */
  read(path: string): string;
}

export interface Tool {
  /** The tool's flags, besides `--format` and `--help`. A name that ends in `=` takes a value. */
  readonly flags?: readonly string[];
  /** The tool's default format. A tool that has none prints nothing, and a `bare` one ends no line. */
  readonly prints?: "smart" | "yaml" | "bare";
  readonly mostWords?: number;
  /** The agent keeps nothing of what this tool is given, so that does not count against the hook's allowance. */
  readonly forgets?: boolean;
  run(context: HookContext, call: Call): unknown;
}

export type Tools = Readonly<Record<string, Tool>>;

/** The whole map, or the value of one key. */
export function pick<T>(
  map: Readonly<Record<string, T>>,
  key: string | undefined,
): Readonly<Record<string, T>> | T | undefined {
  if (key === undefined || key === "-") return map;
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

/** What `--file` and then the `key=value` words say. */
export function changesOf({ words, flags, read }: Call): Data {
  const file = flags.get("file");
  return { ...(file === undefined ? {} : yamlMap(read(file))), ...Object.fromEntries(keyValues(words)) };
}

export function needed(word: string | undefined, what: string): string {
  if (word === undefined) throw new ToolError(`no ${what} specified`, 2);
  return word;
}
