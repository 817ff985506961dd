/** The files that users give for the resources which their charms declare. */
import { KeelsonError } from "../../basics/errors.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { CharmMeta } from "../../model/charm-meta/charm-meta.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { StoredResource } from "../../model/state/entities.ts";
import type { Draft } from "../../model/state/state.ts";
import { isRevision } from "../../spec/settings/charm-inputs.ts";
import type { Spec } from "../../spec/spec.ts";

export type GivenResource = Omit<StoredResource, "attachedAt">;

/** These are the files that came with a request, by application and then by name. */
export type Resources = Readonly<Record<string, Readonly<Record<string, GivenResource>>>>;

function refuseUndeclared(application: string, { resources = {}, unmet }: CharmMeta, name: string): void {
  if (Object.hasOwn(resources, name)) return;
  const declared = Object.keys(resources);
  // An earlier release did not read a charm's resources, and noted them only among what the charm would run without.
  const isUnread = unmet.some((lack) => lack.startsWith(`the resource ${name},`));
  const hint = declared.length > 0 ? suggestion(name, declared) : "Its charm declares no file resource.";
  throw new KeelsonError(
    "invalid",
    `${application} has no resource ${quote(name)}`,
    isUnread ? "An earlier Keelson deployed its charm. Deploy the same charm again, with the resource." : hint,
  );
}

function missingFile(application: string, name: string, source: string): KeelsonError {
  const hint = isRevision(source) ? `A number is a revision on Charmhub. For a file, write ./${source}.` : "";
  return new KeelsonError("invalid", `no file has been uploaded for ${application}'s resource ${name}`, hint);
}

function changeOf(name: string, before?: GivenResource, after?: GivenResource): Change[] {
  if (before?.blob.sha256 === after?.blob.sha256) return [];
  const action = !before ? "add" : after ? "change" : "remove";
  const detail = [before, after].flatMap((each) => each?.blob.sha256.slice(0, 8) ?? []).join(" → ");
  return [{ action, kind: "resource", name, detail }];
}

function adoptFor(
  draft: Draft,
  application: string,
  named: Readonly<Record<string, string>>,
  given: Resources[string],
): Change[] {
  const charm = draft.get("charm", application);
  if (!charm) return [];
  const before = new Map(Object.entries(charm.resources ?? {}));
  const after = new Map<string, StoredResource>();
  const isNewCharm = draft.before.get("charm", application)?.blob.sha256 !== charm.blob.sha256;
  for (const name of Object.keys({ ...named, ...given })) refuseUndeclared(application, charm.meta, name);
  for (const name of Object.keys(charm.meta.resources ?? {})) {
    const held = before.get(name);
    const file = Object.hasOwn(given, name) ? given[name] : undefined;
    const source = Object.hasOwn(named, name) ? named[name] : undefined;
    if (file) {
      const attachedAt = held?.blob.sha256 === file.blob.sha256 ? held.attachedAt : draft.now;
      after.set(name, { ...file, attachedAt });
    } else if (held && (source !== undefined || held.revision !== undefined)) after.set(name, held);
    else if (source !== undefined) throw missingFile(application, name, source);
    else if (isNewCharm) draft.record(application, `has no file for its resource ${name} yet`, "warning");
  }
  draft.update("charm", application, { resources: after.size > 0 ? Object.fromEntries(after) : undefined });
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name) =>
    changeOf(`${application}/${name}`, before.get(name), after.get(name)),
  );
}

/**
 * Gives the spec's applications their files, once they have their charms. A resource that is given none keeps the file
 * that it has, as long as the spec names it or it came from Charmhub.
 */
export function adoptResources(draft: Draft, { applications = {} }: Spec, resources: Resources = {}): Change[] {
  const given = new Map(Object.entries(resources));
  return Object.entries(applications).flatMap(([name, entry]) =>
    adoptFor(draft, name, entry.resources ?? {}, given.get(name) ?? {}),
  );
}
