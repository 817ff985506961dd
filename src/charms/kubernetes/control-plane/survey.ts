/** What Kubernetes knows that a plan or a repair must: which nodes are up, and what would be lost with each. */

import { applicationOf } from "../../../clients/kubernetes/application-objects.ts";
import type { Kubernetes } from "../../../clients/kubernetes/client.ts";
import { isReady, type Node, type Pod, podName } from "../../../clients/kubernetes/objects.ts";
import type { Holding, Survey } from "../../../sdk/index.ts";
import type { Duty } from "../node/duty.ts";
import { mustLeave } from "./leader/drain.ts";

/** What evicting a pod would destroy. An operator's `emptyDir`s are Keelson's own, and hold nothing that it needs. */
function holdingOf(pod: Pod, cluster: string): Holding | undefined {
  const { metadata, spec } = pod;
  if (!spec?.nodeName || metadata.deletionTimestamp || !mustLeave(pod)) return;
  const place = { name: podName(pod), node: spec.nodeName };
  if (!metadata.ownerReferences?.some(({ controller }) => controller)) return { kind: "pod", ...place };
  const hasScratch = spec.volumes?.some(({ emptyDir }) => emptyDir);
  return hasScratch && !applicationOf(metadata, cluster) ? { kind: "scratch", ...place } : undefined;
}

export async function surveyCluster(api: Kubernetes, cluster: string, duties: readonly Duty[]): Promise<Survey> {
  const [nodes, pods, held] = await Promise.all([
    api.list<Node>("/api/v1/nodes"),
    api.list<Pod>("/api/v1/pods"),
    Promise.all(duties.map((duty) => duty.survey?.(api, cluster) ?? [])),
  ]);
  return {
    nodes: Object.fromEntries(nodes.map((node) => [node.metadata.name, isReady(node)])),
    holdings: [...held.flat(), ...pods.flatMap((pod) => holdingOf(pod, cluster) ?? [])],
  };
}
