/** The changes that users make to their own applications, each as a function on a draft. */

import { KeelsonError } from "../../basics/errors.ts";
import { checkWithEngine } from "../../engines/index.ts";
import { describeOrigin } from "../../model/charm-meta/charm-origin.ts";
import { baseWarnings } from "../../model/plan/base-warnings.ts";
import { agreeToEmptyClaims } from "../../model/plan/charm-claims.ts";
import { settle } from "../../model/plan/lifecycle.ts";
import type { Change } from "../../model/plan/plan.ts";
import { agreeToEmptyStores, keepStores } from "../../model/plan/store-changes.ts";
import type { Blob, StoredCharm } from "../../model/state/entities.ts";
import type { Draft } from "../../model/state/state.ts";
import { parseSpec } from "../../spec/cluster-file.ts";
import { withoutOutdatedChoices } from "../../spec/settings/charmhub.ts";
import type { Spec } from "../../spec/spec.ts";
import { applyEdit, endpointResolverOf } from "./edits.ts";
import { adoptResources, type Resources } from "./resources.ts";

export type Charms = Readonly<Record<string, StoredCharm>>;
type Entry = NonNullable<Spec["applications"]>[string];

/** A new application's charm is listed only if it is Charmhub's, where the user has yet to learn which revision that is. */
function changesOfCharm(name: string, before: StoredCharm | undefined, { blob, origin }: StoredCharm): Change[] {
  const after = origin ? describeOrigin(origin) : blob.sha256.slice(0, 8);
  if (!before) return origin ? [{ action: "add", kind: "charm", name, detail: after }] : [];
  const former = before.origin ? `revision ${before.origin.revision}` : before.blob.sha256.slice(0, 8);
  return [{ action: "change", kind: "charm", name, detail: `${former} → ${after}` }];
}

/** Gives the spec's applications their charms. An application that is given none keeps what it has. */
export function adoptCharms(draft: Draft, spec: Spec, charms: Charms = {}): Change[] {
  const { applications = {} } = spec;
  const given = Object.entries(charms).filter(([name]) => Object.hasOwn(applications, name));
  return given.flatMap(([name, charm]): Change[] => {
    const before = draft.get("charm", name);
    if (before?.blob.sha256 === charm.blob.sha256) {
      // An earlier release may have read less of the same archive.
      draft.update("charm", name, { meta: charm.meta, origin: charm.origin });
      return [];
    }
    if (
      before &&
      (["name", "kind", "subordinate", "platform"] as const).some((key) => before.meta[key] !== charm.meta[key])
    ) {
      const message = `${name} runs ${before.meta.name}, and this is not a version of that charm`;
      throw new KeelsonError("refused", message, "Remove the application first, or choose another name.");
    }
    draft.put("charm", name, { ...charm, resources: before?.resources });
    for (const lack of charm.meta.unmet) draft.record(name, `runs without ${lack}`, "warning");
    for (const warning of baseWarnings(draft, spec, name, charm.meta)) draft.record(name, warning, "warning");
    return changesOfCharm(name, before, charm);
  });
}

/** The fields that are given replace those of the entry, but its maps merge by name. */
function withEntry(held: Entry | undefined, given: object): object {
  const maps = (["options", "resources", "storage"] as const).map((field) => {
    const merged = { ...held?.[field], ...Object(Reflect.get(given, field)) };
    return [field, Object.keys(merged).length > 0 ? merged : undefined];
  });
  return { ...(held && withoutOutdatedChoices(held, given)), ...given, ...Object.fromEntries(maps) };
}

interface Addition {
  readonly applications: Record<string, object>;
  readonly relations: unknown[];
}

/** Returns the spec with the added applications, and with no relations but the added ones. */
export function specWith(spec: Spec, added: Addition): Spec {
  const held = new Map(Object.entries(spec.applications ?? {}));
  const entries = Object.entries(added.applications).map(([name, entry]) => [name, withEntry(held.get(name), entry)]);
  const applications = Object.fromEntries([...held, ...entries]);
  return parseSpec({ ...spec, applications, relations: added.relations }, checkWithEngine);
}

/** Adds applications and relations. For an application that exists, only what is given changes. */
export function deploy(draft: Draft, added: Addition, charms: Charms, resources: Resources = {}): Change[] {
  const { spec } = draft.cluster;
  const wanted = specWith(spec, added);
  const adopted = [...adoptCharms(draft, wanted, charms), ...adoptResources(draft, wanted, resources)];
  const board = endpointResolverOf(draft, wanted);
  const spell = ([first = "", second = ""]: string[]): string[] => board.spell(first, second);
  const relations = [...(spec.relations ?? [])];
  for (const pair of (wanted.relations ?? []).map(spell))
    if (!relations.some((each) => spell(each).join() === pair.join())) relations.push(pair);
  return [...adopted, ...applyEdit(draft, { ...wanted, relations })];
}

