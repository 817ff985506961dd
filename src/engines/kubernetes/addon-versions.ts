/** Keeps the versions of a cluster's optional add-ons in its record. The record names only those that the cluster has. */
import { addons } from "../../addons/index.ts";
import { wantedOf } from "../../model/state/components.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import {
  type AddonVersions,
  type Components,
  componentNames,
  type Source,
  type SourceChoice,
} from "../../releases/components.ts";
import { findRelease } from "../../releases/minors.ts";
import { releases } from "../../releases/releases.ts";
import { hostPackages, nextStep } from "../../releases/steps.ts";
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

/** An upgrade begins only once the cluster is ready, so an add-on must work on what runs before it. */
function obstacleTo(title: string, running: Components, choice: SourceChoice): string | undefined {
  const { source, reason, hint } = choice;
  if (source !== "upstream")
    return `${title} cannot be had from ${source}, which Keelson uses because ${reason}. ${hint} Or remove this line.`;
  if (!versionsFrom(source, running.kubernetes)) {
    const oldest = releases.find((release) => release.addons)?.minor;
    return `Keelson has no ${title} for Kubernetes ${running.kubernetes}. Add this line once the cluster runs ${oldest} or later.`;
  }
  if (running.containerd === hostPackages)
    return "the nodes still run their hosts' own container runtime, and take no new images. Run `keelson up` once without this line.";
}

/** An add-on that the cluster has keeps its version. One that is new gets that of the table, or is refused. */
function chooseVersions(spec: Spec, running: Components, choice: SourceChoice): Partial<AddonVersions> {
  const versions: Partial<AddonVersions> = { ...versionsFrom(choice.source, running.kubernetes), ...running };
  const enabled = enabledAddons(spec);
  const problems = enabled.flatMap(({ field, components = [] }): SpecProblem[] => {
    const added = components.find((name) => !running[name]);
    const message = added && obstacleTo(componentTitles[added], running, choice);
    return message ? [{ path: ["addons", field?.name ?? ""], message }] : [];
  });
  if (problems.length > 0) throw refusalOf(problems);
  return Object.fromEntries(enabled.flatMap(({ components = [] }) => components.map((name) => [name, versions[name]])));
}

function withVersions(components: Components, versions: Partial<AddonVersions>): Components {
  const core = Object.fromEntries(componentNames.map((name) => [name, components[name]])) as Components;
  return { ...core, ...versions };
}

/** Returns a new cluster's components, with those of the add-ons that its spec turns on. */
export function withAddonVersions(spec: Spec, components: Components, choice: SourceChoice): Components {
  return withVersions(components, chooseVersions(spec, components, choice));
}

/** An add-on comes and goes at once. One for which the table has a newer version moves in a last step of its own. */
export function reviseAddonVersions(spec: Spec, record: ComponentRecord, choice: SourceChoice): ComponentRecord {
  const versions = chooseVersions(spec, record.running, choice);
  const revised = {
    ...record,
    running: withVersions(record.running, versions),
    ahead: record.ahead.map((step) => withVersions(step, versions)),
  };
  const last = wantedOf(revised);
  const step = nextStep(last, { ...last, ...versionsFrom(choice.source, last.kubernetes) });
  return step ? { ...revised, ahead: [...revised.ahead, step] } : revised;
}
