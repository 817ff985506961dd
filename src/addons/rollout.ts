/** Waits for an add-on's pods. Each function returns once all is well, and until then throws `NotReady`, saying why. */
import { isDeepStrictEqual } from "node:util";
import { collectionOf, type Kubernetes, pathOf } from "../clients/kubernetes/client.ts";
import {
  type DaemonSet,
  type Deployment,
  hasFinished,
  isReady,
  type Node,
  type Pod,
  podName,
  podPath,
} from "../clients/kubernetes/objects.ts";
import { whyNodeNotReady, whyNoPods, whyNotReady, withReason } from "../clients/kubernetes/reasons.ts";
import { active, blocked, NotReady, waiting } from "../sdk/index.ts";
import type { Place } from "./workload-manifests.ts";

/** What an add-on's pass has to work with. */
export interface Site {
  readonly api: Kubernetes;
  /** A wait that names this does not count against the health of the unit's machine. */
  readonly on: { readonly name: string };
  readonly isLeader: boolean;
  readonly hasExternalNetwork: boolean;
}

/** Returns what a pass throws while it waits for something in the cluster. */
export const stillWaiting = ({ on }: Site, what: string, hint?: string): NotReady =>
  new NotReady(waiting(what, { on, hint, retryIn: 2000 }));

export function podsPathOf({ namespace, labels }: Omit<Place, "name">): string {
  const selector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return `/api/v1/namespaces/${namespace}/pods?labelSelector=${encodeURIComponent(selector.join())}`;
}

const workloadOf = (kind: "Deployment" | "DaemonSet", metadata: Place) => ({ apiVersion: "apps/v1", kind, metadata });

function watched<T>({ api }: Site, workload: ReturnType<typeof workloadOf>): Promise<T | undefined> {
  const { name, namespace } = workload.metadata;
  api.watch(`${collectionOf(workload, namespace)}?fieldSelector=metadata.name%3D${name}`);
  return api.get<T>(pathOf(workload));
}

const takesPods = (node: Node): boolean =>
  isReady(node) && !node.spec?.taints?.some(({ key }) => key === "node.kubernetes.io/not-ready");

/** Pods are spread only when they are placed, so a Deployment is first made once enough nodes can take them. */
export async function awaitFirstNodes(site: Site, place: Place, count: number): Promise<void> {
  const { api, on } = site;
  if (await api.get(pathOf(workloadOf("Deployment", place)))) return;
  api.watch("/api/v1/nodes");
  const nodes = await api.list<Node>("/api/v1/nodes");
  if (nodes.filter(takesPods).length >= count) return;
  if (site.hasExternalNetwork) throw new NotReady(active("its pods start once there is a pod network"));
  const closed = nodes.filter((node) => !takesPods(node)).slice(0, 3);
  const detail = closed.map((node) => `${node.metadata.name}: ${whyNodeNotReady(node)}`);
  throw new NotReady(waiting("nodes to be Ready", { on, detail }));
}

async function lastLines(api: Kubernetes, pod: Pod): Promise<string[]> {
  const log = await api.text(`${podPath(pod)}/log?tailLines=200&limitBytes=65536`).catch(() => "");
  const lines = log.split("\n").filter(Boolean);
  // A program that refuses a flag may print its whole usage after the one line that matters.
  const errors = lines.filter((line) => /error|not defined|unknown flag/i.test(line) && !/^\s/.test(line));
  return (errors.length > 0 ? errors : lines).slice(-3);
}

/** A program that refuses a flag ends at once. One whose last run went on has restarted for another reason, such as a reboot. */
function hasLastedBefore({ status }: Pod): boolean {
  const { state, lastState } = status?.containerStatuses?.[0] ?? {};
  const { startedAt = "", finishedAt = "" } = state?.terminated ?? lastState?.terminated ?? {};
  return Date.parse(finishedAt) - Date.parse(startedAt) > 5000;
}

/** `argsField` names the field whose flags the pods have been given, if the file has any. */
async function troubleWith(
  site: Site,
  workload: Deployment | DaemonSet,
  pods: readonly Pod[],
  argsField?: string,
): Promise<NotReady> {
  const { api, on } = site;
  const { name, namespace } = workload.metadata;
  const unready = pods.filter((pod) => !pod.metadata.deletionTimestamp && !hasFinished(pod) && !isReady(pod));
  const hasLatestFlags = ({ spec }: Pod): boolean =>
    isDeepStrictEqual(spec?.containers[0]?.args, workload.spec?.template.spec?.containers[0]?.args);
  const pod = unready.find(hasLatestFlags) ?? unready[0];
  if (!pod) {
    const hint = `See \`kubectl --namespace ${namespace} describe ${workload.kind?.toLowerCase()} ${name}\`.`;
    return stillWaiting(site, withReason(`the pods of ${namespace}/${name}`, await whyNoPods(api, workload)), hint);
  }
  const restarts = pod.status?.containerStatuses?.[0]?.restartCount ?? 0;
  const options = {
    on,
    since: Date.parse(pod.metadata.creationTimestamp ?? "") || undefined,
    hint: `See \`kubectl --namespace ${namespace} describe pod ${pod.metadata.name}\`.`,
    detail: restarts > 0 ? await lastLines(api, pod) : undefined,
    retryIn: 3000,
  };
  // Only the leader knows that the workload already has the flags of the latest file.
  if (argsField && site.isLeader && restarts >= 2 && hasLatestFlags(pod) && !hasLastedBefore(pod)) {
    const hint = `Check ${argsField} in the cluster file.`;
    return new NotReady(blocked(`pod ${podName(pod)} keeps stopping`, { ...options, hint }));
  }
  return new NotReady(waiting(withReason(`pod ${podName(pod)}`, await whyNotReady(api, pod)), options));
}

export async function awaitDeployment(site: Site, place: Place, argsField?: string): Promise<void> {
  const deployment = await watched<Deployment>(site, workloadOf("Deployment", place));
  if (!deployment) throw stillWaiting(site, `the Deployment ${place.namespace}/${place.name} to be made`);
  const { metadata, spec, status = {} } = deployment;
  const counts = [status.replicas, status.updatedReplicas, status.availableReplicas];
  if (status.observedGeneration === metadata.generation && counts.every((count) => count === spec?.replicas)) return;
  throw await troubleWith(site, deployment, await site.api.list<Pod>(podsPathOf(place)), argsField);
}

/** Returns how many pods are ready. A node that is not Ready is reported as such, and is not waited for here. */
export async function awaitDaemonSet(site: Site, place: Place, argsField?: string): Promise<number> {
  const { api } = site;
  const set = await watched<DaemonSet>(site, workloadOf("DaemonSet", place));
  if (!set?.status) throw stillWaiting(site, `the DaemonSet ${place.namespace}/${place.name} to be made`);
  const { observedGeneration, desiredNumberScheduled, numberReady, updatedNumberScheduled = 0 } = set.status;
  const isObserved = observedGeneration === set.metadata.generation;
  const hasEnough = (wanted: number): boolean => isObserved && Math.min(numberReady, updatedNumberScheduled) >= wanted;
  if (hasEnough(desiredNumberScheduled)) return numberReady;
  const nodes = await api.list<Node>("/api/v1/nodes");
  const away = new Set(nodes.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name));
  const pods = await api.list<Pod>(podsPathOf(place));
  const present = pods.filter(({ spec }) => !away.has(spec?.nodeName ?? ""));
  if (hasEnough(nodes.length - away.size) && present.every(isReady)) return present.length;
  throw await troubleWith(site, set, present, argsField);
}
