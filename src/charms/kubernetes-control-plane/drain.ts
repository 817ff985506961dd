import { plural } from "../../sdk/index.ts";
import { hasStatus, type Kubernetes, KubernetesError } from "../kubernetes-api/client.ts";
import { annotations, type Node, type Pod, podName, podPath } from "../kubernetes-api/objects.ts";

const podsOn = (api: Kubernetes, node: string): Promise<Pod[]> =>
  api.list<Pod>(`/api/v1/pods?fieldSelector=spec.nodeName%3D${node}`);

/** Daemon sets' pods and static pods belong to the node, and finished pods hold nothing. */
function mustLeave({ metadata, status }: Pod): boolean {
  const staysPut = metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node");
  return !staysPut && status?.phase !== "Succeeded" && status?.phase !== "Failed";
}

/** Cordons a node and evicts its pods, within their budgets. Returns what is still in the way. */
export async function drain(api: Kubernetes, node: Node): Promise<string | undefined> {
  const { name } = node.metadata;
  if (!node.spec?.unschedulable) {
    await api.patch(`/api/v1/nodes/${name}`, {
      metadata: { annotations: { [annotations.cordoned]: "true" } },
      spec: { unschedulable: true },
    });
  }
  const pods = (await podsOn(api, name)).filter(mustLeave);
  let refusal: string | undefined;
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const metadata = { name: pod.metadata.name, namespace: pod.metadata.namespace };
    try {
      await api.create(`${podPath(pod)}/eviction`, { apiVersion: "policy/v1", kind: "Eviction", metadata });
    } catch (error) {
      if (!(error instanceof KubernetesError)) throw error;
      if (!hasStatus(error, 404))
        refusal ??= `pod ${podName(pod)} cannot be evicted: ${(error as KubernetesError).message}`;
    }
  }
  const [first] = pods;
  return (
    refusal ??
    (first &&
      `pod ${podName(first)}${pods.length > 1 ? ` and ${plural(pods.length - 1, "other")}` : ""} still stopping`)
  );
}

/** A cordon that someone else put there stays. */
export async function uncordon(api: Kubernetes, { metadata }: Node): Promise<void> {
  if (!metadata.annotations?.[annotations.cordoned]) return;
  await api.patch(`/api/v1/nodes/${metadata.name}`, {
    metadata: { annotations: { [annotations.cordoned]: null } },
    spec: { unschedulable: null },
  });
}

/** For a machine that has gone. No kubelet will confirm that its pods have stopped, so they are deleted outright. */
export async function forgetNode(api: Kubernetes, name: string): Promise<void> {
  await api.patch(`/api/v1/nodes/${name}`, { spec: { unschedulable: true } }).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
  for (const pod of await podsOn(api, name)) await api.delete(`${podPath(pod)}?gracePeriodSeconds=0`);
  await api.delete(`/api/v1/nodes/${name}`);
}
