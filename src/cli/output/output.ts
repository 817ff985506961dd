/** Results go to standard output, and everything else to standard error. */

import { type ErrorCode, KeelsonError, messageOf } from "../../basics/errors.ts";
import { shellWord } from "../../system/processes/shell.ts";

export const formats = ["text", "json", "yaml"] as const;
export type Format = (typeof formats)[number];

export interface Formatted {
  readonly format: Format;
}

const colours = { green: 32, yellow: 33, red: 31, dim: 2, bold: 1 } as const;
export type Paint = (colour: keyof typeof colours, text: string) => string;

export const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY === true && process.env.TERM !== "dumb";

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return isTerminal(stream) && !process.env.NO_COLOR
    ? (colour, text) => `\x1b[${colours[colour]}m${text}\x1b[0m`
    : (_, text) => text;
}

/** What machines and files say must not be able to drive the user's terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD");

export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

export async function print({ format }: Formatted, value: unknown, asText: (paint: Paint) => string): Promise<void> {
  let text: string;
  if (format === "json") text = JSON.stringify(value, null, 2);
  else if (format === "yaml") text = (await import("../../basics/yaml/to-yaml.ts")).toYaml(value);
  else text = asText(painterFor(process.stdout));
  if (text) process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
}

/** Prints one of a stream of results, as a line of JSON, or a YAML document. */
export async function printItem(options: Formatted, value: unknown, asText: (paint: Paint) => string): Promise<void> {
  if (options.format === "json") return void process.stdout.write(`${JSON.stringify(value)}\n`);
  if (options.format === "yaml") process.stdout.write("---\n");
  await print(options, value, asText);
}

/** Returns lines for a shell's `eval`. */
export function exportLines(variables: Readonly<Record<string, string>>, unset: readonly string[] = []): string {
  const lines = Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`);
  return [...lines, ...(unset.length > 0 ? [`unset ${unset.join(" ")}`] : [])].join("\n");
}

export function table(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  return printable(
    rows
      .map((row) =>
        row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join("  ")
          .trimEnd(),
      )
      .join("\n"),
  );
}

const exitCodes: Partial<Record<ErrorCode, number>> = {
  invalid: 2,
  "not-found": 2,
  refused: 2,
  locked: 2,
  "needs-confirmation": 2,
  timeout: 3,
};

/** Tells of a failure, never with a stack trace, and returns the exit code for it. */
export async function printFailure(format: Format, error: unknown): Promise<number> {
  const { code, message, hint } = error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));
  if (format !== "text") await print({ format }, { error: { code, message, hint } }, () => "");
  else {
    const isList = message.includes("\n") || /^\S+:\d+:\d+ /.test(message);
    const sentence = isList || /[.?]$/.test(message) ? message : `${message}.`;
    note(printable(`${isList ? "" : "keelson: "}${sentence}${hint ? `${isList ? "\n" : " "}${hint}` : ""}`));
  }
  return exitCodes[code] ?? 1;
}

/** The options of a command that can keep printing as more arrives. */
export type Following = Formatted & { follow?: boolean; lines: number };
