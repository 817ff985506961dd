/** Tells the cluster's own applications and relations from the user's, so that a plan can speak of them in users' words. */
import { kindOf } from "../../engines/index.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Application } from "../../model/state/entities.ts";
import { installerName } from "../../model/state/installations.ts";
import type { Draft } from "../../model/state/state.ts";

export function withOwnPart(draft: Draft, change: Change): Change {
  const { spec, components } = draft.cluster;
  const find = (name = ""): Application | undefined =>
    draft.get("application", name) ?? draft.before.get("application", name);
  if (change.kind === "relation") {
    const isUsers = change.name.split(" ").some((end) => find(end.split(":")[0])?.guest);
    return isUsers ? change : { ...change, part: "wiring" };
  }
  const application = change.kind === "application" ? find(change.name) : undefined;
  if (!application || application.guest) return change;
  const reworded = (components && kindOf(spec).reword?.(change, components.running)) ?? change;
  if (reworded !== change) return { ...reworded, part: "add-on" };
  // The plan lists each chart and manifest by itself.
  if (application.name === installerName) return { ...change, part: "wiring" };
  const part = application.group === application.name ? "node group" : "component";
  return { ...change, part, ...(change.confirm && { confirm: `removes the ${part}` }) };
}
