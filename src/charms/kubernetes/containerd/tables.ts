/** Merges settings into containerd's configuration. The controller has parsed them, so the agent needs no TOML library. */

/** By each table's name as its header has it, this gives its values by key, all as TOML. The top table's name is empty. */
export type Tables = Readonly<Record<string, Readonly<Record<string, string>>>>;

/** TOML's strings are JSON's, except that they may not hold a DEL. */
export const tomlString = (text: string): string => JSON.stringify(text).replaceAll("\x7F", "\\u007F");

export const tomlKey = (key: string): string => (/^[\w-]+$/.test(key) ? key : tomlString(key));

const linesOf = (values: Tables[string], indent: string): string[] =>
  Object.entries(values).map(([key, value]) => `${indent}${key} = ${value}`);

/** `text` must be as this function and config.ts write it: a header or a key on each line, in the form of `tomlKey`. */
export function withTables(text: string, tables: Tables): string {
  const left = new Map(Object.entries(tables));
  const merged = text.split(/^(?=\[)/m).map((block) => {
    const name = /^\[(.*)\]$/m.exec(block)?.[1] ?? "";
    const values = left.get(name);
    if (!values) return block;
    left.delete(name);
    const isReplaced = (line: string): boolean =>
      Object.keys(values).some((key) => line.trimStart().startsWith(`${key} = `));
    const kept = block
      .trimEnd()
      .split("\n")
      .filter((line) => !isReplaced(line));
    return `${[...kept, ...linesOf(values, name ? "  " : "")].join("\n")}\n\n`;
  });
  const added = [...left].map(([name, values]) => `\n${[`[${name}]`, ...linesOf(values, "  ")].join("\n")}\n`);
  return [...merged, ...added].join("");
}
