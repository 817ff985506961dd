import { type ChangeOptions, commit, secondsTaken, timeTaken } from "../../confirm-plan.ts";
import { connectFor, connectIfRunning } from "../../connect.ts";
import { print } from "../../output/output.ts";
import { removed, waitFor } from "../../wait.ts";
import { stopController } from "../controller/lifecycle.ts";

export async function down(cluster: string, options: ChangeOptions & { force?: boolean }): Promise<void> {
  const link = await connectFor(cluster);
  const { changes } = await commit(options, (terms) =>
    link.client.call("Clusters.Destroy", { cluster, force: options.force, ...terms }),
  );
  if (options.wait) {
    await waitFor(link, cluster, removed, options.timeout);
    const current = link.client.closed.aborted ? await connectIfRunning() : link;
    if (current) await stopController(current, true);
  }
  await print(
    options,
    { name: cluster, state: options.wait ? "removed" : "dying", changes, seconds: secondsTaken() },
    () => (options.wait ? `${cluster} was removed in ${timeTaken()}.` : `${cluster} is being removed.`),
  );
}
