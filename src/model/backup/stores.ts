/** The stores of users' charms, as a backup records them. A restored unit is never given an empty one unasked. */
import * as z from "zod";
import { isInUse, setStores, settleStores } from "../plan/stores.ts";
import type { SavedVolume } from "../state/backups.ts";
import type { Draft, State } from "../state/state.ts";
import { allStores, directoryNameOf, isGivenUp } from "../views/stores.ts";

export const savedStoresSchema = z.object({
  next: z.int(),
  stores: z.array(
    z.object({
      id: z.string().regex(/^[A-Za-z0-9][\w.-]{0,99}\/\d+$/),
      unit: z.string(),
      location: z.string(),
      readOnly: z.boolean().optional(),
      isAddedByCharm: z.boolean().optional(),
      isMade: z.boolean().optional(),
    }),
  ),
});

type SavedStores = z.output<typeof savedStoresSchema>;

export function savedStoresOf(state: State): SavedStores | undefined {
  const stores = allStores(state).flatMap(({ store }) => (isInUse(state, store) ? store : []));
  const next = state.cluster.sequences.store;
  return next === undefined ? undefined : savedStoresSchema.parse({ next, stores });
}

/** Takes the place of the stores that were planned, once the units have their old names. Each keeps its id. */
export function restoreStores(draft: Draft, { next, stores }: SavedStores = { next: 0, stores: [] }): void {
  if (next === 0 && allStores(draft).length === 0) return;
  draft.update("cluster", "", { sequences: { ...draft.cluster.sequences, store: next } });
  for (const { name } of draft.all("machine")) {
    const own = stores.filter(({ unit }) => draft.get("unit", unit)?.machine === name);
    setStores(
      draft,
      name,
      own.map((store) => ({ ...store, life: "alive" })),
    );
  }
  settleStores(draft);
}

/** Lists the stores whose contents a backup can hold. */
export function storeVolumesOf(state: State): SavedVolume[] {
  return allStores(state).flatMap(({ store, machine: { name: machine, group, host, node } }) => {
    if (!node || !store.isMade || store.isLost || !isInUse(state, store)) return [];
    const names = { volume: directoryNameOf(store.id), claim: store.id };
    return [{ ...names, isStore: true, node: node.name, machine, group, host }];
  });
}

/** A store goes back to the machine of its unit, and to no other. */
export function machineOfStore(state: State, id: string): string | undefined {
  const found = allStores(state).find(({ store }) => store.id === id && !isGivenUp(store));
  return found?.machine.life === "alive" ? found.machine.name : undefined;
}
