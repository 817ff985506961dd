import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";

export async function rotate(cluster: string, options: ChangeOptions & { authorities?: boolean }): Promise<void> {
  const link = await connectFor(cluster);
  if (options.authorities) {
    const plan = await commit(options, (terms) =>
      link.client.call("Clusters.RotateAuthorities", { cluster, ...terms }),
    );
    return finish(link, options, plan);
  }
  await link.client.call("Clusters.Rotate", { cluster });
  await finish(link, options, { cluster, changes: [] });
}
