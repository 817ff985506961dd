import { KeelsonError } from "../../basics/errors.ts";
import { isLoss } from "../../model/plan/confirmations.ts";
import { type Change, confirmationsOf, type Plan } from "../../model/plan/plan.ts";
import { sha256 } from "../../system/digest.ts";
import type { Request } from "./request.ts";

/** Throws unless this is the plan that the user was shown, and all that it destroys was confirmed. */
export function confirmedPlan(name: string, changes: readonly Change[], { confirmed, dryRun, expect }: Request): Plan {
  // Pods come and go by themselves, so they are no part of the stamp. Each that is lost must still be confirmed.
  const stamp = sha256(JSON.stringify(changes.filter((change) => !isLoss(change)))).slice(0, 16);
  // A plan that has become empty was carried out by someone else, to the same end.
  if (expect && expect !== stamp && changes.length > 0)
    throw new KeelsonError(
      "refused",
      `${name} has changed since this plan was made, so nothing was done`,
      "Look at the plan again.",
    );
  const given = new Set(confirmed === true ? [] : confirmed);
  const unconfirmed = dryRun || confirmed === true ? [] : confirmationsOf(changes).filter((each) => !given.has(each));
  if (unconfirmed.length > 0) {
    throw new KeelsonError(
      "needs-confirmation",
      `this was not confirmed: ${unconfirmed.join("; ")}`,
      "Look at the plan again.",
    );
  }
  return { cluster: name, changes, stamp };
}
