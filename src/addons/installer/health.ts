/** Looks at the objects of a release or of the manifests: whether their workloads are up, and where they answer. */
import type { DaemonSet, Deployment, StatefulSet } from "kubernetes-types/apps/v1.js";
import type { Job } from "kubernetes-types/batch/v1.js";
import type { Service } from "kubernetes-types/core/v1.js";
import type { Ingress } from "kubernetes-types/networking/v1.js";
import { nameOf } from "../../clients/kubernetes/applier.ts";
import type { Kubernetes } from "../../clients/kubernetes/client.ts";
import { type AnyObject, hasFinished, isReady, type Pod, type Stored } from "../../clients/kubernetes/objects.ts";
import { groupOf } from "../../clients/kubernetes/paths.ts";
import { whyNoPods, whyNotReady, withReason } from "../../clients/kubernetes/reasons.ts";

type Workload = Stored<Deployment | StatefulSet | DaemonSet | Job>;

export interface Wait {
  /** Reads as "waiting for <what>". */
  readonly what: string;
  readonly hint: string;
  /** It is a Job that has given up. */
  readonly isFinal?: boolean;
}

export interface Health {
  /** This is the first workload that is not up. */
  readonly wait?: Wait;
  readonly missing: readonly string[];
  readonly addresses: readonly string[];
}

const isCurrent = ({ metadata, status }: Deployment | StatefulSet | DaemonSet): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 0);

/** Once it has rolled out, it is up for as long as Kubernetes calls it available, so scaling does not disturb it. */
function isDeploymentUp(deployment: Deployment): boolean {
  const { spec, status } = deployment;
  const condition = (type: string) => status?.conditions?.find((each) => each.type === type);
  const isRolledOut =
    condition("Progressing")?.reason === "NewReplicaSetAvailable" && status?.updatedReplicas === status?.replicas;
  // A Deployment that may have every pod unavailable is "available" with none.
  const serves = spec?.replicas === 0 || (status?.availableReplicas ?? 0) > 0;
  const isAvailable = condition("Available")?.status === "True" && serves;
  return isCurrent(deployment) && isAvailable && (isRolledOut || spec?.paused === true);
}

function isStatefulSetUp(set: StatefulSet): boolean {
  const { replicas = 1, updateStrategy } = set.spec ?? {};
  const due = updateStrategy?.type === "OnDelete" ? 0 : replicas - (updateStrategy?.rollingUpdate?.partition ?? 0);
  return isCurrent(set) && (set.status?.readyReplicas ?? 0) >= replicas && (set.status?.updatedReplicas ?? 0) >= due;
}

function isDaemonSetUp(set: DaemonSet): boolean {
  const { desiredNumberScheduled = 0, numberAvailable = 0, updatedNumberScheduled = 0 } = set.status ?? {};
  const isUpdated = set.spec?.updateStrategy?.type === "OnDelete" || updatedNumberScheduled >= desiredNumberScheduled;
  return isCurrent(set) && isUpdated && numberAvailable >= desiredNumberScheduled;
}

const jobCondition = ({ status }: Job, type: string) =>
  status?.conditions?.find((each) => each.type === type && each.status === "True");

const isJobDone = (job: Job): boolean => job.spec?.suspend === true || jobCondition(job, "Complete") !== undefined;

const workloadKinds = new Map<string, (workload: never) => boolean>([
  ["apps/Deployment", isDeploymentUp],
  ["apps/StatefulSet", isStatefulSetUp],
  ["apps/DaemonSet", isDaemonSetUp],
  ["batch/Job", isJobDone],
]);

async function waitFor(api: Kubernetes, workload: Workload & AnyObject): Promise<Wait> {
  const { namespace, name } = workload.metadata;
  const failure = workload.kind === "Job" && jobCondition(workload as Job, "Failed");
  if (failure) {
    const hint = `See \`kubectl --namespace ${namespace} logs job/${name}\`.`;
    return { what: withReason(nameOf(workload), failure.reason), hint, isFinal: true };
  }
  const labels = Object.entries(workload.spec?.selector?.matchLabels ?? {}).map((pair) => pair.join("="));
  const path = `/api/v1/namespaces/${namespace}/pods?labelSelector=${encodeURIComponent(labels.join())}`;
  const pods = labels.length > 0 ? await api.list<Pod>(path) : [];
  const unready = pods.filter((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp);
  const pod = unready.find((each) => !hasFinished(each)) ?? unready[0];
  const reason = pod ? await whyNotReady(api, pod) : await whyNoPods(api, workload);
  const subject = pod ? `pod ${pod.metadata.name}` : `${workload.kind.toLowerCase()} ${name}`;
  return {
    what: withReason(nameOf(workload), reason),
    hint: `See \`kubectl --namespace ${namespace} describe ${subject}\`.`,
  };
}

const placesOf = ({ status }: Service | Ingress): string[] =>
  (status?.loadBalancer?.ingress ?? []).flatMap(({ ip, hostname }) => ip ?? hostname ?? []);

function addressesOfService(service: Service): string[] {
  return placesOf(service).flatMap((place) => (service.spec?.ports ?? []).map(({ port }) => `${place}:${port}`));
}

function addressesOfIngress(ingress: Ingress): string[] {
  const { rules = [{}], tls = [] } = ingress.spec ?? {};
  return placesOf(ingress).flatMap((place) =>
    rules.map(({ host }) => {
      const scheme = tls.some(({ hosts }) => !hosts || hosts.includes(host ?? "")) ? "https" : "http";
      return host ? `${scheme}://${host} (${place})` : `${scheme}://${place}`;
    }),
  );
}

export async function healthOf(api: Kubernetes, objects: readonly AnyObject[]): Promise<Health> {
  const missing: string[] = [];
  const addresses = new Set<string>();
  let wait: Wait | undefined;
  for (const object of objects) {
    const kind = `${groupOf(object)}/${object.kind}`;
    const isUp = workloadKinds.get(kind);
    const isBalanced = kind === "/Service" && (object as Service).spec?.type === "LoadBalancer";
    if (!isUp && !isBalanced && kind !== "networking.k8s.io/Ingress") continue;
    const found = await api.get<AnyObject>(await api.locate(object));
    if (!found) missing.push(nameOf(object));
    else if (!isUp) {
      const own = isBalanced ? addressesOfService(found as Service) : addressesOfIngress(found as Ingress);
      for (const address of own) addresses.add(address);
    } else if (!isUp(found as never)) wait ??= await waitFor(api, found as Workload & AnyObject);
  }
  return { wait, missing, addresses: [...addresses].slice(0, 20) };
}
