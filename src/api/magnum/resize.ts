import { scale } from "../../controller/edits/edits.ts";
import { removeMachine } from "../../controller/edits/removals.ts";
import { machinesOf } from "../../model/plan/lifecycle.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Draft } from "../../model/state/state.ts";
import { invalid } from "./call.ts";
import { boundsOf } from "./views.ts";

/** Machines that are named, by name, server id or address, go first. Those beyond what the count needs are replaced. */
export function resize(draft: Draft, group: string, count: number, names: readonly string[]): Change[] {
  const { min, max } = boundsOf(draft, group);
  if (count < min || count > (max ?? count))
    throw invalid(`${group} must have from ${min} to ${max ?? "any number of"} nodes, not ${count}.`);
  const machines = machinesOf(draft, group);
  const named = names.map((key) => {
    const found = machines.find(({ name, node }) =>
      [name, node?.name, node?.id, node?.address, node?.publicAddress].includes(key),
    );
    if (!found) throw invalid(`${group} has no node ${key}, so none was removed.`);
    return found.name;
  });
  const removals = [...new Set(named)].flatMap((machine, index) =>
    removeMachine(draft, { machine, force: false, replace: index >= machines.length - count }),
  );
  return [...removals, ...scale(draft, group, count)];
}
