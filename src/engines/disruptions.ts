/** What a change of settings restarts, for a plan to show. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../model/plan/plan.ts";
import { machineCount } from "../spec/rules.ts";
import type { NodeGroup, Spec } from "../spec/spec.ts";

interface Rule {
  /** The setting, as it is for one group. */
  setting(spec: Spec, group: NodeGroup): unknown;
  readonly role?: NodeGroup["role"];
  readonly services: readonly string[];
  /** Whether each node is drained first. */
  drains?(spec: Spec): boolean;
}

const option =
  (name: string): Rule["setting"] =>
  (_, { config }) =>
    config[name] ?? "";

const kubernetes: readonly Rule[] = [
  {
    setting: ({ version }) => version,
    role: "control-plane",
    services: ["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
  },
  {
    setting: ({ version }) => version,
    services: ["kubelet", "kube-proxy"],
    // The pods of a cluster's only node would have nowhere to go.
    drains: ({ nodeGroups }) => machineCount(Object.entries(nodeGroups)) > 1,
  },
  { setting: option("api-extra-args"), services: ["kube-apiserver"] },
  { setting: ({ network }) => network.apiEndpoint, role: "control-plane", services: ["kube-apiserver"] },
  { setting: option("kubelet-extra-args"), services: ["kubelet"] },
  { setting: option("max-pods"), services: ["kubelet"] },
  { setting: ({ network }) => network.proxy, services: ["containerd"] },
];

/** Docker stops its containers when it restarts. */
const swarm: readonly Rule[] = [
  { setting: option("docker-extra-args"), services: ["dockerd"], drains: () => true },
  { setting: ({ network }) => network.proxy, services: ["dockerd"], drains: () => true },
];

const rules: Readonly<Record<Spec["engine"], readonly Rule[]>> = { kubernetes, swarm };

/** One change for each group whose running machines are affected. */
export function restartsBetween(before: Spec, after: Spec): Change[] {
  return Object.entries(after.nodeGroups).flatMap(([name, group]): Change[] => {
    const earlier = Object.hasOwn(before.nodeGroups, name) ? before.nodeGroups[name] : undefined;
    if (!earlier?.count || !group.count) return [];
    const due = rules[after.engine].filter(
      ({ setting, role = group.role }) =>
        role === group.role && !isDeepStrictEqual(setting(before, earlier), setting(after, group)),
    );
    if (due.length === 0) return [];
    const services = [...new Set(due.flatMap((rule) => rule.services))].join(", ");
    const drains = due.some((rule) => rule.drains?.(after));
    const detail = `${services}, on each machine in turn${drains ? ", with a drain" : ""}`;
    return [{ action: "change", kind: "restart", name, detail, drains }];
  });
}
