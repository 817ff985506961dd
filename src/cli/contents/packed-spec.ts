import type { Spec } from "../../spec/spec.ts";
import { type ClusterFile, readClusterFile } from "../input/cluster-file.ts";

async function packed(file: ClusterFile): Promise<Spec> {
  if (!file.spec.charts && !file.spec.manifests) return file.spec;
  return (await import("./pack-contents.ts")).packContents(file);
}

/** Reads a cluster file with all that its `charts` and `manifests` name. A file with neither loads nothing more. */
export const readPackedSpec = async (path: string): Promise<Spec> => packed(await readClusterFile(path));

/** Does the same. If `use` is then refused because of a field, the error says where in the file that is. */
export async function withPackedSpec<T>(path: string, use: (spec: Spec) => Promise<T>): Promise<T> {
  const file = await readClusterFile(path);
  return use(await packed(file)).catch((error: unknown) => {
    throw file.placed(error);
  });
}
