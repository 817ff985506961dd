import type { Spec } from "../../spec/spec.ts";
import { readClusterFile } from "../input/cluster-file.ts";

/** Reads a cluster file with all that its `charts` and `manifests` name. A file with neither loads nothing more. */
export async function readPackedSpec(path: string): Promise<Spec> {
  const file = await readClusterFile(path);
  if (!file.spec.charts && !file.spec.manifests) return file.spec;
  return (await import("./pack-contents.ts")).packContents(file);
}
