/** What is kept of a change to a cluster. */

import { mayShowSecret, secretsOfSpec } from "../../spec/policy/secrets.ts";
import { type Change, describeChange } from "../plan/plan.ts";
import type { Draft, State } from "../state/state.ts";

/** A memo is stored encrypted, and is in no view. */
const formerSecretsMemo = "former-secrets";
const mostFormerCharacters = 256 * 1024;

/** Those that the spec has lately ceased to hold, newest first. A report masks them too, as a journal may have them. */
export function formerSecrets(state: State): string[] {
  return JSON.parse(state.get("memo", formerSecretsMemo)?.value ?? "[]");
}

/** Notes the secrets that this draft takes out of the spec. */
export function keepFormerSecrets(draft: Draft): void {
  const before = draft.writes().find((write) => write.kind === "cluster")?.before;
  if (!before || !draft.exists) return;
  const current = new Set(secretsOfSpec(draft.cluster.spec));
  const dropped = secretsOfSpec(before.spec).filter((value) => !current.has(value));
  if (dropped.length === 0) return;
  const kept: string[] = [];
  let room = mostFormerCharacters;
  for (const value of new Set([...dropped, ...formerSecrets(draft)])) {
    if (value.length > room) continue;
    kept.push(value);
    room -= value.length;
  }
  draft.put("memo", formerSecretsMemo, { value: JSON.stringify(kept) });
}

/** A change as the events have it. Every reader sees them, and they are stored in the clear. */
export function eventOf(change: Change): string {
  const isSecret = change.kind === "setting" && mayShowSecret(change.name);
  return describeChange(isSecret ? { ...change, detail: "" } : change);
}
