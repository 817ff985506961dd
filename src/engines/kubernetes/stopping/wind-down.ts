/** What is done to a Kubernetes cluster just before all its machines are powered off or frozen. */
import { leasesPath, managers } from "../../../charms/kubernetes/control-plane/leases.ts";
import { hasStatus, type Kubernetes } from "../../../clients/kubernetes/client.ts";
import { isReady, type Pod, podPath } from "../../../clients/kubernetes/objects.ts";
import { allDone, Limit } from "../../../system/concurrency.ts";
import type { StoppingCluster } from "../../engine.ts";
import { installBootGate } from "./boot-gate.ts";

/**
 * Kubernetes does the same to the pods of a node that has gone silent. Without it, each pod would be Ready, and in its
 * Services under its old address, from the start until its kubelet had got round to it.
 */
async function markPodsNotReady(api: Kubernetes): Promise<void> {
  const lastTransitionTime = new Date().toISOString().replace(/\.\d+/, "");
  const notReady = { status: "False", reason: "ClusterStopped", lastTransitionTime };
  const mark = async (pod: Pod): Promise<void> => {
    const conditions = pod.status?.conditions?.map((each) => (each.type === "Ready" ? { ...each, ...notReady } : each));
    await api.patch(`${podPath(pod)}/status`, { status: { conditions } }).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
    });
  };
  const limit = new Limit(8);
  const pods = (await api.list<Pod>("/api/v1/pods")).filter(isReady);
  await allDone(pods.map((pod) => limit.run(() => mark(pod))));
}

export async function windDown({ run, api, isFrozen }: StoppingCluster): Promise<void> {
  // A kubelet would start again each container that a shutdown ends. After a thaw, a new one renews pods' tokens at once.
  await allDone([run(["systemctl", "stop", "kubelet"]), !isFrozen && run(installBootGate)]);
  if (api && !isFrozen) await markPodsNotReady(api);
  // A controller manager that thawed would take every node for dead, as none has been heard from for so long.
  const haveStopped = await run(["systemctl", "stop", ...managers], "control-plane");
  // Their successors would otherwise wait 15 s for the leases to run out. That is safe only once no holder runs.
  if (api && haveStopped) await allDone(managers.map((name) => api.delete(`${leasesPath}/${name}`)));
}
