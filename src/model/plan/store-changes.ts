/** What a plan says of stores. The controller has a record of each, so it can list them with no machine's help. */
import { KeelsonError } from "../../basics/errors.ts";
import { byName } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { isWithin, lackOf, locationOf, storageNameOf } from "../charm-meta/storage.ts";
import type { Machine, Store, Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { allStores, storesOf } from "../views/stores.ts";
import { settle } from "./lifecycle.ts";
import type { Change } from "./plan.ts";
import { isInUse, updateStore } from "./stores.ts";

function erase(draft: Draft, machine: Machine, { id, unit }: Store, confirm = "erases the store's data"): Change {
  updateStore(draft, machine.name, id, { fate: "erase" });
  return { action: "remove", kind: "volume", name: id, detail: `of ${unit}, on ${machine.name}`, confirm };
}

/** A new version of a charm must find each store where the old one had it, and as it had it. */
function refuseMisfit(state: State, store: Store): void {
  const unit = state.require("unit", store.unit);
  const name = storageNameOf(store.id);
  const declared = state.get("charm", unit.application)?.meta.storage?.[name];
  const count = storesOf(state, unit).filter(({ id, life }) => storageNameOf(id) === name && life === "alive").length;
  const misfit = (): string | undefined => {
    if (!declared || lackOf(name, declared)) return "has no such filesystem storage";
    if (locationOf(declared, store.id) !== store.location) return `would move it from ${store.location}`;
    if (declared.readOnly !== !!store.readOnly) return "would change whether it is read-only";
    if (count > (declared.max ?? count)) return `allows only ${declared.max} of that name`;
  };
  const reason = misfit();
  if (reason)
    throw new KeelsonError(
      "refused",
      `${unit.name} has the store ${store.id}, and this version of its charm ${reason}`,
      "Deploy it as another application, or remove the store first.",
    );
}

export function refuseOverlaps(state: State, { name, stores = [] }: Machine): void {
  const used = stores.filter((store) => isInUse(state, store));
  for (const outer of used) {
    const inner = used.find((other) => other !== outer && isWithin(other.location, outer.location));
    if (!inner) continue;
    const [first, second] = [outer, inner].map(({ id, unit }) => `${unit}'s ${storageNameOf(id)}`);
    throw new KeelsonError(
      "refused",
      `on ${name}, the storage ${first} at ${outer.location} would overlap ${second} at ${inner.location}`,
      "Put the applications on different machines.",
    );
  }
}

/**
 * This ends every edit. It lists the stores that the edit has taken from their units, and marks them to be erased. Those
 * of a machine that is leaving are listed with all else that it holds.
 */
export function planStores(draft: Draft): Change[] {
  if (!draft.exists || draft.cluster.life !== "alive") return [];
  const changes: Change[] = [];
  for (const machine of draft.all("machine")) {
    if (!machine.stores || machine.life !== "alive") continue;
    const before = draft.before.get("machine", machine.name)?.stores ?? [];
    const wasInUse = new Set(before.filter((store) => isInUse(draft.before, store)).map(({ id }) => id));
    for (const store of machine.stores) {
      if (isInUse(draft, store)) refuseMisfit(draft, store);
      else if (wasInUse.has(store.id) && !store.fate) changes.push(erase(draft, machine, store));
    }
    if (machine.stores.some(({ id }) => !before.some((old) => old.id === id))) refuseOverlaps(draft, machine);
  }
  return changes.sort((a, b) => byName(a.name, b.name));
}

/** Lets the stores of an application outlast it. One whose erasure a user has already confirmed is still erased. */
export function keepStores(draft: Draft, application: string): void {
  for (const unit of draft.unitsOf(application))
    for (const { id, fate = "keep" } of storesOf(draft, unit)) updateStore(draft, unit.machine, id, { fate });
}

/** Replaces each of the unit's lost stores with a new one, of which its charm is told as of any other. */
export function agreeToEmptyStores(draft: Draft, unit: Unit): Change[] {
  const lost = storesOf(draft, unit).filter(({ isLost, life }) => isLost && life === "alive");
  const changes = lost.map((store) => {
    updateStore(draft, unit.machine, store.id, { life: "dead" });
    const sequel = store.isAddedByCharm ? "without it" : "with an empty store in its place";
    return erase(
      draft,
      draft.require("machine", unit.machine),
      store,
      `its data is gone, and ${unit.name} goes on ${sequel}`,
    );
  });
  if (lost.length > 0) settle(draft);
  return changes;
}

/** Erases a store that has outlasted its unit, or that a charm added by itself. The spec accounts for all others. */
export function removeStore(draft: Draft, id: string): Change[] {
  const all = allStores(draft);
  const found = all.find(({ store }) => store.id === id);
  if (!found) {
    const hint = suggestion(
      id,
      all.map(({ store }) => store.id),
    );
    throw new KeelsonError("not-found", `store ${quote(id)} not found`, all.length > 0 ? hint : "");
  }
  const { store, machine } = found;
  if (store.fate === "erase") return [];
  if (isInUse(draft, store)) {
    if (!store.isAddedByCharm) {
      const hint = `Ask for fewer of ${storageNameOf(id)} in the application's \`storage\`, or remove the unit.`;
      throw new KeelsonError("refused", `${id} is one of the stores that ${store.unit} is to have`, hint);
    }
    updateStore(draft, machine.name, id, { life: "dying" });
  }
  return [erase(draft, machine, store)];
}
