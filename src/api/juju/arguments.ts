/** Turns what Juju's clients say of options and placement into what a spec says. */
import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { readYaml } from "../../basics/yaml/source.ts";
import { checked } from "../../model/charm-meta/charm-meta.ts";
import type { Data } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";

export type Placement = readonly { readonly scope: string; readonly directive: string }[];

/** The YAML has the options under the application's name. */
export function optionsOf({
  application,
  config,
  "config-yaml": yaml,
}: {
  application: string;
  config: Data;
  "config-yaml": string;
}): Data {
  if (!yaml.trim()) return config;
  const all = checked(z.record(z.string(), z.record(z.string(), z.string())), readYaml(yaml).data, "config-yaml");
  return { ...(Object.hasOwn(all, application) ? all[application] : {}), ...config };
}

/** Units are placed by node group, so a directive must name one, or a machine of one. */
export function groupOf(state: State, placement: Placement): string | undefined {
  const groups = new Set(
    placement.map(
      ({ directive }) => state.all("machine").find(({ number }) => `${number}` === directive)?.group ?? directive,
    ),
  );
  const [group] = groups;
  if (groups.size > 1 || (group !== undefined && !Object.hasOwn(state.cluster.spec.nodeGroups, group)))
    throw new KeelsonError("refused", "a placement must name one node group, or machines of one");
  return group;
}
