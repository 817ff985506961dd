/** Applies a charm's workload with the operator's own service account, and reads how it stands. */

import { plural } from "../../basics/names.ts";
import { kinds, selecting } from "../../clients/kubernetes/application-objects.ts";
import { collectionOf, hasStatus, Kubernetes, KubernetesError, pathOf } from "../../clients/kubernetes/client.ts";
import { type Deployment, isReady, type Pod } from "../../clients/kubernetes/objects.ts";
import { obstacleOf } from "../../clients/kubernetes/pods.ts";
import { whyNoPods, whyNotReady } from "../../clients/kubernetes/reasons.ts";
import { checkWorkload } from "../../host/workload-rules.ts";
import type { UnitView } from "../../model/views/view.ts";
import type { Host } from "../../sdk/host.ts";
import { active, blocked, type Status, waiting } from "../../sdk/status.ts";
import type { WorkloadSpec } from "../../sdk/workload.ts";
import { revisionAnnotation, type WorkloadObjects, workloadObjects } from "./workload-objects.ts";

const account = "/var/run/secrets/kubernetes.io/serviceaccount";

function inCluster(host: Host): Kubernetes {
  const { KUBERNETES_SERVICE_HOST: address = "", KUBERNETES_SERVICE_PORT: port } = process.env;
  const server = `https://${address.includes(":") ? `[${address}]` : address}:${port}`;
  return new Kubernetes(host, {
    server,
    ca: host.read(`${account}/ca.crt`) ?? "",
    token: host.read(`${account}/token`),
  });
}

export function standingOf(wanted: WorkloadObjects, set: Deployment, all: readonly Pod[], now: number): Status {
  const { replicas, revision } = wanted;
  const pods = all.filter(
    ({ metadata }) => !metadata.deletionTimestamp && metadata.annotations?.[revisionAnnotation] === revision,
  );
  const ready = pods.filter(isReady).length;
  const { observedGeneration, replicas: present = 0, conditions } = set.status ?? {};
  if (observedGeneration === set.metadata.generation && present === replicas && ready === replicas)
    return active(`${plural(replicas, "pod")} ready`);
  const refusal = conditions?.find(({ type }) => type === "ReplicaFailure")?.message;
  if (refusal) return blocked(`its pods cannot be made: ${refusal}`);
  const obstacles = pods.flatMap((pod) => {
    const obstacle = obstacleOf(pod, now);
    return obstacle ? [{ ...obstacle, ...pod.metadata }] : [];
  });
  const stuck = obstacles.find((each) => each.stuck);
  if (stuck) {
    const hint = `See \`kubectl --namespace ${stuck.namespace} describe pod ${stuck.name}\`.`;
    return blocked(`pod ${stuck.name}: ${stuck.message}`, { hint });
  }
  const detail = obstacles.map(({ name, message }) => `${name}: ${message}`);
  return waiting(`its pods: ${ready} of ${replicas} ready`, { detail, retryIn: 5000 });
}

async function put(api: Kubernetes, { secret, service, set }: WorkloadObjects): Promise<Deployment> {
  const otherKind = set.kind === "Deployment" ? kinds.statefulSet : kinds.deployment;
  await api.apply(secret);
  await (service ? api.apply(service) : api.delete(pathOf({ ...kinds.service, metadata: set.metadata })));
  await api.delete(pathOf({ ...otherKind, metadata: set.metadata }));
  return api.apply<Deployment>(set);
}

export async function applyWorkload(host: Host, { application, guest }: UnitView, spec: WorkloadSpec): Promise<Status> {
  if (!guest?.workload) throw new Error("only an operator has a workload");
  checkWorkload(spec);
  const { namespace } = guest.workload;
  const api = inCluster(host);
  const wanted = workloadObjects(application, guest.workload, spec);
  const pods = `${collectionOf(kinds.pod, namespace)}?${selecting(wanted.selector)}`;
  api.watch(pods);
  api.watch(`${collectionOf(wanted.set, namespace)}?fieldSelector=metadata.name%3D${application}`);
  try {
    const set = await put(api, wanted);
    const present = await api.list<Pod>(pods);
    const status = standingOf(wanted, set, present, host.now());
    if (status.kind !== "waiting" || status.detail?.length) return status;
    const unready = present.find((pod) => !isReady(pod) && !pod.metadata.deletionTimestamp);
    const reason = await (unready ? whyNotReady(api, unready) : whyNoPods(api, { ...set, kind: wanted.set.kind }));
    return { ...status, detail: reason ? [reason] : [] };
  } catch (error) {
    if (hasStatus(error, 400, 413, 422)) return blocked(`Kubernetes refuses the workload: ${error.message}`);
    if (!(error instanceof KubernetesError)) throw error;
    return waiting("the Kubernetes API", { detail: [error.message], retryIn: 1000 });
  }
}