/** Gives a running application a file for one of its resources. `source` says in the spec where the file came from. */
export function attachResource(draft: Draft, application: string, name: string, source: string, blob: Blob): Change[] {
  const { guest, life } = draft.require("application", application);
  if (!guest) throw new KeelsonError("refused", `${application} is part of the cluster itself, and has no resources`);
  if (life !== "alive") throw new KeelsonError("refused", `${application} is being removed`);
  const added = { applications: { [application]: { resources: { [name]: source } } }, relations: [] };
  return deploy(draft, added, {}, { [application]: { [name]: { blob } } });
}

export function removeRelation(draft: Draft, first: string, second: string): Change[] {
  const { spec } = draft.cluster;
  const board = endpointResolverOf(draft, spec);
  const unwanted = board.existing(first, second).join();
  const relations = (spec.relations ?? []).filter(([a = "", b = ""]) => board.spell(a, b).join() !== unwanted);
  return applyEdit(draft, { ...spec, relations });
}

/**
 * With `force` the application's units go without their charm's having cleaned up. That also ends a removal that has stuck.
 * Once a removal keeps the claims, a second one keeps them too.
 */
export function removeApplication(draft: Draft, name: string, force: boolean, keepsClaims = false): Change[] {
  if (!draft.require("application", name).guest)
    throw new KeelsonError("refused", `${name} is part of the cluster itself`, "Change the cluster file.");
  const { spec } = draft.cluster;
  const { [name]: _, ...applications } = spec.applications ?? {};
  const relations = spec.relations?.filter((ends) => ends.every((end) => end.split(":")[0] !== name));
  if (keepsClaims) keepStores(draft, name);
  const secrets = Object.entries(spec.secrets ?? {}).map(([key, secret]) => [
    key,
    { ...secret, grants: secret.grants.filter((reader) => reader !== name) },
  ]);
  const changes = applyEdit(draft, { ...spec, applications, relations, secrets: Object.fromEntries(secrets) });
  if (keepsClaims) draft.update("application", name, { keepsClaims });
  if (!force) return changes;
  draft.update("application", name, { forced: true });
  for (const unit of draft.unitsOf(name)) draft.update("unit", unit.name, { life: "dead" });
  settle(draft);
  const forced = { detail: "by force", confirm: "removes it with no clean-up by its charm" };
  return [
    ...changes.filter(({ kind }) => kind !== "application"),
    { action: "remove", kind: "application", name, ...forced },
  ];
}

/** Returns nothing unless `name` is one of the user's applications. */
export function editApplication(draft: Draft, name: string, edit: (entry: Entry) => Entry): Change[] | undefined {
  const { spec } = draft.cluster;
  const entry = new Map(Object.entries(spec.applications ?? {})).get(name);
  return entry && applyEdit(draft, { ...spec, applications: { ...spec.applications, [name]: edit(entry) } });
}

export function withSettings(entry: Entry, settings: ReadonlyMap<string, string | undefined>): Entry {
  const merged = [...new Map([...Object.entries(entry.options), ...settings])];
  return {
    ...entry,
    options: Object.fromEntries(merged.flatMap(([key, text]) => (text === undefined ? [] : [[key, text]]))),
  };
}

/** Gets a unit past what only a user can decide: a lost claim or store, or else a failed hook. */
export function resolve(draft: Draft, name: string, retry: boolean): Change[] {
  const unit = draft.require("unit", name);
  const renewals =
    unit.life === "alive" ? [...agreeToEmptyClaims(draft, unit.application), ...agreeToEmptyStores(draft, unit)] : [];
  return renewals.length > 0 ? renewals : retryHook(draft, name, retry, ", and no lost claim or store");
}

/** Has a unit try its failed hook again now, or without `retry` skip it. `lack` ends the refusal if it has none. */
export function retryHook(draft: Draft, name: string, retry: boolean, lack = ""): Change[] {
  const unit = draft.require("unit", name);
  if (!draft.isUserApplication(unit.application) || draft.get("report", name)?.status.kind !== "error")
    throw new KeelsonError("refused", `${name} has no failed hook${lack}`);
  draft.update("unit", name, { resolution: { serial: (unit.resolution?.serial ?? 0) + 1, retry } });
  draft.record(name, retry ? "to try its failed hook again" : "to skip its failed hook");
  return [];
}
