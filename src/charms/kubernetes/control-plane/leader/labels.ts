/** Which labels and taints a node should have, and the one patch that gives it them. Pure. */

import type { Taint as NodeTaint } from "kubernetes-types/core/v1.js";
import { annotations, type Node } from "../../../../clients/kubernetes/objects.ts";
import { decodeJson } from "../../../../interfaces/encoding.ts";
import { type Config, parseTaint, splitItems, type Taint } from "../../../../sdk/index.ts";
import { labelChanges, labelsFor, recordOf, type WantedLabels } from "../../../machine/labels.ts";

const controlPlaneRole = "node-role.kubernetes.io/control-plane";

export interface NodeTraits {
  readonly application: string;
  /** The application's stored `labels`, `taints` and `cloud`. */
  readonly config: Config;
  readonly gpu: boolean;
  /** Set on a control plane. A dedicated one is tainted, to leave the pods to the workers. */
  readonly controlPlane?: "dedicated" | "shared";
}

export interface Marks extends WantedLabels {
  readonly taints: readonly Taint[];
}

const identityOf = ({ key, effect }: NodeTaint): string => `${key}:${effect}`;

export function marksFor({ application, config, gpu, controlPlane }: NodeTraits): Marks {
  const taints = splitItems(String(config.taints ?? ""))
    .map(parseTaint)
    .filter((taint) => typeof taint !== "string");
  if (controlPlane === "dedicated") taints.push({ key: controlPlaneRole, value: "", effect: "NoSchedule" });
  return {
    ...labelsFor(application, config, { ...(gpu && { gpu: "true" }), ...(controlPlane && { [controlPlaneRole]: "" }) }),
    taints: [...new Map(taints.map((taint) => [identityOf(taint), taint])).values()],
  };
}

export interface MarksPatch {
  /** The labels and taints that it changes, for messages. */
  readonly changed: readonly string[];
  readonly metadata: { readonly labels: Record<string, string | null>; readonly annotations: Record<string, string> };
  readonly spec: { readonly taints?: readonly NodeTaint[] };
}

function ownedIn(node: Node, annotation: string): string[] {
  const list = decodeJson(node.metadata.annotations?.[annotation]);
  return Array.isArray(list) ? list.map(String) : [];
}

/** Nothing when nothing differs. What Keelson owns is recorded in the same patch, so no crash can orphan a label. */
export function patchFor(node: Node, marks: Marks): MarksPatch | undefined {
  const present = new Map(Object.entries(node.metadata.labels ?? {}));
  const { changes: labels, record } = labelChanges(present, ownedIn(node, annotations.labels), marks);

  const presentTaints = node.spec?.taints ?? [];
  const ownedTaints = ownedIn(node, annotations.taints);
  const isWanted = (taint: NodeTaint): boolean => marks.taints.some((each) => identityOf(each) === identityOf(taint));
  const same = (a: NodeTaint, b: NodeTaint): boolean =>
    identityOf(a) === identityOf(b) && (a.value ?? "") === (b.value ?? "");
  const added = marks.taints.filter((taint) => !presentTaints.some((each) => same(each, taint)));
  const dropped = presentTaints.filter((taint) =>
    isWanted(taint) ? !marks.taints.some((each) => same(each, taint)) : ownedTaints.includes(identityOf(taint)),
  );

  const records = Object.entries({
    [annotations.labels]: record,
    [annotations.taints]: recordOf(marks.taints.map(identityOf)),
  }).filter(([name, value]) => node.metadata.annotations?.[name] !== value);

  const changedTaints = [...new Set([...added, ...dropped].map(identityOf))];
  if (labels.size + changedTaints.length + records.length === 0) return;
  return {
    changed: [...[...labels.keys()].map((key) => `label ${key}`), ...changedTaints.map((taint) => `taint ${taint}`)],
    metadata: { labels: Object.fromEntries(labels), annotations: Object.fromEntries(records) },
    spec:
      changedTaints.length > 0
        ? { taints: [...presentTaints.filter((taint) => !dropped.includes(taint)), ...added] }
        : {},
  };
}
