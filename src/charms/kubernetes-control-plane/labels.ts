/** Which labels and taints a node should have, and the one patch that gives it them. Pure. */
import { decodeJson } from "../../interfaces/encoding.ts";
import { type Config, parseLabelItems, parseTaint, splitItems, type Taint } from "../../sdk/index.ts";
import { annotations, type Node, type NodeTaint } from "../kubernetes-api/objects.ts";
import { cloudLabels } from "../kubernetes-node/options.ts";

const cloudLabel = "juju.io/cloud";
const controlPlaneRole = "node-role.kubernetes.io/control-plane";

export interface NodeTraits {
  readonly application: string;
  /** The application's stored `labels`, `taints` and `cloud`. */
  readonly config: Config;
  readonly gpu: boolean;
  /** Set on a control plane. A dedicated one is tainted, to leave the pods to the workers. */
  readonly controlPlane?: "dedicated" | "shared";
}

export interface Marks {
  readonly labels: ReadonlyMap<string, string>;
  /** Keys that a malformed item was meant to set. They stay as they are. */
  readonly held: ReadonlySet<string>;
  readonly taints: readonly Taint[];
  readonly warnings: readonly string[];
}

const identityOf = ({ key, effect }: NodeTaint): string => `${key}:${effect}`;

export function marksFor({ application, config, gpu, controlPlane }: NodeTraits): Marks {
  const { labels, malformed } = parseLabelItems(String(config.labels ?? ""));
  const taints = splitItems(String(config.taints ?? ""))
    .map(parseTaint)
    .filter((taint) => typeof taint !== "string");
  if (gpu) labels.set("gpu", "true");
  if (controlPlane) labels.set(controlPlaneRole, "");
  if (controlPlane === "dedicated") taints.push({ key: controlPlaneRole, value: "", effect: "NoSchedule" });
  labels.set("juju-application", application);
  const ready = splitItems(String(config.cloud ?? ""));
  const cloud = [...cloudLabels].find(([name]) => ready.includes(name));
  if (cloud) labels.set(cloudLabel, cloud[1]);
  else labels.delete(cloudLabel);
  return {
    labels,
    held: new Set(malformed.map((item) => item.split(/[=:]/)[0] ?? "").filter((key) => key !== cloudLabel)),
    taints: [...new Map(taints.map((taint) => [identityOf(taint), taint])).values()],
    warnings: malformed.map(
      (item) => `${application}: skipped the label ${JSON.stringify(item)}, which needs exactly one "="`,
    ),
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
  const owned = ownedIn(node, annotations.labels);
  const labels = new Map<string, string | null>([...marks.labels].filter(([key, value]) => present.get(key) !== value));
  for (const key of [...owned, cloudLabel])
    if (present.has(key) && !marks.labels.has(key) && !marks.held.has(key)) labels.set(key, null);

  const presentTaints = node.spec?.taints ?? [];
  const ownedTaints = ownedIn(node, annotations.taints);
  const isWanted = (taint: NodeTaint): boolean => marks.taints.some((each) => identityOf(each) === identityOf(taint));
  const same = (a: NodeTaint, b: NodeTaint): boolean =>
    identityOf(a) === identityOf(b) && (a.value ?? "") === (b.value ?? "");
  const added = marks.taints.filter((taint) => !presentTaints.some((each) => same(each, taint)));
  const dropped = presentTaints.filter((taint) =>
    isWanted(taint) ? !marks.taints.some((each) => same(each, taint)) : ownedTaints.includes(identityOf(taint)),
  );

  const record = (names: Iterable<string>): string => JSON.stringify([...new Set(names)].sort());
  const records = Object.entries({
    [annotations.labels]: record([...marks.labels.keys(), ...owned.filter((key) => marks.held.has(key))]),
    [annotations.taints]: record(marks.taints.map(identityOf)),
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
