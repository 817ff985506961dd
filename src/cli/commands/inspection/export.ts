import "../../../addons/fields.ts";
import { asFile } from "../../../spec/export.ts";
import { connectFor } from "../../connect.ts";
import { type Formatted, print } from "../../output/output.ts";

export async function exportSpec(cluster: string, { format }: Formatted): Promise<void> {
  const { client } = await connectFor(cluster);
  const { spec } = await client.call("Clusters.Export", { cluster });
  await print({ format: format === "text" ? "yaml" : format }, asFile(spec), () => "");
}
