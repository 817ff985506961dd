import type { Data } from "../../../model/state/entities.ts";
import type { HookContext } from "../hook-context.ts";
import { type Arguments, keyValues, ToolError, yamlMap } from "./arguments.ts";

export interface Call extends Arguments {
  /** Reads a file, relative to the caller's directory. `-` is the caller's standard input. */
  read(path: string): string;
  /** Reads a file that need not be text. */
  readBytes(path: string): Buffer;
}

export interface Tool {
  /** The tool's flags. One that prints also has `--format` and `--output`. A name that ends in `=` takes a value. */
  readonly flags?: readonly string[];
  /** The tool refuses any more arguments than this, besides its flags. */
  readonly mostWords?: number;
  /** The tool's default format. A tool that has none prints nothing, and a `bare` one ends no line. */
  readonly prints?: "smart" | "yaml" | "bare";
  /** The agent keeps nothing of what this tool is given, so that does not count against the hook's allowance. */
  readonly forgets?: boolean;
  /** The tool always fails for this reason, whatever it is given. */
  readonly refusal?: string;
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
  const pairs = keyValues(words);
  const keys = new Set<string>();
  for (const [key] of pairs) {
    if (keys.has(key)) throw new ToolError(`key "${key}" specified more than once`, 2);
    keys.add(key);
  }
  return { ...(file ? yamlMap(read(file)) : {}), ...Object.fromEntries(pairs) };
}

/** Juju still takes `--format` on four tools that print nothing, where it has no effect either. */
export const formerFormat = "format=";

export function refuseBoth({ flags }: Call, first: string, second: string): void {
  if (flags.has(first) && flags.has(second))
    throw new ToolError(`specify one of --${first} or --${second} but not both`, 2);
}

export function needed(word: string | undefined, what: string): string {
  if (word === undefined) throw new ToolError(`no ${what} specified`, 2);
  return word;
}

export function mustLead({ leads }: HookContext, doing: string): void {
  if (!leads) throw new ToolError(`cannot ${doing}: this unit is not the leader`);
}
