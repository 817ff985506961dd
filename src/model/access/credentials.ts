/** Adds to a cluster's list of credentials, and ends those on it. */
import { KeelsonError } from "../../basics/errors.ts";
import { type AccessList, isTenantSubject, withOwner } from "../state/access-list.ts";
import { type Credential, type CredentialList, noCredentials } from "../state/credential-list.ts";
import type { Draft, State } from "../state/state.ts";

export const mostCredentialsPerUser = 500;

export const credentialListOf = (state: State): CredentialList => state.get("access", "")?.credentials ?? noCredentials;

export function liveCredentials(state: State, now: number): Credential[] {
  return credentialListOf(state).live.filter(({ expiresAt }) => expiresAt > now);
}

/** Adds to the users' list those who are let in by a credential: tenants, and certificates with names of their own. */
export function withCredentialHolders(state: State, users: AccessList): AccessList {
  const levels = new Map(Object.entries(withOwner(users)));
  const holders = credentialListOf(state).live.flatMap(({ subject, commonName }) => {
    const level = isTenantSubject(subject) ? "admin" : commonName && levels.get(subject);
    return level ? [[commonName ?? subject, level] as const] : [];
  });
  return { ...users, ...Object.fromEntries(holders) };
}

/** Returns the ranges of all the ids up to `lastId` that are not live. */
function gapsIn(live: readonly Credential[], lastId: number): [number, number][] {
  const gaps: [number, number][] = [];
  let first = 1;
  for (const id of [...live.map((credential) => credential.id), lastId + 1]) {
    if (id > first) gaps.push([first, id - 1]);
    first = id + 1;
  }
  return gaps;
}

function save(draft: Draft, credentials: CredentialList): void {
  draft.put("access", "", { users: {}, ...draft.get("access", ""), credentials });
}

/** A script may ask for a credential on every run, so the oldest with no label makes room. */
function displacedBy(draft: Draft, live: readonly Credential[], subject: string): Credential | undefined {
  const own = live.filter((credential) => credential.subject === subject);
  if (own.length < mostCredentialsPerUser) return;
  const oldest = own.find(({ label }) => label === undefined);
  if (oldest) return oldest;
  const { name } = draft.cluster;
  throw new KeelsonError(
    "refused",
    `you have ${own.length} credentials for ${name}, which is the limit, and each has a label`,
    `See \`keelson credentials list ${name}\`, and revoke one.`,
  );
}

export function addCredential(
  draft: Draft,
  fields: Omit<Credential, "id" | "commonName">,
  hasOwnName = false,
): { credential: Credential; displaced?: Credential } {
  const { lastId, ended } = credentialListOf(draft);
  const before = liveCredentials(draft, draft.now);
  const displaced = displacedBy(draft, before, fields.subject);
  const id = lastId + 1;
  // A restored cluster counts from 1 again under the same authority, so the name holds part of the cluster's UUID.
  const name = hasOwnName && { commonName: `${fields.subject}:${draft.cluster.uuid.slice(0, 8)}-${id}` };
  const credential = { id, ...fields, ...name };
  const live = [...before.filter((each) => each !== displaced), credential];
  const ranges = displaced ? gapsIn(live, credential.id) : ended.ranges;
  save(draft, { lastId: credential.id, live, ended: { ...ended, ranges } });
  return { credential, displaced };
}

/** Takes back the entry of a credential that could not be made. */
export function forgetCredential(draft: Draft, id: number): void {
  const list = credentialListOf(draft);
  save(draft, { ...list, live: list.live.filter((credential) => credential.id !== id) });
}

/** Ends the chosen credentials, and has open connections closed where the engine can do that. */
export function endCredentials(draft: Draft, isChosen: (credential: Credential) => boolean): void {
  const { lastId, ended } = credentialListOf(draft);
  const live = liveCredentials(draft, draft.now).filter((credential) => !isChosen(credential));
  save(draft, { lastId, live, ended: { ranges: gapsIn(live, lastId), revocations: ended.revocations + 1 } });
}
