import { checkWithEngine } from "../engines/index.ts";
import { parseClusterFile } from "../model/cluster-file.ts";
import { maxFileBytes } from "../model/decode.ts";
import type { Spec } from "../model/spec.ts";
import { ByteReader } from "../system/byte-reader.ts";
import { readInput } from "./input-file.ts";

/** Reads one byte past the limit and no more, whatever the file is. */
export async function readSpec(file: string): Promise<Spec> {
  const bytes = await new ByteReader(readInput(file)).bytes(maxFileBytes + 1);
  return parseClusterFile(bytes, file === "-" ? "<stdin>" : file, checkWithEngine);
}
