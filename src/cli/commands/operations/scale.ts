import { type ChangeOptions, commit, finish } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";

export async function scale(cluster: string, group: string, count: number, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await finish(
    link,
    { ...options, about: [group] },
    await commit(options, (terms) => link.client.call("Clusters.Scale", { cluster, group, count, ...terms })),
  );
}

export async function removeMachine(
  cluster: string,
  machine: string,
  options: ChangeOptions & { force?: boolean; replace?: boolean },
): Promise<void> {
  const link = await connectFor(cluster);
  const removal = { cluster, machine, force: options.force, replace: options.replace };
  await finish(
    link,
    options,
    await commit(options, (terms) => link.client.call("Clusters.RemoveMachine", { ...removal, ...terms })),
  );
}
