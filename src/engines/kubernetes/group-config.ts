/** Between a node group in the file and the options of its charm. */
import { controlPlaneOptions } from "../../charms/kubernetes-control-plane/definition.ts";
import { nodeOptions } from "../../charms/kubernetes-node/options.ts";
import type { Config, OptionValue } from "../../model/entities.ts";
import { parseLabelItems, splitItems } from "../../model/label-syntax.ts";
import type { NodeGroup, SpecProblem } from "../../model/spec.ts";
import { quote, suggestion } from "../../model/suggest.ts";
import type { Options } from "../../sdk/options.ts";

export function optionsOf(group: NodeGroup): Options {
  return group.role === "control-plane" ? controlPlaneOptions : nodeOptions;
}

export function* configProblems(name: string, group: NodeGroup): Generator<SpecProblem> {
  const options = new Map(Object.entries(optionsOf(group)));
  for (const [key, text] of Object.entries(group.config)) {
    const path = ["nodeGroups", name, "config", key];
    const parsed = options.get(key)?.parse(text);
    if (!parsed)
      yield { path, onKey: true, message: `unknown option ${quote(key)}. ${suggestion(key, [...options.keys()])}` };
    else if ("problem" in parsed) yield { path, message: parsed.problem };
  }
}

/** The group's `labels` and `taints` feed the options of those names, ahead of what `config` adds. */
export function configOf(group: NodeGroup): Config {
  const config: Record<string, OptionValue> = {};
  for (const [key, text] of Object.entries(group.config)) {
    const parsed = optionsOf(group)[key]?.parse(text);
    if (parsed && "value" in parsed) config[key] = parsed.value;
  }
  const labels = Object.entries(group.labels)
    .map(([key, value]) => `${key}=${value}`)
    .sort();
  return {
    ...config,
    labels: [...labels, group.config.labels ?? ""].join(" ").trim(),
    taints: [...group.taints, group.config.taints ?? ""].join(" ").trim(),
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
