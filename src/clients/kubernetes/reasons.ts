/** Kubernetes' own reason for something that Keelson is waiting for, from the object's conditions and events. */
import { hasStatus, type Kubernetes } from "./client.ts";
import {
  type Condition,
  type Event,
  type Metadata,
  type Node,
  type ObjectKind,
  type Pod,
  readiness,
} from "./objects.ts";

/** An object of any kind that reports conditions. */
interface Observed {
  readonly kind?: string;
  readonly metadata: Metadata;
  readonly status?: { readonly conditions?: readonly Condition[] };
}

const inWords = ({ reason, message }: Pick<Condition, "reason" | "message">): string =>
  [reason, message].filter(Boolean).join(": ");

/** Puts a reason, if there is one, after what is waited for. */
export const withReason = (what: string, reason: string | undefined): string => (reason ? `${what} (${reason})` : what);

/** An object's events, oldest first. Someone who may not read events still gets the conditions. */
async function eventsOf(api: Kubernetes, kind: string, { name, namespace, uid }: Metadata): Promise<Event[]> {
  const selector = encodeURIComponent(`involvedObject.kind=${kind},involvedObject.name=${name}`);
  let events: Event[];
  try {
    events = await api.list<Event>(`/api/v1/namespaces/${namespace ?? "default"}/events?fieldSelector=${selector}`);
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return [];
  }
  // Events outlive their object, and a StatefulSet's next pod has the same name.
  return events
    .filter(({ involvedObject }) => !involvedObject?.uid || involvedObject.uid === uid)
    .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
}

/** A retry adds normal events, such as `Pulling`, so the last warning says more than the last event. */
export async function lastWarning(api: Kubernetes, kind: string, metadata: Metadata): Promise<string | undefined> {
  const warning = (await eventsOf(api, kind, metadata)).findLast(({ type }) => type !== "Normal");
  return warning && inWords(warning);
}

/** Why a Deployment, a DaemonSet or a StatefulSet lacks pods. A StatefulSet says so only in events. */
export async function whyNoPods(api: Kubernetes, set: Observed): Promise<string | undefined> {
  const conditions = set.status?.conditions ?? [];
  const failure =
    conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True") ??
    conditions.find(({ type, status }) => type === "Progressing" && status !== "True");
  return failure ? inWords(failure) : lastWarning(api, set.kind ?? "Deployment", set.metadata);
}

export async function whyNotReady(api: Kubernetes, pod: Pod): Promise<string | undefined> {
  const failing = pod.status?.conditions?.filter(({ status, message }) => status !== "True" && message) ?? [];
  const unplaced = failing.find(({ type }) => type === "PodScheduled");
  if (unplaced) return inWords(unplaced);
  // A container that is merely being created has no message, and then only an event can say what holds it up.
  const stuck = pod.status?.containerStatuses?.find(({ state }) => state?.waiting?.message)?.state?.waiting;
  if (stuck) return inWords(stuck);
  const [first] = failing;
  return (await lastWarning(api, "Pod", pod.metadata)) ?? (first && inWords(first));
}

/** Why an object that has been deleted is still there. */
export async function whyStillThere(
  api: Kubernetes,
  { kind }: Pick<ObjectKind, "kind">,
  { metadata, status }: Observed,
): Promise<string | undefined> {
  // Each condition of a namespace is something that holds up its deletion.
  const held =
    kind === "Namespace" ? status?.conditions?.filter((condition) => condition.status === "True") : undefined;
  if (held?.length) return held.map(inWords).join("; ");
  if (metadata.finalizers?.length) return `held by the finalizer ${metadata.finalizers.join(", ")}`;
  const last = (await eventsOf(api, kind, metadata)).at(-1);
  // A pod that is stopping fails its readiness probe, which is no reason for anything.
  return last && last.type !== "Normal" && last.reason !== "Unhealthy" ? inWords(last) : undefined;
}

export function whyNodeNotReady(node: Node): string {
  const condition = readiness(node);
  return (condition && inWords(condition)) || "its kubelet has not reported yet";
}
