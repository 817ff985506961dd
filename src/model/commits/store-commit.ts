/** What a machine may say of its stores. It can have one added, and can never have one erased. */
import { KeelsonError } from "../../basics/errors.ts";
import { requireStorage, storageNameOf } from "../charm-meta/storage.ts";
import { refuseOverlaps } from "../plan/store-changes.ts";
import { addStore, isStaying, setStores, settleStores, updateStore } from "../plan/stores.ts";
import type { Unit } from "../state/entities.ts";
import type { Draft } from "../state/state.ts";
import { isGivenUp, storesOf } from "../views/stores.ts";
import type { StoreWrites } from "../views/view.ts";

function raiseCount(draft: Draft, unit: Unit, name: string, total: number): void {
  // The plan for a unit's removal has listed its stores, and could not list one that came later.
  if (!isStaying(draft, unit)) throw new KeelsonError("refused", `${unit.name} is leaving, so it gets no more storage`);
  requireStorage(unit.application, draft.require("charm", unit.application).meta, name, total);
  const named = storesOf(draft, unit).filter(({ id }) => storageNameOf(id) === name);
  for (let held = named.length; held < total; held++) addStore(draft, unit, name, true);
  refuseOverlaps(draft, draft.require("machine", unit.machine));
}

export function writeStores(draft: Draft, unit: Unit, { present, lost, detached, totals = {} }: StoreWrites): void {
  for (const { id, life, isMade, isLost } of storesOf(draft, unit)) {
    if (present?.includes(id)) {
      updateStore(draft, unit.machine, id, { isMade: true, isLost: undefined });
      if (isLost) draft.record(unit.name, `the store ${id} has its data again`);
    }
    if (lost?.includes(id) && isMade && !isLost) {
      updateStore(draft, unit.machine, id, { isLost: true });
      draft.record(unit.name, `the data of the store ${id} is gone`, "error");
    }
    if (detached?.includes(id) && life === "dying") updateStore(draft, unit.machine, id, { life: "dead" });
  }
  for (const [name, total] of Object.entries(totals)) raiseCount(draft, unit, name, total);
  if (detached) settleStores(draft);
}

/** Drops the record of stores that the machine was told to erase, and has. */
export function forgetStores(draft: Draft, machine: string, ids: readonly string[]): void {
  const { stores = [] } = draft.get("machine", machine) ?? {};
  const erased = stores.filter((store) => isGivenUp(store) && ids.includes(store.id));
  for (const { id, unit } of erased) draft.record(machine, `erased the store ${id} of ${unit}`);
  setStores(
    draft,
    machine,
    stores.filter((store) => !erased.includes(store)),
  );
}
