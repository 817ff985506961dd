import { byName } from "../../basics/names.ts";
import type { Store } from "../state/entities.ts";
import type { State } from "../state/state.ts";
import { allStores } from "../views/stores.ts";
import type { ResourceSummary, StoreSummary } from "./status.ts";

function conditionOf({ life, fate, isMade, isLost }: Store): StoreSummary["state"] {
  if (life === "dead") return fate === "erase" ? "erasing" : "kept";
  if (isLost) return "lost";
  if (life === "dying") return "detaching";
  return isMade ? "attached" : "pending";
}

export function summarizeStores(state: State): StoreSummary[] | undefined {
  const stores = allStores(state).map(({ store, machine }) => {
    const { id, unit, location } = store;
    return { id, unit, machine: machine.name, location, state: conditionOf(store) };
  });
  return stores.length > 0 ? stores.sort((a, b) => byName(a.unit, b.unit) || byName(a.id, b.id)) : undefined;
}

export function summarizeResources(state: State, application: string): ResourceSummary[] | undefined {
  const { meta, resources = {} } = state.get("charm", application) ?? {};
  if (!meta?.resources) return;
  const files = new Map(Object.entries(resources));
  return Object.keys(meta.resources).map((name) => {
    const file = files.get(name);
    return { name, bytes: file?.blob.size ?? null, revision: file?.revision };
  });
}
