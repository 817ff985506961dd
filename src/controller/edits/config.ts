/** Options and scale, for a node group's application and for the user's own alike. */
import { builtInCharms } from "../../engines/charms.ts";
import { settableOptions } from "../../engines/index.ts";
import type { Level } from "../../model/access/access.ts";
import { configFor } from "../../model/access/secret-settings.ts";
import { valuesOf } from "../../model/charm-meta/charm-meta.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Data } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { ApplicationConfig } from "../../rpc/cluster-methods.ts";
import { editApplication, withSettings } from "./applications.ts";
import { configure, scale } from "./edits.ts";

/** `level` is the caller's. Below `write` it is told which options are set, and not to what. */
export function describeConfig(state: State, application: string, level: Level | undefined): ApplicationConfig {
  const { charm } = state.require("application", application);
  const own = state.get("charm", application)?.meta.options;
  const declared = own ?? builtInCharms.get(charm)?.options ?? {};
  const settable = own ? Object.keys(own) : settableOptions(state.cluster.spec, application);
  const options = Object.entries(declared).map(([name, { type, description, default: initial }]) => [
    name,
    { type, description, default: initial, settable: settable.includes(name) },
  ]);
  return {
    application,
    charm,
    config: { ...valuesOf(declared, {}, application, "option"), ...configFor(state, application, level) },
    options: Object.fromEntries(options),
  };
}

export function setConfig(draft: Draft, application: string, set: Data, reset: readonly string[] = []): Change[] {
  const options = new Map<string, string | undefined>([
    ...reset.map((key) => [key, undefined] as const),
    ...Object.entries(set),
  ]);
  return (
    editApplication(draft, application, (entry) => withSettings(entry, options)) ??
    configure(draft, application, options)
  );
}

export function setScale(draft: Draft, name: string, count: number): Change[] {
  return editApplication(draft, name, (entry) => ({ ...entry, scale: count })) ?? scale(draft, name, count);
}
