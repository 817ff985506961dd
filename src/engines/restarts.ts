/** What a change of settings restarts, for a plan to show. */
import { isDeepStrictEqual } from "node:util";
import type { Change } from "../model/plan/plan.ts";
import type { Components } from "../releases/components.ts";
import type { NodeGroup, Spec } from "../spec/spec.ts";

export interface RestartRule {
  /** The setting, as it is for one group. */
  setting(spec: Spec, group: NodeGroup, components: Components | undefined): unknown;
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

export const versionOf =
  (...names: readonly (keyof Components)[]): RestartRule["setting"] =>
  (_spec, _group, components) =>
    names.map((name) => components?.[name]);

export interface Settings {
  readonly spec: Spec;
  readonly components?: Components;
}

/** One change for each group whose running machines are affected. */
export function restartsBetween(rules: readonly RestartRule[], before: Settings, after: Settings): Change[] {
  const { nodeGroups } = before.spec;
  return Object.entries(after.spec.nodeGroups).flatMap(([name, group]): Change[] => {
    const earlier = Object.hasOwn(nodeGroups, name) ? nodeGroups[name] : undefined;
    if (!earlier?.count || !group.count) return [];
    const due = rules.filter(
      ({ setting, role = group.role }) =>
        role === group.role &&
        !isDeepStrictEqual(
          setting(before.spec, earlier, before.components),
          setting(after.spec, group, after.components),
        ),
    );
    if (due.length === 0) return [];
    const services = [...new Set(due.flatMap((rule) => rule.services))].join(", ");
    const drains = due.some((rule) => rule.drains?.(after.spec));
    const detail = `${services}, on each machine in turn${drains ? ", with a drain" : ""}`;
    return [{ action: "change", kind: "restart", name, detail, drains }];
  });
}
