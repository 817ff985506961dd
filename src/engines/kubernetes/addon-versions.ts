/** Keeps the versions of a cluster's optional add-ons in its record. The record names only those that the cluster has. */
import { addons } from "../../addons/index.ts";
import { wantedOf } from "../../model/state/components.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import {
  type AddonComponentName,
  type AddonVersions,
  type Components,
  componentNames,
  type Source,
  type SourceChoice,
} from "../../releases/components.ts";
import { findRelease } from "../../releases/minors.ts";
import { releases } from "../../releases/releases.ts";
import { nextStep } from "../../releases/steps.ts";
import { componentTitles } from "../../releases/wording.ts";
import { refusalOf } from "../../spec/cluster-file.ts";
import type { Spec, SpecProblem } from "../../spec/spec.ts";
import { enabledAddons } from "./addons.ts";

/** No package has these add-ons' images or definitions. */
function versionsFrom(source: Source, kubernetes: string): AddonVersions | undefined {
  return source === "upstream" ? findRelease(kubernetes)?.addons : undefined;
}

/**
 * Returns the optional add-ons that a source can supply, by their fields under `addons`. Without a version of Kubernetes,
 * the answer is for the newest.
 */
export function addonsFrom(source: Source, kubernetes = releases.at(-1)?.minor ?? ""): string[] {
  const versions = versionsFrom(source, kubernetes);
  return addons.flatMap(({ field, components }) => (field && components && versions ? field.name : []));
}

function whyLacking(name: AddonComponentName, kubernetes: string, { source, reason, hint }: SourceChoice): string {
  const title = componentTitles[name];
  if (source !== "upstream")
    return `${title} cannot be had from ${source}, which Keelson uses because ${reason}. ${hint} Or remove this line.`;
  const oldest = releases.find((release) => release.addons)?.minor;
  return `Keelson has no ${title} for Kubernetes ${kubernetes}. Use \`version: "${oldest}"\` or later, or remove this line.`;
}

/** An add-on that the cluster has keeps its version. One that is new gets that of the table, or is refused. */
function chooseVersions(
  spec: Spec,
  wanted: Components,
  running: Components,
  choice: SourceChoice,
): Partial<AddonVersions> {
  const offered = versionsFrom(choice.source, wanted.kubernetes);
  const chosen: [AddonComponentName, string][] = [];
  const problems: SpecProblem[] = [];
  for (const { field, components = [] } of enabledAddons(spec)) {
    for (const name of components) {
      const version = running[name] ?? offered?.[name];
      if (version) chosen.push([name, version]);
      else if (name === components[0])
        problems.push({ path: ["addons", field?.name ?? ""], message: whyLacking(name, wanted.kubernetes, choice) });
    }
  }
  if (problems.length > 0) throw refusalOf(problems);
  return Object.fromEntries(chosen);
}

function withVersions(components: Components, versions: Partial<AddonVersions>): Components {
  const core = Object.fromEntries(componentNames.map((name) => [name, components[name]])) as Components;
  return { ...core, ...versions };
}

/** Returns a new cluster's components, with those of the add-ons that its spec turns on. */
export function withAddonVersions(spec: Spec, components: Components, choice: SourceChoice): Components {
  return withVersions(components, chooseVersions(spec, components, components, choice));
}

/** An add-on comes and goes at once. One for which the table has a newer version moves in a last step of its own. */
export function reviseAddonVersions(spec: Spec, record: ComponentRecord, choice: SourceChoice): ComponentRecord {
  const versions = chooseVersions(spec, wantedOf(record), record.running, choice);
  const revised = {
    ...record,
    running: withVersions(record.running, versions),
    ahead: record.ahead.map((step) => withVersions(step, versions)),
  };
  const last = wantedOf(revised);
  const step = nextStep(last, { ...last, ...versionsFrom(choice.source, last.kubernetes) });
  return step ? { ...revised, ahead: [...revised.ahead, step] } : revised;
}
