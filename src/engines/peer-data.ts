/** An application's data on its peer relation, which backups read and restores seed. */
import { bagId, type Data } from "../model/state/entities.ts";
import type { Draft, State } from "../model/state/state.ts";
import { mergeData } from "../model/views/view.ts";

const peersOf = (state: State, application: string): string =>
  state.relationsOf(application).find(({ ends }) => ends.length === 1)?.id ?? "";

/** The owner is the application itself, or one of its units. */
export function peerDataOf(state: State, application: string, owner = application): Data {
  return state.get("bag", bagId(peersOf(state, application), owner))?.data ?? {};
}

export function seedPeers(draft: Draft, owner: string, data: Data): void {
  const relation = peersOf(draft, owner);
  draft.put("bag", bagId(relation, owner), { relation, owner, data });
}

/** An empty value deletes its key. */
export function changePeerData(draft: Draft, application: string, changes: Data): void {
  seedPeers(draft, application, mergeData(peerDataOf(draft, application), changes));
}

/** Returns each unit's own data on that relation. */
export function unitPeerDataOf(state: State, application: string): Data[] {
  const relation = peersOf(state, application);
  return state.unitsOf(application).map(({ name }) => state.get("bag", bagId(relation, name))?.data ?? {});
}
