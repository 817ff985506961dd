/** How a user's application stands, where that is more than the sum of what its units say. */

import { byName } from "../../basics/names.ts";
import type { ClaimRecord, UnitStatus } from "./entities.ts";

/** An operator cannot speak for a lost claim, since it may be the one that it needs to run. */
export function statusOfClaims(cluster: string, unit: string, claims: ClaimRecord | undefined): UnitStatus | undefined {
  if (!claims || claims.lost.length === 0) return;
  const unconfirmed = claims.lost.filter((name) => !claims.agreed.includes(name)).sort(byName);
  if (unconfirmed.length === 0) return { kind: "maintenance", message: "replacing its lost claims with empty ones" };
  return {
    kind: "blocked",
    since: claims.lostAt,
    message: `the data of ${unconfirmed.length > 1 ? "the claims" : "the claim"} ${unconfirmed.join(", ")} is gone`,
    hint: `To go on with an empty one, run \`keelson resolve ${cluster} ${unit}\`.`,
  };
}

/** Tells whether the claim that the operator's own pod mounts is lost, so that it cannot run. */
export const hasLostItsStorage = (operator: string, claims: ClaimRecord | undefined): boolean =>
  claims?.lost.some((name) => name.endsWith(`-${operator}-0`)) ?? false;

/** Juju derives an application's status from those of its units in this order. */
const worstFirst = ["error", "blocked", "waiting", "maintenance", "active", "terminated", "unknown"];

interface Standing<Kind> {
  readonly status: Kind;
  readonly message: string;
  readonly since: string;
}

export function worstOf<Kind extends string>(standings: readonly Standing<Kind>[]): Standing<Kind> | undefined {
  const rank = ({ status }: Standing<Kind>): number => worstFirst.indexOf(status);
  const [worst] = standings.toSorted((a, b) => rank(a) - rank(b));
  return worst && { status: worst.status, message: worst.message, since: worst.since };
}
