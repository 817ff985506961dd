import { type ChangeOptions, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";

export async function rotate(cluster: string, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Rotate", { cluster });
  await finish(link, options, { cluster, changes: [] });
}
