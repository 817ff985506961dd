/** The flags and the help that commands share. */

import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../basics/duration.ts";
import { architectures } from "../../model/state/entities.ts";
import { formats } from "../output/output.ts";

export function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

/** Parses a list with commas, for a flag that may also be repeated. */
export const commaSeparated = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(",").map((item) => item.trim()),
];

export function architectureList(text: string, earlier: string[] = []): string[] {
  const names = commaSeparated(text, earlier);
  if (names.every((name) => architectures.some((known) => known === name))) return [...new Set(names)];
  throw new InvalidArgumentError(`Choose from: ${architectures.join(", ")}.`);
}

export function duration(text: string): number {
  const milliseconds = parseDuration(text);
  if (!milliseconds) throw new InvalidArgumentError("Give a duration such as 90s or 5m.");
  return milliseconds;
}

export const timeoutOption = (): Option =>
  new Option("--timeout <duration>", "how long to wait").argParser(duration).default(15 * 60_000, "15m");

export function bare(parent: Command, usage: string, description: string, examples: readonly string[]): Command {
  const help = `\nExamples:\n${examples.map((example) => `  $ ${example}`).join("\n")}`;
  return parent.command(usage).description(description).addHelpText("after", help);
}

/** Defines a command that has a result. */
export function command(...definition: Parameters<typeof bare>): Command {
  return bare(...definition).addOption(
    new Option("--format <format>", "how to print the result").choices(formats).default("text"),
  );
}

/** Defines a command that changes a cluster, and waits for it to settle. */
export function changing(...definition: Parameters<typeof bare>): Command {
  return command(...definition)
    .option("-y, --yes", "agree to whatever needs confirming")
    .option("--no-wait", "return as soon as the change is stored")
    .addOption(timeoutOption());
}

export function following(...definition: Parameters<typeof bare>): Command {
  return command(...definition)
    .option("-f, --follow", "keep printing as more arrives")
    .option("-n, --lines <count>", "how many of the latest to show", wholeNumber, 200);
}
