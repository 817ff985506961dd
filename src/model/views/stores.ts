/** Where the stores of users' charms are, and what their machines are told of them. */
import { storageNameOf } from "../charm-meta/storage.ts";
import type { Machine, Store, Unit } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import type { Surroundings, UserCharmView } from "./view.ts";

/** Returns the stores that are attached to a unit, or that are on their way to it or from it. */
export function storesOf(state: State, { name, machine }: Unit): Store[] {
  return state.get("machine", machine)?.stores?.filter(({ unit, life }) => unit === name && life !== "dead") ?? [];
}

export function allStores(state: State): { store: Store; machine: Machine }[] {
  return state.all("machine").flatMap((machine) => machine.stores?.map((store) => ({ store, machine })) ?? []);
}

/** Nothing is left to do but for its machine to erase it. */
export const isGivenUp = ({ life, fate }: Store): boolean => life === "dead" && fate === "erase";

/** A store's directory on its machine has this name, and so has its part of a backup. */
export const directoryNameOf = (id: string): string => id.replace("/", "-");

export function storesView(state: State, unit: Unit): UserCharmView["stores"] {
  const stores = storesOf(state, unit);
  if (stores.length === 0) return;
  const { storage } = state.require("application", unit.application);
  const views = stores.map(({ id, location, readOnly, life, isMade, isLost }) => {
    const isRestoring = state.cluster.restoringVolumes?.some(({ saved }) => saved.isStore && saved.claim === id);
    const size = storage?.[storageNameOf(id)]?.size;
    return [id, { location, readOnly, size, isLeaving: life === "dying", isMade, isLost, isRestoring }];
  });
  return Object.fromEntries(views);
}

export function releasedStoresView(state: State, machine: string): Surroundings["releasedStores"] {
  const released = state.get("machine", machine)?.stores?.filter(({ life }) => life === "dead") ?? [];
  if (released.length === 0) return;
  return Object.fromEntries(released.map(({ id, location, fate }) => [id, { location, erase: fate === "erase" }]));
}
