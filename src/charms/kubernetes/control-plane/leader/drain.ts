import type { Eviction } from "kubernetes-types/policy/v1.js";
import { kinds } from "../../../../clients/kubernetes/application-objects.ts";
import { hasStatus, type Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import {
  annotations,
  hasFinished,
  isReady,
  type Node,
  type Pod,
  podName,
  podPath,
} from "../../../../clients/kubernetes/objects.ts";
import { whyNodeNotReady, whyStillThere, withReason } from "../../../../clients/kubernetes/reasons.ts";
import { decodeJson } from "../../../../interfaces/encoding.ts";
import { plural } from "../../../../sdk/index.ts";

const podsOn = (api: Kubernetes, node: string): Promise<Pod[]> =>
  api.list<Pod>(`/api/v1/pods?fieldSelector=spec.nodeName%3D${node}`);

/** Daemon sets' pods and static pods belong to the node, and finished pods hold nothing. */
export function mustLeave(pod: Pod): boolean {
  const staysPut = pod.metadata.ownerReferences?.some(({ kind }) => kind === "DaemonSet" || kind === "Node");
  return !staysPut && !hasFinished(pod);
}

/**
 * Cordons a node, and returns those that are left of the pods that it had then. A pod that tolerates the cordon may
 * land there again at once, and chasing its successors would never end. The Node keeps the list, for the next leader.
 */
async function cordon(api: Kubernetes, node: Node, purpose: string): Promise<Pod[]> {
  const { name } = node.metadata;
  const path = `/api/v1/nodes/${name}`;
  const wasCordoned = node.spec?.unschedulable;
  if (!wasCordoned) {
    await api.patch(path, {
      metadata: { annotations: { [annotations.cordoned]: "true", [annotations.draining]: null } },
      spec: { unschedulable: true },
    });
  }
  const pods = (await podsOn(api, name)).filter(mustLeave);
  const begun = Object(decodeJson(node.metadata.annotations?.[annotations.draining]));
  if (wasCordoned && begun.purpose === purpose && Array.isArray(begun.pods))
    return pods.filter(({ metadata }) => begun.pods.includes(metadata.uid));
  const record = JSON.stringify({ purpose, pods: pods.map(({ metadata }) => metadata.uid) });
  await api.patch(path, { metadata: { annotations: { [annotations.draining]: record } } });
  return pods;
}

/** Cordons a node and evicts its pods, within their budgets. Returns what is still in the way. */
export async function drain(api: Kubernetes, node: Node, purpose: string): Promise<string | undefined> {
  const pods = await cordon(api, node, purpose);
  let refusal: string | undefined;
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    const { name, namespace, uid } = pod.metadata;
    // A StatefulSet's next pod has the same name, and may be on another node by now.
    const deleteOptions = { preconditions: { uid } };
    const eviction: Eviction = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { name, namespace },
      deleteOptions,
    };
    try {
      await api.create(`${podPath(pod)}/eviction`, eviction);
    } catch (error) {
      if (!(error instanceof KubernetesError)) throw error;
      if (![404, 409].includes(error.status)) refusal ??= `pod ${podName(pod)} cannot be evicted: ${error.message}`;
    }
  }
  const [first] = pods;
  if (refusal || !first) return refusal;
  const others = pods.length > 1 ? ` and ${plural(pods.length - 1, "other")}` : "";
  const reason = isReady(node)
    ? await whyStillThere(api, kinds.pod, first)
    : `the node is not Ready: ${whyNodeNotReady(node)}`;
  return withReason(`pod ${podName(first)}${others} still stopping`, reason);
}

/** Tells whether a drain has begun on this node, and has not been undone. */
export function isOutOfUse({ metadata }: Node): boolean {
  return !!(metadata.annotations?.[annotations.cordoned] || metadata.annotations?.[annotations.draining]);
}

/** A cordon that someone else put there stays. */
export async function uncordon(api: Kubernetes, node: Node): Promise<void> {
  if (!isOutOfUse(node)) return;
  const { metadata } = node;
  const isOurs = metadata.annotations?.[annotations.cordoned];
  await api.patch(`/api/v1/nodes/${metadata.name}`, {
    metadata: { annotations: { [annotations.cordoned]: null, [annotations.draining]: null } },
    spec: isOurs ? { unschedulable: null } : {},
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
