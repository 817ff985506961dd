/** The memory that a node keeps from its pods, for Kubernetes' own services. */
import type { Pod, ResourceRequirements } from "kubernetes-types/core/v1.js";
import { type Access, Kubernetes, KubernetesError } from "../../../clients/kubernetes/client.ts";
import type { Node } from "../../../clients/kubernetes/objects.ts";
import type { Context, Host } from "../../../sdk/index.ts";
import { extraFlagNames } from "../../machine/options.ts";

const mebibyte = 2 ** 20;
/** These are mebibytes. A control plane also runs etcd, the API server and the managers. */
const needs = { worker: 384, controlPlane: 1280 };
/** A user who gives any of these has sized the node, and `reserved-memory` must add up to the other two. */
const sizingFlags = ["kube-reserved", "system-reserved", "reserved-memory"];

/** Reads one of Kubernetes' quantities, such as `512Mi`, `1e9` or `1500m`. */
export function bytesIn(quantity = "0"): number {
  const [, amount = "0", prefix = "", binary] = /^(.*?)(?:([numkKMGTPE])(i)?)?$/.exec(quantity) ?? [];
  const power = prefix === "" ? 0 : "num kMGTPE".indexOf(prefix === "K" ? "k" : prefix) - 3;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}

/** This may be too high, since init containers do not all run at once. It is never too low. */
function requestOf({ spec }: Pod): number {
  const requested = ({ resources }: { resources?: ResourceRequirements }): number =>
    bytesIn(resources?.requests?.memory);
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const ofContainers = containers.reduce((sum, container) => sum + requested(container), 0);
  // From 1.34 a pod may ask for memory as a whole.
  const ofPod = requested((spec ?? {}) as { resources?: ResourceRequirements });
  return Math.max(ofContainers, ofPod) + bytesIn(spec?.overhead?.memory);
}

const numberAfter = (label: string, text = ""): number =>
  Number(new RegExp(`^${label}\\s+(\\d+)`, "m").exec(text)?.[1] ?? 0);

/** This is the pods' working set, by which the kubelet evicts. A host has one of these two cgroups. */
function usedByPods(host: Host): number {
  const workingSet = (cgroup: string, usage: string, inactive: string): number =>
    Number(host.read(`${cgroup}/${usage}`) ?? 0) - numberAfter(inactive, host.read(`${cgroup}/memory.stat`));
  return Math.max(
    workingSet("/sys/fs/cgroup/kubepods.slice", "memory.current", "inactive_file"),
    workingSet("/sys/fs/cgroup/memory/kubepods", "memory.usage_in_bytes", "total_inactive_file"),
  );
}

/** Returns how many bytes the pods neither ask for nor use, or nothing if the API server cannot say. */
async function spareMemory(host: Host, access: Access): Promise<number | undefined> {
  const api = new Kubernetes(host, access);
  try {
    const allocatable = (await api.get<Node>(`/api/v1/nodes/${host.nodeName}`))?.status?.allocatable?.memory;
    if (allocatable === undefined) return;
    const pods = await api.list<Pod>(`/api/v1/pods?fieldSelector=spec.nodeName%3D${host.nodeName}`);
    const requested = pods
      .filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed")
      .reduce((sum, pod) => sum + requestOf(pod), 0);
    return bytesIn(allocatable) - Math.max(requested, usedByPods(host));
  } catch (error) {
    if (!(error instanceof KubernetesError)) throw error;
  }
}

export interface ReservationInputs {
  readonly isMaster: boolean;
  readonly extraArgs: string;
  readonly access: Access;
  /** The kubelet's present configuration file, if it has run before. */
  readonly settings: string | undefined;
}

/**
 * Returns the kubelet's `kubeReserved`. A kubelet that restarts ends the pods that no longer fit, so a node that has
 * run with no reservation gets one only when its pods leave room for it.
 */
export async function reservationFor(
  { host, log }: Pick<Context, "host" | "log">,
  { isMaster, extraArgs, access, settings }: ReservationInputs,
): Promise<{ memory: string } | undefined> {
  const given = extraFlagNames(extraArgs);
  if (sizingFlags.some((flag) => given.has(flag))) return;
  // A small machine gives up half at most. That is rounded, since the kernel's total varies a little between boots.
  const total = numberAfter("MemTotal:", host.read("/proc/meminfo")) / 1024;
  const amount = Math.min(isMaster ? needs.controlPlane : needs.worker, Math.floor(total / 2 / 128) * 128);
  if (amount === 0) return;
  const reservation = { memory: `${amount}Mi` };
  if (settings === undefined || settings.includes('"kubeReserved"')) return reservation;
  const spare = await spareMemory(host, access);
  if (spare === undefined) return;
  if (spare >= amount * mebibyte) return reservation;
  log.warn(`${host.nodeName} reserves no memory for Kubernetes until its pods leave ${reservation.memory} free`);
}
