import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";

export async function reboot(
  cluster: string,
  target: string | undefined,
  options: ChangeOptions & { cancel?: boolean },
): Promise<void> {
  const link = await connectFor(cluster);
  const request = { cluster, target, cancel: options.cancel };
  await finish(
    link,
    options,
    await commit(options, (terms) => link.client.call("Clusters.Reboot", { ...request, ...terms })),
  );
}
