import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { maxFileBytes } from "../../basics/decode.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { parseClusterFile, placedIn, refusalOfFile } from "../../spec/cluster-file.ts";
import { clusterAround } from "../../spec/settings/backups.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { readInput } from "./file.ts";
import { referenceReader } from "./references.ts";
import { rewritePaths } from "./spec-paths.ts";

export interface ClusterFile {
  readonly spec: Spec;
  /** Turns a path in the file into an absolute one. */
  whole(path: string): string;
  /** Returns an error that gives each of these problems its line. */
  refusal(problems: readonly SpecProblem[]): Error;
  /** Returns the error, with a line for each field of the file that it is about. */
  placed(error: unknown): unknown;
}

/** Reads one byte past the limit and no more, whatever the file is. */
export async function readClusterFile(file: string, complete?: (data: unknown) => unknown): Promise<ClusterFile> {
  const bytes = await new ByteReader(readInput(file)).bytes(maxFileBytes + 1);
  const whole = (path: string): string => resolve(dirname(file), path.replace(/^~(?=\/)/, homedir));
  const name = file === "-" ? "<stdin>" : file;
  // Paths in a file are from its own directory, which the controller does not know.
  const spec = rewritePaths(parseClusterFile(bytes, name, checkWithEngine, referenceReader(whole), complete), whole);
  return {
    spec,
    whole,
    refusal: (problems) => refusalOfFile(bytes, name, problems),
    placed: (error) => placedIn(bytes, name, error),
  };
}

export const readSpec = async (file: string): Promise<Spec> => (await readClusterFile(file)).spec;

/** Reads a file's `backups`, and passes over whatever else it has. */
export async function readBackupSettings(file: string): Promise<Spec["backups"]> {
  return (await readClusterFile(file, (data) => clusterAround(Object(data).backups))).spec.backups;
}
