/** Who may write a secret, who may be granted one, and how much each owner may keep. */

import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { secretsOwnedBy, usersOwner } from "../secrets/identity.ts";
import { stamped } from "../secrets/revisions.ts";
import { bytesOf, inMebibytes, mebibyte, refuseGrowth } from "../state/budgets.ts";
import type { OwnedSecret, Secret, Unit } from "../state/entities.ts";
import type { Draft, State } from "../state/state.ts";
import type { Commit } from "../views/view.ts";
import { endsOf, relationsOfUnit } from "../views/visibility.ts";

const maxSecrets = 1000;
const maxBytes = {
  secret: mebibyte,
  owner: 4 * mebibyte,
  /** A reader's view holds what every unit of an application grants it, so they also share one budget. */
  granted: 8 * mebibyte,
} as const;

const applicationOf = (name: string): string => name.split("/")[0] ?? "";
const totalOf = (secrets: readonly Secret[]): number => secrets.reduce((sum, secret) => sum + bytesOf(secret), 0);

const ownedBy = (state: State, owner: string): readonly Secret[] => [...secretsOwnedBy(state, owner).values()];

function grantedBy(state: State, application: string): readonly Secret[] {
  const keysOf = ({ owner, grants }: Secret): string[] =>
    Object.keys(grants).length > 0 ? [applicationOf(owner)] : [];
  return state.lookUp("secret", "grantor", keysOf, application);
}

/** A grant lasts as long as its relation and reaches no further. No built-in charm reads a secret, so none gets one. */
function withValidGrants(state: State, unit: Unit, secret: OwnedSecret): OwnedSecret {
  const remotes = new Map(
    relationsOfUnit(state, unit).map((relation) => [
      relation.id,
      endsOf(relation, unit.application).remote.application,
    ]),
  );
  const grants = Object.entries(secret.grants).filter(
    ([reader, relation]) =>
      remotes.get(relation) === applicationOf(reader) && state.isUserApplication(applicationOf(reader)),
  );
  return { ...secret, grants: Object.fromEntries(grants) };
}

/** Notes what the unit and its application hold now, and returns the check to make once they have written. */
function budgetOf(draft: Draft, { name, application }: Unit): () => void {
  const budgets = [
    ...[name, application].map((owner) => ({
      secrets: () => ownedBy(draft, owner),
      limit: maxBytes.owner,
      rule: `the secrets of ${owner} may hold at most`,
    })),
    {
      secrets: () => grantedBy(draft, application),
      limit: maxBytes.granted,
      rule: `the secrets that ${application} and its units grant may hold at most`,
    },
  ].map((budget) => ({ ...budget, before: totalOf(budget.secrets()) }));
  return () => {
    for (const owner of [name, application]) {
      if (ownedBy(draft, owner).length > maxSecrets)
        throw new KeelsonError("invalid", `${owner} may own at most ${maxSecrets} secrets`);
    }
    for (const { secrets, limit, rule, before } of budgets) {
      const message = `${rule} ${inMebibytes(limit)} in all, with their old revisions`;
      refuseGrowth({ before, after: totalOf(secrets()), limit }, message);
    }
  };
}

/** Adds what the controller keeps to what the owner has written. Writing the same again changes nothing. */
function merged(before: Secret | undefined, written: OwnedSecret, now: number): Secret {
  const { createdAt, updatedAt, revisedAt, readers } = before ?? {};
  const after: Secret = JSON.parse(JSON.stringify({ ...written, createdAt, updatedAt, revisedAt, readers }));
  return isDeepStrictEqual(before, after) ? after : stamped(before, after, now);
}

/** `mustLead` throws unless the unit may speak for its application. */
export function writeSecrets(
  draft: Draft,
  unit: Unit,
  writes: NonNullable<Commit["secrets"]>,
  mustLead: () => void,
): void {
  const checkBudget = budgetOf(draft, unit);
  for (const { id, secret } of writes) {
    const before = draft.get("secret", id);
    for (const { owner } of [before ?? [], secret ?? []].flat()) {
      if (owner === unit.application) mustLead();
      else if (owner !== unit.name) throw new KeelsonError("unauthorized", "permission denied");
    }
    const after = secret && merged(before, withValidGrants(draft, unit, secret), draft.now);
    refuseGrowth(
      { before: bytesOf(before), after: bytesOf(after), limit: maxBytes.secret },
      `a secret may hold at most ${inMebibytes(maxBytes.secret)}`,
    );
    if (after) draft.put("secret", id, after);
    else draft.delete("secret", id);
  }
  checkBudget();
}

/** Returns the units that own or may read a secret. Any user's application may have a user's secret in an option. */
export function partiesTo(state: State, { owner, grants }: Secret): Unit[] {
  if (owner === usersOwner) return state.entries("charm").flatMap(([application]) => state.unitsOf(application));
  return [owner, ...Object.keys(grants)].flatMap((name) => state.get("unit", name) ?? state.unitsOf(name));
}
