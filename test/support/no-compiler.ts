import { mkdir, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";

/** Fills the directory with compilers that only fail, and returns a PATH on which they hide the real ones. */
export async function pathWithoutCompilers(directory: string): Promise<string> {
  await mkdir(directory);
  for (const name of ["cc", "c++", "gcc", "g++", "clang", "clang++", "make"])
    await writeFile(join(directory, name), `#!/bin/sh\necho "${name} was run" >&2\nexit 1\n`, { mode: 0o755 });
  return [directory, process.env.PATH].join(delimiter);
}
