import type { OptionValue } from "../model/state/entities.ts";
import { memoize } from "../system/memoize.ts";

export interface Option<T extends OptionValue = OptionValue> {
  readonly type: "string" | "int" | "boolean";
  readonly default: T;
  readonly description: string;
  /** The values that the option may take. The controller checks these, as it cannot run the charm's `parse`. */
  readonly choices?: readonly string[];
  readonly min?: number;
  readonly max?: number;
  /** The value that a user's text stands for, or why it stands for none. */
  parse(text: string): { readonly value: T } | { readonly problem: string };
}

export type Options = Readonly<Record<string, Option>>;
export type ConfigOf<O> = { readonly [K in keyof O]: O[K] extends { readonly default: infer T } ? T : never };

export const option = {
  string(description: string, initial = "", problemOf?: (text: string) => string | undefined): Option<string> {
    const parse = (value: string): { value: string } | { problem: string } => {
      const problem = value.includes("\0") ? "cannot hold a NUL character." : problemOf?.(value);
      return problem ? { problem } : { value };
    };
    return { type: "string", default: initial, description, parse };
  },

  /** The first value is the default. */
  choice<const T extends string>(description: string, values: readonly [T, ...T[]]): Option<T> {
    const parse = (text: string): { value: T } | { problem: string } => {
      const value = values.find((each) => each === text.toLowerCase());
      return value === undefined ? { problem: `must be one of ${values.join(", ")}.` } : { value };
    };
    return { type: "string", default: values[0], description, choices: values, parse };
  },

  int(description: string, initial: number, min: number, max: number): Option<number> {
    const parse = (text: string): { value: number } | { problem: string } =>
      /^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max
        ? { value: Number(text) }
        : { problem: `must be a whole number from ${min} to ${max}.` };
    return { type: "int", default: initial, description, min, max, parse };
  },

  boolean(description: string, initial = false): Option<boolean> {
    const parse = (text: string): { value: boolean } | { problem: string } =>
      /^(true|false)$/i.test(text) ? { value: /^t/i.test(text) } : { problem: "must be true or false." };
    return { type: "boolean", default: initial, description, parse };
  },
};

export const defaultsOf = memoize(
  (options: Options): Readonly<Record<string, OptionValue>> =>
    Object.fromEntries(Object.entries(options).map(([name, each]) => [name, each.default])),
);
