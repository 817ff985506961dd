import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { maxFileBytes } from "../../basics/decode.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { providerTraits } from "../../providers/traits.ts";
import { parseClusterFile } from "../../spec/cluster-file.ts";
import type { Spec } from "../../spec/spec.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { readInput } from "./file.ts";

/** Paths in a file are from its own directory, which the controller does not know. */
function makePathsWhole(spec: Spec, directory: string): Spec {
  const whole = (path: string): string => resolve(directory, path.replace(/^~(?=\/)/, homedir));
  spec.provider = providerTraits(spec.provider.type).mapPaths?.(spec.provider, whole) ?? spec.provider;
  for (const application of Object.values(spec.applications ?? {})) application.charm = whole(application.charm);
  return spec;
}

/** Reads one byte past the limit and no more, whatever the file is. */
export async function readSpec(file: string): Promise<Spec> {
  const bytes = await new ByteReader(readInput(file)).bytes(maxFileBytes + 1);
  return makePathsWhole(parseClusterFile(bytes, file === "-" ? "<stdin>" : file, checkWithEngine), dirname(file));
}
