/** What is kept of a change to a cluster. */

import { mayShowSecret, referencedTexts, secretsOfSpec, textsOfValue } from "../../spec/policy/secrets.ts";
import { type Change, describeChange } from "../plan/plan.ts";
import { userSecretsIn, userSecretTexts } from "../secrets/texts.ts";
import type { Draft, State } from "../state/state.ts";

/** A memo is stored encrypted, and is in no view. */
const memos = { secrets: "former-secrets", references: "former-references" } as const;
const mostFormerCharacters = 256 * 1024;

const textsInMemo = (state: State, memo: string): string[] => JSON.parse(state.get("memo", memo)?.value ?? "[]");

/** Those that the spec has lately ceased to hold, newest first. A report masks them too, as a journal may have them. */
export const formerSecrets = (state: State): string[] => textsInMemo(state, memos.secrets);

/** The same for values that came from references, which logs and statuses mask as well. */
export const formerReferencedTexts = (state: State): string[] => textsInMemo(state, memos.references);

function keepDropped(draft: Draft, memo: string, before: readonly string[], after: readonly string[]): void {
  const current = new Set(after);
  const dropped = before.filter((value) => !current.has(value));
  if (dropped.length === 0) return;
  const kept: string[] = [];
  let room = mostFormerCharacters;
  for (const value of new Set([...dropped, ...textsInMemo(draft, memo)])) {
    if (value.length > room) continue;
    kept.push(value);
    room -= value.length;
  }
  draft.put("memo", memo, { value: JSON.stringify(kept) });
}

/** Notes the secrets that this draft takes out of the spec, or that a user removes or replaces. */
export function keepFormerSecrets(draft: Draft): void {
  const writes = draft.writes();
  const before = writes.find((write) => write.kind === "cluster")?.before;
  if (!draft.exists) return;
  if (writes.some(({ kind }) => kind === "secret")) {
    // An old revision may be pruned later, when no user's change is there to note it.
    const latest = userSecretsIn(draft).flatMap(({ contents, revision }) => Object.values(contents[revision] ?? {}));
    keepDropped(draft, memos.references, userSecretTexts(draft.before), latest.flatMap(textsOfValue));
  }
  if (!before) return;
  const { spec } = draft.cluster;
  keepDropped(draft, memos.secrets, secretsOfSpec(before.spec), secretsOfSpec(spec));
  keepDropped(draft, memos.references, referencedTexts(before.spec), referencedTexts(spec));
}

/** A change as the events have it. Every reader sees them, and they are stored in the clear. */
export function eventOf(change: Change): string {
  const isSecret = change.kind === "setting" && mayShowSecret(change.name);
  return describeChange(isSecret ? { ...change, detail: "" } : change);
}
