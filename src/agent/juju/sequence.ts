/** Which hook is next. There is no queue: it follows from what the unit has seen and what is true now. */

import { isDeepStrictEqual } from "node:util";
import { storageNameOf } from "../../model/charm-meta/storage.ts";
import type { Config, Data } from "../../model/state/entities.ts";
import { editionOf } from "../../model/views/resources.ts";
import type { RelationView, UnitView } from "../../model/views/view.ts";
import { attachedAfter, nextStorageHook, type StorageHook } from "./storage-hooks.ts";

export interface RelationRef {
  readonly id: string;
  readonly endpoint: string;
  readonly application: string;
}

export interface SeenRelation extends RelationRef {
  /** The units that have joined, each with its data as of its last `-changed`. A unit with no data is owed that hook. */
  readonly members: Readonly<Record<string, Data | null>>;
  readonly applicationData: Data;
}

/** A secret that the unit reads: the revision that it stays on, and the latest that it has been told of. */
export interface Tracked {
  readonly revision: number;
  readonly told: number;
  readonly label?: string;
  /** The content as it was last read. A grant ends with its relation, and the hooks that see that relation out may still read it. */
  readonly content?: Data;
}

export interface Seen {
  readonly phase: "new" | "installed" | "started" | "stopped" | "removed";
  /** This is the charm's edition, which changes with its resources too. */
  readonly charm?: string;
  /** These stores have been attached. */
  readonly stores?: readonly string[];
  readonly config?: Config;
  readonly leads?: boolean;
  readonly settings?: Data;
  readonly relations: Readonly<Record<string, SeenRelation>>;
  readonly secrets: Readonly<Record<string, Tracked>>;
}

type UnitEvent =
  | "install"
  | "start"
  | "stop"
  | "remove"
  | "upgrade-charm"
  | "config-changed"
  | "leader-elected"
  | "leader-settings-changed"
  | "update-status"
  | "secret-changed"
  | "secret-expired"
  | "secret-rotate"
  | "secret-remove";

export interface Hook {
  readonly event: UnitEvent | StorageHook["event"] | "created" | "joined" | "changed" | "departed" | "broken";
  readonly relation?: RelationRef;
  /** The remote unit. */
  readonly unit?: string;
  readonly secret?: string;
  readonly store?: string;
  /** This revision of the secret has expired, or is no longer read. */
  readonly revision?: number;
}

export const unseen: Seen = { phase: "new", relations: {}, secrets: {} };

export function nameOf({ event, relation, store }: Hook): string {
  if (store) return `${storageNameOf(store)}-${event}`;
  return relation ? `${relation.endpoint}-relation-${event}` : event;
}

/** A unit's data has this key if its charm has set a `private-address` that is not its machine's. */
export const chosenAddressKey = "keelson-chosen-address";

/** Adds the address keys that Juju puts in every unit's data. */
export function withAddresses(stored: Data, address = stored["private-address"] ?? ""): Data {
  const { [chosenAddressKey]: chosen = address, ...data } = stored;
  return { "ingress-address": address, "egress-subnets": `${address}/32`, ...data, "private-address": chosen };
}

/** Juju has no addressed data, so what was addressed to this unit shows in each remote unit's. */
export function membersOf(view: RelationView | undefined): Map<string, Data> {
  const members = Object.entries(view?.members ?? {}).filter(([, { life }]) => life !== "dead");
  return new Map(members.map(([name, { data }]) => [name, withAddresses({ ...data, ...view?.received })]));
}

function relationHook(seen: SeenRelation, view: RelationView | undefined, isPeer: boolean): Hook | undefined {
  const { id, endpoint, application } = seen;
  const hook = (event: Hook["event"], unit?: string): Hook => ({
    event,
    relation: { id, endpoint, application },
    unit,
  });
  const known = Object.keys(seen.members).sort();
  const members = membersOf(view);
  const owed = known.find((name) => seen.members[name] === null);
  if (owed) return hook("changed", owed);
  const gone = known.find((name) => !members.has(name));
  if (gone) return hook("departed", gone);
  if (!view) return isPeer ? undefined : hook("broken");
  if (!isDeepStrictEqual(seen.applicationData, view.applicationData)) return hook("changed");
  const fresh = [...members.keys()].sort().find((name) => !known.includes(name));
  if (fresh) return hook("joined", fresh);
  const moved = known.find((name) => !isDeepStrictEqual(seen.members[name], members.get(name)));
  return moved ? hook("changed", moved) : undefined;
}

