/** The order in which a set's objects are applied. They are pruned in the opposite order. */
import type { ObjectKind } from "./objects.ts";
import { groupOf } from "./paths.ts";

/**
 * - `definitions`: the namespaces and kinds that other objects are made in.
 * - `support`: what pods read as they start, such as their configuration and their rights.
 * - `workloads`: what makes pods.
 * - `extensions`: what those pods serve or check, which is webhooks, aggregated APIs and custom resources.
 */
export const stages = ["definitions", "support", "workloads", "extensions"] as const;
export type Stage = (typeof stages)[number];

const stageByKind = new Map<string, Stage>([
  ["/Namespace", "definitions"],
  ["apiextensions.k8s.io/CustomResourceDefinition", "definitions"],
  ["/Pod", "workloads"],
  ["/ReplicationController", "workloads"],
  ["admissionregistration.k8s.io/MutatingWebhookConfiguration", "extensions"],
  ["admissionregistration.k8s.io/ValidatingWebhookConfiguration", "extensions"],
]);

const stageByGroup = new Map<string, Stage>([
  ["", "support"],
  ["admissionregistration.k8s.io", "support"],
  ["networking.k8s.io", "support"],
  ["node.k8s.io", "support"],
  ["policy", "support"],
  ["rbac.authorization.k8s.io", "support"],
  ["scheduling.k8s.io", "support"],
  ["storage.k8s.io", "support"],
  ["apps", "workloads"],
  ["batch", "workloads"],
]);

export function stageOf(kind: ObjectKind): Stage {
  const group = groupOf(kind);
  return stageByKind.get(`${group}/${kind.kind}`) ?? stageByGroup.get(group) ?? "extensions";
}
