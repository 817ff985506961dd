/** Checks a node group of the file, and turns it into its application's options and back, for any engine. */

import { parseLabelItems, splitItems } from "../basics/label-syntax.ts";
import { plural } from "../basics/names.ts";
import { quote, suggestion } from "../basics/suggest.ts";
import type { Config, OptionValue } from "../model/state/entities.ts";
import type { Milestone } from "../model/status/summarize.ts";
import { providerTraits } from "../providers/traits.ts";
import type { Options } from "../sdk/options.ts";
import { groupsWithRole, machineCount } from "../spec/rules.ts";
import type { NodeGroup, Spec, SpecProblem } from "../spec/spec.ts";

export function* groupProblems(
  spec: Spec,
  reservedNames: readonly string[],
  optionsOf: (group: NodeGroup) => Options,
): Generator<SpecProblem> {
  for (const field of ["nodeGroups", "applications"] as const) {
    for (const name of Object.keys(spec[field] ?? {}).filter((key) => reservedNames.includes(key)))
      yield { path: [field, name], onKey: true, message: `"${name}" is a built-in application. Choose another name.` };
  }
  for (const [name, group] of Object.entries(spec.nodeGroups)) yield* configProblems(name, group, optionsOf(group));
}

function* configProblems(name: string, group: NodeGroup, declared: Options): Generator<SpecProblem> {
  const options = new Map(Object.entries(declared));
  for (const [key, text] of Object.entries(group.config)) {
    const path = ["nodeGroups", name, "config", key];
    const parsed = options.get(key)?.parse(text);
    if (!parsed)
      yield { path, onKey: true, message: `unknown option ${quote(key)}. ${suggestion(key, [...options.keys()])}` };
    else if ("problem" in parsed) yield { path, message: parsed.problem };
  }
}

/** The group's `labels` and `taints` feed the options of those names, ahead of what `config` adds. */
export function configOf({ provider }: Spec, group: NodeGroup, options: Options): Config {
  const config: Record<string, OptionValue> = {};
  for (const [key, text] of Object.entries(group.config)) {
    const parsed = options[key]?.parse(text);
    if (parsed && "value" in parsed) config[key] = parsed.value;
    // Only a stored spec gets here. Text that was accepted when it was stored stays in force.
    else if (options[key]?.type === "string") config[key] = text;
  }
  const labels = Object.entries(group.labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
  const { cloudLabel } = providerTraits(provider.type);
  return {
    ...config,
    ...(cloudLabel && { cloud: `${cloudLabel} ${config.cloud ?? ""}`.trim() }),
    labels: [...labels, group.config.labels ?? ""].join(" ").trim(),
    ...(options.taints && { taints: [...group.taints, group.config.taints ?? ""].join(" ").trim() }),
  };
}

/** Setting `labels` or `taints` replaces the group's, so that the option then reads as it was set. */
export function withOptions(group: NodeGroup, options: ReadonlyMap<string, string | undefined>): NodeGroup {
  const config = new Map(Object.entries(group.config));
  let { labels, taints } = group;
  for (const [key, text] of options) {
    const items = key === "labels" ? parseLabelItems(text ?? "") : undefined;
    // Malformed items are kept as they were typed: each one shields the label that it was meant to set.
    const isStructured = key === "taints" || items?.malformed.length === 0;
    if (items) labels = isStructured ? Object.fromEntries(items.labels) : {};
    if (key === "taints") taints = splitItems(text ?? "");
    if (text === undefined || isStructured) config.delete(key);
    else config.set(key, text);
  }
  return { ...group, labels, taints, config: Object.fromEntries(config) };
}

export function workerMilestones(spec: Spec): Milestone[] {
  const workers = groupsWithRole(spec, "worker");
  const count = machineCount(workers);
  return count > 0 ? [{ label: plural(count, "worker"), applications: workers.map(([name]) => name) }] : [];
}
