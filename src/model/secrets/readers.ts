/** Who may read a secret, and which revision each reader stays on. */
import type { Secret, Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import { usersOwner } from "./identity.ts";
import { obsoleteIn, withoutRevisions } from "./revisions.ts";

export const isOwnerOf = ({ name, application }: Unit, { owner }: Secret): boolean =>
  owner === name || owner === application;

/** A charm's grant lasts as long as its relation, and a user's until it is revoked. */
export const holds = (state: State, { owner }: Secret, relation: string | undefined): boolean =>
  relation !== undefined && (owner === usersOwner || state.get("relation", relation) !== undefined);

export function mayRead(state: State, unit: Unit, secret: Secret): boolean {
  if (isOwnerOf(unit, secret)) return true;
  if (!state.isUserApplication(unit.application)) return false;
  return [unit.name, unit.application].some(
    (reader) => Object.hasOwn(secret.grants, reader) && holds(state, secret, secret.grants[reader]),
  );
}

/** Returns the revisions on which some unit stays that may still read the secret. */
export function revisionsInUse(state: State, secret: Secret): number[] {
  const revisions = Object.entries(secret.readers ?? {}).flatMap(([name, revision]) => {
    const unit = state.get("unit", name);
    return unit && mayRead(state, unit, secret) ? [revision] : [];
  });
  return [...new Set(revisions)].sort((a, b) => a - b);
}

/** Stores a secret, without its obsolete revisions if it has `autoPrune`. */
export function putPruned(draft: Draft, id: string, secret: Secret): void {
  const unwanted = secret.autoPrune ? obsoleteIn(secret, revisionsInUse(draft, secret)) : [];
  draft.put("secret", id, withoutRevisions(secret, unwanted));
}

/** A secret that has just gone, or been revoked, is no fault of the reader's. */
export function trackRevisions(draft: Draft, unit: Unit, revisions: Readonly<Record<string, number>>): void {
  for (const [id, revision] of Object.entries(revisions)) {
    const secret = draft.get("secret", id);
    if (secret && mayRead(draft, unit, secret))
      putPruned(draft, id, { ...secret, readers: { ...secret.readers, [unit.name]: revision } });
  }
}

/** Erases the secrets of a unit or an application that has gone. Another that takes its name inherits no grant. */
export function forgetParty(draft: Draft, party: string): void {
  for (const [id, secret] of draft.entries("secret")) {
    const { [party]: _, ...grants } = secret.grants;
    const { [party]: __, ...readers } = secret.readers ?? {};
    if (secret.owner === party) draft.delete("secret", id);
    else if (Object.hasOwn(secret.grants, party) || Object.hasOwn(secret.readers ?? {}, party))
      putPruned(draft, id, { ...secret, grants, readers });
  }
}
