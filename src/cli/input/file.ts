import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { errnoOf, KeelsonError, messageOf } from "../../basics/errors.ts";

const reasons: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file or directory",
  ENOTDIR: "there is no such file or directory",
  EISDIR: "it is a directory",
  EACCES: "permission is denied",
  EEXIST: "it exists already",
  ENOSPC: "the disk is full",
  EPIPE: "its reader has gone",
};

/** A file that the user named and that cannot be used is bad input. */
export function fileError(verb: "read" | "write", file: string, error: unknown, hint = ""): KeelsonError {
  if (error instanceof KeelsonError) return error;
  const code = ["ENOSPC", "EPIPE"].includes(errnoOf(error) ?? "") ? "failed" : "invalid";
  return new KeelsonError(code, `cannot ${verb} ${file}: ${reasons[errnoOf(error) ?? ""] ?? messageOf(error)}`, hint);
}

/** `-` is standard input. */
export async function* readInput(file: string): AsyncGenerator<Buffer> {
  try {
    yield* (file === "-" ? process.stdin : createReadStream(file)) as Readable;
  } catch (error) {
    throw fileError("read", file, error);
  }
}
