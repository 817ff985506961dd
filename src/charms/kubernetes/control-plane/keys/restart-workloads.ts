/** Restarts the workloads whose pods may have read `ca.crt` before it held the new authority, as `kubectl rollout restart` does. */
import type { PodTemplateSpec } from "kubernetes-types/core/v1.js";
import type { ListMeta, ObjectMeta } from "kubernetes-types/meta/v1.js";
import type { Kubernetes } from "../../../../clients/kubernetes/client.ts";
import { isReady, type Pod, podName } from "../../../../clients/kubernetes/objects.ts";
import { type Status, waiting } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { authorityMap } from "./publish-trust.ts";

/** With this set to "false", a workload is left to its owner. */
const restartAnnotation = "keelson.io/restart";
const restartedAt = "kubectl.kubernetes.io/restartedAt";
/** Each rollout needs room for its new pods, so only this many run at once. */
const mostAtOnce = 5;
const mostNamed = 20;

interface Owner {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** The pods of one controller that are from before the order. */
interface OldPods {
  readonly owner?: Owner;
  readonly names: string[];
  isServing: boolean;
}

interface Workload {
  readonly metadata: ObjectMeta;
  readonly spec: {
    readonly paused?: boolean;
    readonly template: PodTemplateSpec;
    readonly updateStrategy?: { readonly type?: string; readonly rollingUpdate?: { readonly partition?: number } };
  };
}

const pathOf = ({ kind, namespace, name }: Owner): string =>
  `/apis/apps/v1/namespaces/${namespace}/${kind.toLowerCase()}s/${name}`;

function ownerOf({ namespace = "", ownerReferences = [] }: ObjectMeta): Owner | undefined {
  const owner = ownerReferences.find(({ controller, apiVersion }) => controller && apiVersion === "apps/v1");
  return owner && { kind: owner.kind, namespace, name: owner.name };
}

function mountsAuthority({ spec }: Pod): boolean {
  return (spec?.volumes ?? []).some(
    ({ configMap, projected }) =>
      configMap?.name === authorityMap || projected?.sources?.some((each) => each.configMap?.name === authorityMap),
  );
}

/** The annotation tells a new pod even if its API server's clock is behind this one. */
function isOld(pod: Pod, stamp: string): boolean {
  const { annotations, creationTimestamp = "", deletionTimestamp } = pod.metadata;
  if (deletionTimestamp || ["Succeeded", "Failed"].includes(pod.status?.phase ?? "")) return false;
  const isNew = annotations?.[restartedAt] === stamp || Date.parse(creationTimestamp) > Date.parse(stamp);
  return !isNew && mountsAuthority(pod);
}

async function listOldPods(api: Kubernetes, stamp: string): Promise<OldPods[]> {
  const groups = new Map<string, OldPods>();
  let cursor = "";
  do {
    const path = `/api/v1/pods?limit=500&continue=${encodeURIComponent(cursor)}`;
    const page = await api.get<{ items: Pod[] | null; metadata?: ListMeta }>(path);
    for (const pod of page?.items?.filter((each) => isOld(each, stamp)) ?? []) {
      const owner = ownerOf(pod.metadata);
      const key = owner ? pathOf(owner) : "";
      const group = groups.get(key) ?? { owner, names: [], isServing: false };
      group.names.push(podName(pod));
      group.isServing ||= isReady(pod);
      groups.set(key, group);
    }
    cursor = page?.metadata?.continue ?? "";
  } while (cursor);
  return [...groups.values()];
}

/** Returns the workload behind a pod's controller, if a change to its template would replace the pod. */
async function restartable(api: Kubernetes, owner: Owner | undefined): Promise<[Owner, Workload] | undefined> {
  const workload = owner && (await api.get<Workload>(pathOf(owner)));
  if (!workload) return;
  if (owner.kind === "ReplicaSet") return restartable(api, ownerOf(workload.metadata));
  const { paused, updateStrategy } = workload.spec;
  const isHeld = paused || updateStrategy?.type === "OnDelete" || updateStrategy?.rollingUpdate?.partition;
  return isHeld || workload.metadata.annotations?.[restartAnnotation] === "false" ? undefined : [owner, workload];
}

async function restart(api: Kubernetes, [owner, workload]: [Owner, Workload], stamp: string): Promise<void> {
  if (workload.spec.template.metadata?.annotations?.[restartedAt] === stamp) return;
  const patch = { spec: { template: { metadata: { annotations: { [restartedAt]: stamp } } } } };
  await api.patch(`${pathOf(owner)}?fieldManager=keelson-rotation`, patch);
}

function waitingFor({ kind, namespace, name }: Owner): Status {
  const target = `--namespace ${namespace} ${kind.toLowerCase()}/${name}`;
  const hint = `See \`kubectl describe ${target}\`. To go on without it, run \`kubectl annotate ${target} ${restartAnnotation}=false\`.`;
  return waiting(`${kind} ${namespace}/${name} to replace its pods`, { hint, healthy: true, retryIn: 2000 });
}

function describeLeft(pods: readonly string[]): string {
  const more = pods.length > mostNamed ? ` and ${pods.length - mostNamed} more` : "";
  return `these pods were not restarted, and lose the API if they read ca.crt only as they start: ${pods.slice(0, mostNamed).join(", ")}${more}`;
}

export async function restartWorkloads(
  { endpoints, host, log }: ControlPlaneContext,
  api: Kubernetes,
  order: string,
): Promise<Status | undefined> {
  const { relation } = endpoints.peers;
  // The time is stored before it is used, so that the next leader does not restart everything again.
  const [stampedOrder, stamp = ""] = (relation.ownApplicationData["restart-stamp"] ?? "").split(" ");
  if (stampedOrder !== order) {
    relation.publishApplication({ "restart-stamp": `${order} ${new Date(host.now()).toISOString()}` });
    return waiting("workloads to be restarted", { healthy: true, retryIn: 100 });
  }
  const left: string[] = [];
  const unfinished: Status[] = [];
  for (const { owner, names, isServing } of await listOldPods(api, stamp)) {
    const workload = await restartable(api, owner);
    if (!workload) {
      left.push(...names);
      continue;
    }
    await restart(api, workload, stamp);
    // A workload that does not work now may never finish a rollout, and has nothing to lose.
    if (isServing) unfinished.push(waitingFor(workload[0]));
    if (unfinished.length === mostAtOnce) break;
  }
  if (unfinished.length > 0) return unfinished[0];
  if (left.length > 0) log.warn(describeLeft(left));
}
