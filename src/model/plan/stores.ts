/** How stores follow their units into and out of a cluster. Nothing here erases one: only a confirmed plan does. */
import { locationOf, storageNameOf, type WantedStorage } from "../charm-meta/storage.ts";
import type { Store, Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { allStores, storesOf } from "../views/stores.ts";

export function setStores(draft: Draft, machine: string, stores: readonly Store[]): void {
  draft.update("machine", machine, { stores: stores.length > 0 ? stores : undefined });
}

export function updateStore(draft: Draft, machine: string, id: string, fields: Partial<Store>): void {
  const { stores = [] } = draft.require("machine", machine);
  setStores(
    draft,
    machine,
    stores.map((store) => (store.id === id ? { ...store, ...fields } : store)),
  );
}

/** A subordinate is alive until its principal has gone, but nothing can keep it once that has begun to leave. */
export function isStaying(state: State, unit: Unit | undefined): boolean {
  if (unit?.life !== "alive" || state.get("machine", unit.machine)?.life !== "alive") return false;
  return unit.principal === undefined || isStaying(state, state.get("unit", unit.principal));
}

export const isInUse = (state: State, { life, unit }: Store): boolean =>
  life === "alive" && isStaying(state, state.get("unit", unit));

export function addStore(draft: Draft, unit: Unit, name: string, isAddedByCharm?: true): void {
  const declared = draft.get("charm", unit.application)?.meta.storage?.[name];
  if (!declared) return;
  const id = `${name}/${draft.next("store")}`;
  const place = { location: locationOf(declared, id), readOnly: declared.readOnly || undefined };
  const { stores = [] } = draft.require("machine", unit.machine);
  setStores(draft, unit.machine, [...stores, { id, unit: unit.name, life: "alive", ...place, isAddedByCharm }]);
}

/** The stores that the charm has added count towards those that are wanted, and are never too many. */
function matchCount(draft: Draft, unit: Unit, name: string, { count }: WantedStorage): void {
  const named = storesOf(draft, unit).filter(({ id }) => storageNameOf(id) === name);
  const asked = named.filter(({ life, isAddedByCharm }) => life === "alive" && !isAddedByCharm);
  for (const { id } of asked.slice(count)) updateStore(draft, unit.machine, id, { life: "dying" });
  // One that is leaving keeps its place until it has been detached, since the next may have the same location.
  for (let held = named.length; held < count; held++) addStore(draft, unit, name);
}

export function settleStores(draft: Draft): void {
  for (const { store, machine } of allStores(draft)) {
    const isOrphaned = store.life !== "dead" && (draft.get("unit", store.unit)?.life ?? "dead") === "dead";
    if (isOrphaned) updateStore(draft, machine.name, store.id, { life: "dead" });
  }
  for (const { name: application, storage } of draft.all("application")) {
    if (!storage) continue;
    for (const unit of draft.unitsOf(application).filter((each) => isStaying(draft, each)))
      for (const [name, wanted] of Object.entries(storage)) matchCount(draft, unit, name, wanted);
  }
}
