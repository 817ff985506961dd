/** The edits that remove a machine or a whole cluster. */
import { KeelsonError } from "../../basics/errors.ts";
import { type Change, removalOf } from "../../model/plan/plan.ts";
import { unconfirmedOn } from "../../model/plan/situation.ts";
import type { Draft } from "../../model/state/state.ts";
import { providerTraits } from "../../providers/traits.ts";
import { applyEdit, clearFaults, editGroup } from "./edits.ts";

interface Removal {
  readonly machine: string;
  readonly force: boolean;
  readonly replace: boolean;
}

/**
 * Lowers the group's count unless it replaces. `force` also finishes a gentle removal that has stuck. Whether the quorum
 * can bear it is for the plan's review to say.
 */
export function removeMachine(draft: Draft, { machine: name, force, replace }: Removal): Change[] {
  const machine = draft.require("machine", name);
  if (machine.life === "dead" && (!force || !machine.host)) return [];
  const unfinished = draft
    .unitsOn(name)
    .filter(({ life }) => life === "dying")
    .flatMap((unit) => {
      const message = draft.get("report", unit.name)?.status.message;
      return message ? [`; ${unit.name} was left at: ${message}`] : [];
    });
  const detail = force ? `with no drain, so what runs on it is lost${unfinished.join("")}` : undefined;
  const changed = draft.update("machine", name, force ? { life: "dead", forced: true } : { life: "dying" });
  const removal = changed || unconfirmedOn(draft, machine).length > 0 ? [removalOf(machine, detail)] : [];
  const group = draft.cluster.spec.nodeGroups[machine.group];
  // A machine that was already leaving has already had its count lowered, or its replacement made.
  const count = (group?.count ?? 0) - Number(machine.life === "alive" && !replace);
  if (group?.role === "control-plane" && count % 2 === 0) {
    throw new KeelsonError(
      "refused",
      `that would leave ${count} control-plane machines, and the count must be odd`,
      group.hosts
        ? "Put another host in its place in the cluster file, and run `keelson up`."
        : "Add --replace, or use `keelson scale`.",
    );
  }
  if (!group) return [...removal, ...applyEdit(draft, draft.cluster.spec)];
  const hosts = group.hosts?.filter((host) => count === group.count || host !== machine.host);
  return [...removal, ...editGroup(draft, machine.group, { ...group, count, ...(hosts && { hosts }) })];
}

/**
 * Counts, by group, the machines that a draft adds in the place of others which run on until they are drained. One that
 * replaces a machine which is destroyed at once is not among them, since it waits for that machine's room.
 */
export function replacementsIn(draft: Draft): Record<string, number> {
  const { before } = draft;
  const counts = Object.entries(draft.cluster.spec.nodeGroups).map(([group, { count }]) => {
    const machines = draft.all("machine").filter((machine) => machine.group === group);
    const added = machines.filter(({ name }) => !before.get("machine", name));
    const destroyed = machines.filter(
      ({ name, life }) => life === "dead" && before.get("machine", name)?.life !== life,
    );
    const growth = Math.max(0, count - (before.cluster.spec.nodeGroups[group]?.count ?? 0));
    return [group, Math.max(0, added.length - growth - destroyed.length)];
  });
  return Object.fromEntries(counts);
}

/** With `force`, a user's host that cannot be reached is left as it is. */
export function destroy(draft: Draft, force: boolean): Change[] {
  const { name, spec } = draft.cluster;
  const machines = draft.all("machine");
  const forced = machines.filter((each) => force && each.host && draft.update("machine", each.name, { forced: true }));
  clearFaults(draft);
  const traits = providerTraits(spec.provider.type);
  // Where there is no machine to carry the force, the cluster itself does.
  const fields = { life: "dying", ...(force && !traits.hasMachines && { forced: true }) } as const;
  if (!draft.update("cluster", "", fields) && forced.length === 0) return [];
  const detail = machines.map((machine) => machine.host ?? machine.name).join(", ");
  return [{ action: "remove", kind: "cluster", name, detail, confirm: traits.removalWarning(force) }];
}
