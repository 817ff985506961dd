/** A new cluster waits seconds for its first API server. All that can be done in that time is done then. */
import { type Access, Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import { NotReady, waiting } from "../../../../sdk/index.ts";
import type { ControlPlaneContext } from "../definition.ts";
import { hasBeenMarked } from "../leader/labeller.ts";

/** An API server that takes longer than this is waited for as at any other start, which also finds out why. */
const usualStartTime = 8000;
/** This is among the last of the default roles and bindings to be made. */
const lastBinding =
  "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system/rolebindings/system::extension-apiserver-authentication-reader";
/** These two steps of a start sleep for a second, and then look for what the seed has put there already. */
const sleepingChecks = [
  "poststarthook/rbac/bootstrap-roles",
  "poststarthook/scheduling/bootstrap-system-priority-classes",
];

/** This unit's API server has never been ready, and there is no other. */
export const isFirstStart = ({ endpoints: { peers } }: ControlPlaneContext): boolean =>
  !peers.relation.ownData["api-version"] && peers.peers.length === 0;

/**
 * The cluster has no pods and has never had a scheduler. So its kubelets may start before the leader has made their Nodes,
 * as long as the scheduler waits until those have their taints.
 */
export function hasNeverScheduled({ cluster, endpoints: { etcd, peers }, unit }: ControlPlaneContext): boolean {
  const { goal, ownData } = peers.relation;
  const isAlone = Object.keys(goal).every((name) => name === unit.name);
  return etcd.beganEmpty && cluster.generation === 0 && isAlone && !ownData["manager-version"];
}

/** This holds even if more control planes have been asked for since the kubelets started. */
export function awaitMarkedNodes({ endpoints, host, memory, unit }: ControlPlaneContext): void {
  if (!unit.leader || !endpoints.etcd.beganEmpty || endpoints.peers.relation.ownData["manager-version"]) return;
  const started = endpoints["kube-control"].workers.filter(({ life, answered }) => life === "alive" && answered);
  const unmarked = [host, ...started].find(({ nodeName }) => !hasBeenMarked(memory, nodeName));
  if (unmarked) throw new NotReady(waiting(`node ${unmarked.nodeName} to have its labels`, { retryIn: 100 }));
}

/** Every worker that there is to be has its tokens, so a pass that waits holds up none of them. */
function hasAnsweredAll({ endpoints: { "kube-control": control } }: ControlPlaneContext): boolean {
  return control.workers.filter(({ answered }) => answered).length >= control.planned;
}

/** Says whether the pass has other work to do before it waits for the API server: to answer workers, and to start its node. */
export function hasWorkMeanwhile(context: ControlPlaneContext): boolean {
  const { host, memory } = context;
  if (!isFirstStart(context) || !hasNeverScheduled(context) || memory.has("has served")) return false;
  const since = (memory.get("first start") as number | undefined) ?? host.now();
  memory.set("first start", since);
  const isDone = memory.has("node started") && hasAnsweredAll(context);
  return !isDone && Math.abs(host.now() - since) < usualStartTime;
}

export function noteNodeStarted({ memory }: ControlPlaneContext): void {
  memory.set("node started", true);
}

export class StillStarting extends NotReady {
  constructor() {
    super(waiting("kube-apiserver to become healthy", { retryIn: 250 }));
  }
}

/** A server that is starting accepts connections, and answers them only once it serves. */
export async function glanceAtServer({ host, memory }: ControlPlaneContext, { server, ...tls }: Access): Promise<void> {
  const { status } = await host.request({ url: `${server}/readyz/informer-sync`, tls, timeout: 100 });
  if (status !== 200) throw new StillStarting();
  memory.set("has served", true);
}

/** The workers have their tokens, their Nodes and their roles, and need nothing more until the server is ready. */
export function onlyAwaitsServer(context: ControlPlaneContext): boolean {
  const { endpoints, memory } = context;
  const isMarked = endpoints["kube-control"].workers.every(({ nodeName }) => hasBeenMarked(memory, nodeName));
  return memory.has("is usable") && isMarked && hasAnsweredAll(context);
}

/** With a seed in etcd, a server can serve all its clients well before it calls itself ready. */
export async function isUsable({ host, memory }: ControlPlaneContext, access: Access): Promise<boolean> {
  if (memory.has("is usable")) return true;
  const api = new Kubernetes(host, access);
  try {
    if (!(await api.get(lastBinding))) return false;
    await api.text(`/readyz?${sleepingChecks.map((check) => `exclude=${check}`).join("&")}`);
  } catch (error) {
    if (error instanceof KubernetesError) return false;
    throw error;
  }
  memory.set("is usable", true);
  return true;
}
