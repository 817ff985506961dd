import { KeelsonError } from "../../../basics/errors.ts";
import { type ChangeOptions, commit, secondsTaken, timeTaken } from "../../confirm-plan.ts";
import { connectFor, connectIfRunning, hasStore } from "../../connect.ts";
import { forgetMerges } from "../../kubeconfig/merges.ts";
import { print } from "../../output/output.ts";
import { removed, waitFor } from "../../wait.ts";
import { stopController } from "../controller/lifecycle.ts";

type DownOptions = ChangeOptions & { force?: boolean; ifExists?: boolean };

async function destroy(cluster: string, options: DownOptions): Promise<void> {
  const link = await connectFor(cluster);
  const { changes } = await commit(options, (terms) =>
    link.client.call("Clusters.Destroy", { cluster, force: options.force, ...terms }),
  );
  await forgetMerges(cluster);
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

export async function down(cluster: string, options: DownOptions): Promise<void> {
  const wasRunning = options.ifExists && (await connectIfRunning()) !== undefined;
  try {
    await destroy(cluster, options);
  } catch (error) {
    if (!(options.ifExists && error instanceof KeelsonError && error.code === "not-found")) throw error;
    await forgetMerges(cluster);
    // A controller that was started only to say so has no reason to stay.
    const link = !wasRunning && hasStore() ? await connectIfRunning() : undefined;
    if (link) await stopController(link, true);
    const result = { name: cluster, state: "absent", changes: [], seconds: secondsTaken() };
    await print(options, result, () => `There is no cluster named ${cluster}.`);
  }
}
