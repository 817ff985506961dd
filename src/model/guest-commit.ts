/** The parts of a commit besides relation data and status: leader settings, secrets and the results of actions. */
import type { Secret, Unit } from "./entities.ts";
import { KeelsonError } from "./errors.ts";
import type { Draft } from "./state.ts";
import { type Commit, mergeData } from "./view.ts";
import { endsOf, relationsOfUnit } from "./visibility.ts";

const maxBytes = 1024 * 1024;
const maxSecrets = 1000;

export function requireLeader(draft: Draft, unit: Unit, term: number | undefined): void {
  const lease = draft.get("lease", unit.application);
  if (lease?.holder !== unit.name || lease.term !== term)
    throw new KeelsonError("unauthorized", `${unit.name} does not lead ${unit.application} in term ${term ?? "none"}`);
}

function bounded<T>(value: T, what: string): T {
  if (JSON.stringify(value).length > maxBytes) throw new KeelsonError("invalid", `${what} may hold at most 1 MiB`);
  return value;
}

function writeSecret(draft: Draft, unit: Unit, id: string, secret: Secret | undefined, term?: number): void {
  const before = draft.get("secret", id);
  for (const { owner } of [before ?? [], secret ?? []].flat()) {
    if (owner === unit.application) requireLeader(draft, unit, term);
    else if (owner !== unit.name) throw new KeelsonError("unauthorized", "permission denied");
  }
  if (!secret) return void draft.delete("secret", id);
  if (!before && draft.all("secret").filter(({ owner }) => owner === secret.owner).length >= maxSecrets)
    throw new KeelsonError("invalid", `${secret.owner} may own at most ${maxSecrets} secrets`);
  const remotes = new Map(relationsOfUnit(draft, unit).map((each) => [each.id, endsOf(each, unit.application).remote]));
  // A grant lasts as long as its relation, and reaches no further.
  const grants = Object.entries(secret.grants).filter(
    ([reader, relation]) => remotes.get(relation)?.application === reader.split("/")[0],
  );
  draft.put("secret", id, bounded({ ...secret, grants: Object.fromEntries(grants) }, "a secret"));
}

export function applyGuestWrites(draft: Draft, unit: Unit, { settings, secrets = [], action, term }: Commit): void {
  if (settings) {
    requireLeader(draft, unit, term);
    const data = mergeData(draft.get("settings", unit.application)?.data ?? {}, settings);
    draft.put("settings", unit.application, bounded({ data }, "leader settings"));
  }
  for (const { id, secret } of secrets) writeSecret(draft, unit, id, secret, term);
  // Whoever asked for it may have stopped waiting.
  if (action && draft.get("action", action.id)?.unit === unit.name) draft.update("action", action.id, action);
}

/** For a unit or an application that has gone. */
export function eraseBelongings(draft: Draft, owner: string): void {
  for (const [id, secret] of draft.entries("secret")) if (secret.owner === owner) draft.delete("secret", id);
  for (const { id, unit } of draft.all("action")) if (unit === owner) draft.delete("action", id);
  draft.delete("settings", owner);
  draft.delete("charm", owner);
  draft.delete("password", owner);
}