function* owedHooks(seen: Seen, unit: UnitView): Generator<Hook | undefined> {
  const relationHooks = (views: UnitView["relations"]): (Hook | undefined)[] =>
    Object.values(seen.relations).map((each) =>
      relationHook(each, views[each.id], each.application === unit.application),
    );
  if (unit.life !== "alive") {
    if (seen.phase === "new" || seen.phase === "removed") return;
    yield nextStorageHook(unit, seen.stores);
    yield* relationHooks({});
    return yield { event: seen.phase === "started" ? "stop" : "remove" };
  }
  if (seen.phase === "new") yield nextStorageHook(unit, seen.stores) ?? { event: "install" };
  // This hook comes before all others, since the files are the new charm's already.
  if (seen.charm !== (unit.guest && editionOf(unit.guest))) yield { event: "upgrade-charm" };
  for (const [id, { endpoint, application }] of Object.entries(unit.relations))
    if (!seen.relations[id]) yield { event: "created", relation: { id, endpoint, application } };
  const leads = unit.term !== undefined;
  if (leads && !seen.leads) yield { event: "leader-elected" };
  if (!leads && (seen.leads || !isDeepStrictEqual(seen.settings, unit.guest?.settings)))
    yield { event: "leader-settings-changed" };
  for (const [secret, { told }] of Object.entries(seen.secrets))
    if ((unit.secrets?.[secret]?.revision ?? 0) > told) yield { event: "secret-changed", secret };
  yield nextStorageHook(unit, seen.stores);
  if (!isDeepStrictEqual(seen.config, unit.config)) yield { event: "config-changed" };
  if (seen.phase === "installed") yield { event: "start" };
  yield* relationHooks(unit.relations);
}

export function nextHook(seen: Seen, unit: UnitView): Hook | undefined {
  for (const hook of owedHooks(seen, unit)) if (hook) return hook;
}

function afterRelation(
  seen: Seen,
  { event, unit: remote }: Hook,
  relation: RelationRef,
  unit: UnitView,
): Seen["relations"] {
  const { [relation.id]: before = { ...relation, members: {}, applicationData: {} }, ...others } = seen.relations;
  if (event === "broken") return others;
  const view = unit.relations[relation.id];
  const { [remote ?? ""]: last, ...members }: Record<string, Data | null> = before.members;
  const applicationData = event === "changed" && !remote && view ? view.applicationData : before.applicationData;
  if (remote && event === "joined") members[remote] = null;
  if (remote && event === "changed") members[remote] = membersOf(view).get(remote) ?? last ?? {};
  return { ...others, [relation.id]: { ...before, members, applicationData } };
}

/** What the unit has seen once `hook` has run against `unit`, or has been skipped. */
export function after(seen: Seen, hook: Hook, unit: UnitView): Seen {
  if (hook.relation) return { ...seen, relations: afterRelation(seen, hook, hook.relation, unit) };
  if (hook.store) return { ...seen, stores: attachedAfter(unit, hook.event, hook.store, seen.stores) };
  const charm = unit.guest && editionOf(unit.guest);
  const id = hook.secret ?? "";
  const tracked = seen.secrets[id];
  const told = unit.secrets?.[id]?.revision ?? 0;
  const changes: Partial<Record<Hook["event"], Partial<Seen>>> = {
    install: { phase: "installed", charm },
    start: { phase: "started" },
    stop: { phase: "stopped" },
    remove: { phase: "removed" },
    "upgrade-charm": { charm, config: undefined },
    "config-changed": { config: unit.config },
    "leader-elected": { leads: true },
    "leader-settings-changed": { leads: false, settings: unit.guest?.settings },
    "secret-changed": tracked && { secrets: { ...seen.secrets, [id]: { ...tracked, told } } },
  };
  return { ...seen, ...changes[hook.event] };
}
