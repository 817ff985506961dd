/** Building a view, and running a charm on it, cost in proportion to the remote units in it. */
import type { UnitView } from "./view.ts";

/** A unit that knows no more remote units than this is never made to rest. */
const fewMembers = 200;
/** With more units than this yet to join, the changes will go on for a while. */
const fewExpected = 40;

/**
 * Returns for how many milliseconds a large unit's changes are left to gather. The control plane knows every node, and
 * would otherwise be at work without a break for as long as any of them is.
 */
export function restOf({ relations }: UnitView): number {
  const count = (part: "members" | "goal"): number =>
    Object.values(relations).reduce((sum, relation) => sum + Object.keys(relation[part]).length, 0);
  const members = count("members");
  if (members <= fewMembers) return 0;
  return count("goal") - members > fewExpected ? members / 2 : members / 10;
}
