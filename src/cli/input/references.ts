/** Reads what a cluster file's `{env: NAME}` and `{file: PATH}` stand for, with the rights of whoever runs the command. */
import { closeSync, openSync, readSync } from "node:fs";
import { decodeText, maxFileBytes, refuseReplaced } from "../../basics/decode.ts";
import { KeelsonError } from "../../basics/errors.ts";
import { quote } from "../../basics/suggest.ts";
import type { ReferenceReader } from "../../spec/references.ts";
import { fileError } from "./file.ts";

function readVariable(name: string): string {
  // A value that was put here by mistake, as by a template, must not be shown.
  if (!/^[A-Za-z_]\w*$/.test(name))
    throw new KeelsonError("invalid", "`env` takes a variable's name", "Write it with no $, as in {env: TOKEN}.");
  const value = Object.hasOwn(process.env, name) ? process.env[name] : undefined;
  // CI systems give an empty variable for a secret that a job may not have.
  if (!value) {
    const state = value === undefined ? "is not set" : "is empty";
    throw new KeelsonError("invalid", `the variable ${name} ${state}`, "Export it, and run the command again.");
  }
  refuseReplaced(value, `the variable ${name}`);
  return value;
}

/** Reads one byte past the limit and no more, whatever the file is. */
function startOf(path: string): Buffer {
  const buffer = Buffer.allocUnsafe(maxFileBytes + 1);
  const descriptor = openSync(path, "r");
  try {
    let length = 0;
    for (let count = -1; count !== 0 && length < buffer.length; length += count)
      count = readSync(descriptor, buffer, length, buffer.length - length, null);
    return buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

export function readTextFile(path: string, hint = ""): string {
  const name = /\p{Cc}/u.test(path) ? quote(path) : path;
  try {
    const bytes = startOf(path);
    if (bytes.length > maxFileBytes) throw new KeelsonError("invalid", `${name} is larger than 1 MiB`);
    const text = decodeText(bytes, name);
    refuseReplaced(text, name);
    return text;
  } catch (error) {
    throw fileError("read", name, error, hint);
  }
}

/** `whole` turns a path in the cluster file into an absolute one. */
export function referenceReader(whole: (path: string) => string): ReferenceReader {
  const hint = "Paths are from the cluster file's directory.";
  return (reference) => ("env" in reference ? readVariable(reference.env) : readTextFile(whole(reference.file), hint));
}
