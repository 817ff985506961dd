/** What a change of settings restarts, for a plan to show. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../model/plan/plan.ts";
import type { NodeGroup, Spec } from "../spec/spec.ts";

export interface RestartRule {
  /** The setting, as it is for one group. */
  setting(spec: Spec, group: NodeGroup): unknown;
  /** The only role that it applies to, if not to both. */
  readonly role?: NodeGroup["role"];
  readonly services: readonly string[];
  /** Whether each node is drained first. */
  drains?(spec: Spec): boolean;
}

export const groupOption =
  (name: string): RestartRule["setting"] =>
  (_, { config }) =>
    config[name] ?? "";

/** One change for each group whose running machines are affected. */
export function restartsBetween(rules: readonly RestartRule[], before: Spec, after: Spec): Change[] {
  return Object.entries(after.nodeGroups).flatMap(([name, group]): Change[] => {
    const earlier = Object.hasOwn(before.nodeGroups, name) ? before.nodeGroups[name] : undefined;
    if (!earlier?.count || !group.count) return [];
    const due = rules.filter(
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
