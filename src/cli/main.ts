import { CommanderError } from "commander";
import { errnoOf, KeelsonError } from "../basics/errors.ts";
import { type Format, formats, printFailure } from "./output/output.ts";
import { complete } from "./program/completion.ts";
import { createProgram } from "./program/program.ts";

const args = process.argv.slice(2);
/** `exec` and `shell` pass their command's code on, so their own failures need one that commands seldom use. */
const ownFailure = args[0] === "exec" || args[0] === "shell" ? 255 : undefined;

/** The format is read apart from the parser, so that a mistake in the arguments is reported in that format too. */
function requestedFormat(): Format {
  const own = args.slice(0, args.includes("--") ? args.indexOf("--") : undefined).join("\0");
  return formats.find((format) => new RegExp(`(^|\0)--format[=\0]${format}(\0|$)`).test(own)) ?? "text";
}

async function run(): Promise<void> {
  if (args[0] === "__complete") return void process.stdout.write(await complete(createProgram(), args.slice(1)));
  try {
    await createProgram(args[0]).parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.code !== "commander.help" && error.exitCode !== 0) {
      const message = error.message.replace(/^error: /, "").replace(/\n\((.*)\)/, ". $1");
      throw new KeelsonError("invalid", message, "See --help.");
    }
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  }
}

// A reader that has had enough, such as `head`, is no failure.
process.stdout.on("error", (error) => process.exit(errnoOf(error) === "EPIPE" ? 0 : 1));
// Debian keeps these off an ordinary user's PATH, and `su` keeps that PATH.
process.env.PATH = `${process.env.PATH ?? "/usr/bin:/bin"}:/usr/sbin:/sbin`;

async function main(): Promise<void> {
  try {
    await run();
  } catch (error) {
    const code = await printFailure(requestedFormat(), error);
    process.exitCode = ownFailure ?? code;
  }
  // Connections and standard input may still be open, so the process is ended once its output has left.
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
  );
  process.exit();
}

void main();
