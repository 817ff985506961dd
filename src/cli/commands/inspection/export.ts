import "../../../addons/fields.ts";
import { asFile } from "../../../spec/export.ts";
import { connectFor } from "../../connect.ts";
import { rewritePaths } from "../../input/spec-paths.ts";
import { type Formatted, print } from "../../output/output.ts";
import { clusterFilePath, outputDirectory } from "../../output/relative-paths.ts";

export async function exportSpec(cluster: string, { format }: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { spec } = await client.call("Clusters.Export", { cluster });
  const directory = outputDirectory();
  // JSON is for programs, which would not know where a relative path is from.
  if (format !== "json") rewritePaths(spec, (path) => clusterFilePath(directory, path));
  await print({ format: format === "text" ? "yaml" : format }, asFile(spec), () => "");
}
