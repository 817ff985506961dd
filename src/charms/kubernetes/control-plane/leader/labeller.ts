import { hasStatus, type Kubernetes, KubernetesError } from "../../../../clients/kubernetes/client.ts";
import { annotations, type Node } from "../../../../clients/kubernetes/objects.ts";
import type { Context } from "../../../../sdk/index.ts";
import { retryWindow } from "../../../machine/labels.ts";
import { type Marks, patchFor } from "./labels.ts";

export class NodeLabelError extends Error {
  constructor(
    readonly node: string,
    readonly labels: readonly string[],
    override readonly cause: KubernetesError,
    /** Keelson has given up, where before it was still trying. */
    readonly final: boolean,
  ) {
    super(`could not set ${labels.join(", ") || "the record of its labels"} on node ${node}: ${cause.message}`);
  }
}

interface Failure {
  readonly patch: string;
  readonly since: number;
  readonly error: NodeLabelError;
}

/** The kubelet sets it only as it registers. Without it no pod with a `local` volume can be placed on the node. */
const hostnameLabel = "kubernetes.io/hostname";

export interface WantedNode {
  readonly name: string;
  readonly subnet: string;
  readonly marks: Marks;
}

const settledKeyOf = (name: string): string => `settled:${name}`;

/** Says whether this unit has seen the Node with all its marks. */
export const hasBeenMarked = (memory: Context["memory"], name: string): boolean => memory.has(settledKeyOf(name));

/**
 * Gives a Node its labels, taints and subnet in one call, or none when nothing differs. A Node that is not there is
 * made, before its kubelet can register, so that no pod lands on it ahead of its taints.
 */
export async function markNode(
  { cluster, host, log, memory }: Pick<Context, "cluster" | "host" | "log" | "memory">,
  api: Kubernetes,
  node: Node | undefined,
  { name, subnet, marks }: WantedNode,
): Promise<NodeLabelError | undefined> {
  const key = `labels:${name}`;
  const patch = patchFor(node ?? { metadata: { name } }, marks);
  const lacksSubnet = !node?.spec?.podCIDR;
  const lacksHostname = !node?.metadata.labels?.[hostnameLabel];
  // A difference from marks that the node has already had is drift, and not a change of the cluster file.
  const settledKey = settledKeyOf(name);
  const wanted = JSON.stringify([[...marks.labels], marks.taints]);
  if (!patch && !lacksSubnet && !lacksHostname) {
    memory.set(settledKey, wanted);
    return void memory.delete(key);
  }
  const metadata = {
    labels: { ...patch?.metadata.labels, ...(lacksHostname && { [hostnameLabel]: name }) },
    annotations: { ...patch?.metadata.annotations, [annotations.cluster]: cluster.uuid },
  };
  const spec = { ...patch?.spec, ...(lacksSubnet ? { podCIDR: subnet, podCIDRs: [subnet] } : {}) };

  const stamp = JSON.stringify([metadata.labels, patch?.changed, marks.taints]);
  const remembered = memory.get(key) as Failure | undefined;
  const earlier = remembered?.patch === stamp ? remembered : undefined;
  if (earlier && !earlier.error.cause.canHeal) return earlier.error;
  try {
    // The version guards the list of taints, which is replaced whole, against others' changes.
    if (node)
      await api.patch(`/api/v1/nodes/${name}`, {
        metadata: { ...metadata, resourceVersion: node.metadata.resourceVersion },
        spec,
      });
    else await api.create("/api/v1/nodes", { apiVersion: "v1", kind: "Node", metadata: { ...metadata, name }, spec });
    memory.delete(key);
    if (node && memory.get(settledKey) === wanted) {
      const restored = [...(patch?.changed ?? []), ...(lacksHostname ? [`label ${hostnameLabel}`] : [])];
      log.event(`put back ${restored.join(", ") || "the record of its labels"} on node ${name}`);
    }
    memory.set(settledKey, wanted);
  } catch (cause) {
    if (!(cause instanceof KubernetesError)) throw cause;
    const since = earlier?.since ?? host.now();
    const error = new NodeLabelError(
      name,
      patch?.changed ?? [],
      cause,
      !cause.canHeal || host.now() - since >= retryWindow,
    );
    memory.set(key, { patch: stamp, since, error } satisfies Failure);
    return error;
  }
}

export const isConflict = (error: NodeLabelError): boolean => hasStatus(error.cause, 409);
