/** An application's data on its peer relation, which backups read and restores seed. */
import { bagId, type Data } from "../model/state/entities.ts";
import type { Draft, State } from "../model/state/state.ts";

const peersOf = (state: State, application: string): string =>
  state.relationsOf(application).find(({ ends }) => ends.length === 1)?.id ?? "";

export function peerDataOf(state: State, application: string): Data {
  return state.get("bag", bagId(peersOf(state, application), application))?.data ?? {};
}

export function seedPeers(draft: Draft, owner: string, data: Data): void {
  const relation = peersOf(draft, owner);
  draft.put("bag", bagId(relation, owner), { relation, owner, data });
}
