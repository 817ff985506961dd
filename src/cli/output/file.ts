/** Files that the user names for a command to write. One is replaced only with consent, and whole or not at all. */
import { createWriteStream, existsSync, realpathSync, rmSync, type Stats, statSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { KeelsonError } from "../../basics/errors.ts";
import { pipeToFile, syncDirectory, temporaryFor } from "../../system/files.ts";
import { confirm } from "../input/confirm.ts";
import { fileError } from "../input/file.ts";
import { type Formatted, note, print } from "./output.ts";

export interface Consent {
  readonly yes?: boolean;
}

/** Where a command's output goes, once that is known to be allowed. */
export interface Destination {
  /** The path as the user gave it. `-` is standard output. */
  readonly file: string;
  readonly replaces: boolean;
}

/** Returns nothing if there is no such file yet. */
export function inspectOutput(file: string): Stats | undefined {
  let stats: Stats | undefined;
  try {
    stats = statSync(file, { throwIfNoEntry: false });
    if (!stats) statSync(dirname(file));
  } catch (error) {
    throw fileError("write", file, error);
  }
  if (stats?.isDirectory()) throw new KeelsonError("invalid", `cannot write ${file}: it is a directory`);
  if (stats && !stats.isFile())
    throw new KeelsonError("invalid", `cannot write ${file}: it is not a regular file`, "For standard output, give -.");
  return stats;
}

export async function confirmReplacing(files: readonly string[], { yes }: Consent): Promise<void> {
  if (yes || files.length === 0) return;
  await confirm([`replace ${files.join(", ")}`], `Replace ${files.join(", ")}?`);
}

/** Settles where an archive goes before any work is done. An empty file, such as `mktemp` leaves, has nothing to lose. */
export async function destinationOf(file: string, consent: Consent): Promise<Destination> {
  if (file === "-") {
    if (process.stdout.isTTY)
      throw new KeelsonError("invalid", "this would print an archive on the terminal", "Redirect it, or name a file.");
    return { file, replaces: false };
  }
  const stats = inspectOutput(file);
  if (stats && stats.size > 0) await confirmReplacing([file], consent);
  return { file, replaces: stats !== undefined };
}

type Content = Iterable<Uint8Array | string> | AsyncIterable<Uint8Array | string>;

async function writeToStandardOutput(content: Content): Promise<void> {
  // Elsewhere a reader that leaves early is no failure. Here it has got only part of an archive.
  process.stdout.removeAllListeners("error").on("error", () => undefined);
  await pipeline(content, process.stdout, { end: false });
}

async function writeToFile({ file, replaces }: Destination, content: Content, mode: number): Promise<void> {
  // A link stays a link, and the file that it leads to is replaced.
  const target = replaces ? realpathSync(file) : file;
  const temporary = temporaryFor(target);
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const interrupt = (signal: NodeJS.Signals): void => {
    rmSync(temporary, { force: true });
    process.kill(process.pid, signal);
  };
  for (const signal of signals) process.once(signal, interrupt);
  try {
    await pipeToFile(content, createWriteStream(temporary, { flags: "wx", mode, flush: true }));
    if (!replaces && existsSync(target)) throw new KeelsonError("invalid", `cannot write ${file}: it exists already`);
    await rename(temporary, target);
    await syncDirectory(dirname(target));
  } finally {
    await rm(temporary, { force: true }).catch(() => undefined);
    for (const signal of signals) process.off(signal, interrupt);
  }
}

export async function writeOutput(destination: Destination, content: Content, mode = 0o666): Promise<void> {
  const isStandard = destination.file === "-";
  try {
    await (isStandard ? writeToStandardOutput(content) : writeToFile(destination, content, mode));
  } catch (error) {
    throw fileError("write", isStandard ? "to standard output" : destination.file, error);
  }
}

/** Where the archive itself is the command's output, what is said of it goes to standard error. */
export async function printWritten(
  { file }: Destination,
  options: Formatted,
  value: unknown,
  asText: (place: string) => string,
): Promise<void> {
  if (file === "-") note(asText("standard output"));
  else await print(options, value, () => asText(file));
}
