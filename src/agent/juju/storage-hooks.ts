/** Which storage hooks a unit is owed. `attached` lists the stores whose `storage-attached` it has been through. */
import { byName } from "../../basics/names.ts";
import type { StoreView, StoreWrites, UnitView } from "../../model/views/view.ts";

export interface StorageHook {
  readonly event: "storage-attached" | "storage-detaching";
  readonly store: string;
}

const storesIn = (unit: UnitView): [string, StoreView][] =>
  Object.entries(unit.guest?.stores ?? {}).sort(([a], [b]) => byName(a, b));

const isStaying = (unit: UnitView, { isLeaving }: StoreView): boolean => unit.life === "alive" && !isLeaving;

/** A store whose data has gone has nothing to detach from. */
export function nextStorageHook(unit: UnitView, attached: readonly string[] = []): StorageHook | undefined {
  for (const [id, store] of storesIn(unit)) {
    if (!store.isMade || store.isLost || isStaying(unit, store) === attached.includes(id)) continue;
    return { event: attached.includes(id) ? "storage-detaching" : "storage-attached", store: id };
  }
}

export function attachedAfter(
  unit: UnitView,
  event: string,
  store: string,
  attached: readonly string[] = [],
): string[] {
  const others = attached.filter((id) => id !== store && unit.guest?.stores?.[id]);
  return event === "storage-attached" ? [...others, store] : others;
}

/** Returns the stores that the hook tools know. One that is leaving is there until its `storage-detaching` has ended. */
export function visibleStores(
  unit: UnitView,
  attached: readonly string[] = [],
  ofHook?: string,
): Map<string, StoreView> {
  return new Map(
    storesIn(unit).filter(([id, store]) => isStaying(unit, store) || attached.includes(id) || id === ofHook),
  );
}

/** Tells the controller of the leaving stores that the charm has done with. A failed hook holds on to its own. */
export function detachments(
  unit: UnitView,
  attached?: readonly string[],
  ofFailedHook?: string,
): StoreWrites | undefined {
  const visible = visibleStores(unit, attached, ofFailedHook);
  const detached = storesIn(unit).flatMap(([id, { isLeaving, isLost }]) =>
    isLeaving && (isLost || !visible.has(id)) ? id : [],
  );
  return detached.length > 0 ? { detached } : undefined;
}
