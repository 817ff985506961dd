import type { ClusterStatus } from "../../../model/status/status.ts";
import { type ChangeOptions, finish, secondsTaken, timeTaken } from "../../confirm-plan.ts";
import { connectFor } from "../../connect.ts";
import { note, print } from "../../output/output.ts";
import { type Goal, waitFor } from "../../wait.ts";

const stopped: Goal = {
  words: "stopped",
  isReached: (status) => status?.state === "stopped",
  stuck({ pause, fault }: ClusterStatus) {
    if (pause?.stage !== "stopping") return { after: 0, hint: "It has been started again meanwhile." };
    return fault ? { after: 10_000, hint: "Keelson keeps trying." } : undefined;
  },
};

export async function stop(cluster: string, options: ChangeOptions & { powerOff?: boolean }): Promise<void> {
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Power", { cluster, on: false, powerOff: options.powerOff });
  const status = options.wait ? await waitFor(link, cluster, stopped, options.timeout) : undefined;
  if (status?.pause?.frozen)
    note(`It uses no processor time, and keeps its memory. \`keelson stop ${cluster} --power-off\` frees that too.`);
  await print(options, { name: cluster, state: options.wait ? "stopped" : "stopping", seconds: secondsTaken() }, () =>
    options.wait
      ? `${cluster} was stopped in ${timeTaken()}.  Next: keelson start ${cluster}`
      : `${cluster} is being stopped.`,
  );
}

export async function start(cluster: string, options: ChangeOptions): Promise<void> {
  const link = await connectFor(cluster);
  await link.client.call("Clusters.Power", { cluster, on: true });
  await finish(link, { ...options, about: true }, { cluster, changes: [] });
}
