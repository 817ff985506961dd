/** Disruption needs a permit. Upgrades, rotation, config changes and removal all roll through this. */

import { byName } from "../../basics/names.ts";
import type { NodeGroup } from "../../spec/spec.ts";
import { assess } from "../safety.ts";
import type { Unit } from "../state/entities.ts";
import { holderOf } from "../state/hosts.ts";
import type { Draft, State } from "../state/state.ts";

/** Returns how many of a group's machines may be unavailable at once. */
export function limitOf(group: NodeGroup | undefined): number {
  // etcd changes one member at a time, whatever the file allows.
  if (!group || group.role === "control-plane") return 1;
  const { maxUnavailable: limit, count } = group;
  return typeof limit === "number" ? limit : Math.max(1, Math.floor((count * Number.parseInt(limit, 10)) / 100));
}

const isHealthy = (state: State, unit: Unit): boolean => state.get("report", unit.name)?.healthy === true;

/**
 * These machines count against a group's limit. One that waits for another to leave its host does not, since that
 * other needs a turn in order to leave.
 */
export function unavailableIn(state: State, group: string): string[] {
  return state
    .all("machine")
    .filter((other) => other.group === group && !holderOf(state, other))
    .filter(
      (other) =>
        other.life === "dead" ||
        other.lostAt !== undefined ||
        state.get("permit", other.name) !== undefined ||
        state
          .unitsOn(other.name)
          .some(
            (unit) => unit.life !== "dead" && !isHealthy(state, unit) && !state.isUserApplication(unit.application),
          ),
    )
    .map((other) => other.name);
}

export function grantPermits(draft: Draft): void {
  const queue = [...draft.groupOf("report", "wantsPermit", (report) => (report.wantsPermit ? [""] : []), "")];
  const counted = new Map<string, string[]>();
  for (const [name, report] of queue.sort(([a], [b]) => byName(a, b))) {
    const unit = draft.get("unit", name);
    const machine = unit && draft.get("machine", unit.machine);
    if (!unit || !machine || unit.life === "dead" || machine.lostAt !== undefined) continue;
    const holders = draft.get("permit", machine.name)?.holders ?? {};
    if (holders[name]) continue;
    const unavailable = counted.get(machine.group) ?? unavailableIn(draft, machine.group);
    counted.set(machine.group, unavailable);
    const others = unavailable.length - Number(unavailable.includes(machine.name));
    const group = { limit: limitOf(draft.cluster.spec.nodeGroups[machine.group]), unavailable: others };
    // The charm that holds a member of the quorum asks again, with the members' health, once it has the permit.
    const { obstacle } = assess({ step: "restart", node: machine.node?.name ?? machine.name, group });
    const hasTurn = Object.values(holders).includes("turn") || !obstacle;
    if (hasTurn || !report.healthy) {
      if (others === unavailable.length) unavailable.push(machine.name);
      draft.put("permit", machine.name, { holders: { ...holders, [name]: hasTurn ? "turn" : "repair" } });
    }
  }
}

/** This is all that a unit's commit can change of what `grantPermits` goes by. */
export interface Standing {
  readonly healthy: boolean;
  readonly wantsPermit: boolean;
  readonly permit: unknown;
}

export function standingOf(state: State, { name, machine }: Unit): Standing {
  const { healthy = false, wantsPermit = false } = state.get("report", name) ?? {};
  return { healthy, wantsPermit, permit: state.get("permit", machine) };
}

function hasAllPermitsOut(state: State, group: string): boolean {
  const held = state.entries("permit").filter(([machine]) => state.get("machine", machine)?.group === group);
  return held.length >= limitOf(state.cluster.spec.nodeGroups[group]);
}

/** Granting looks at every machine, and in a roll every unit commits many times. Most of those can give nobody a turn. */
export function mayGiveTurn(state: State, unit: Unit, before: Standing): boolean {
  const { healthy, wantsPermit, permit } = standingOf(state, unit);
  if (healthy !== before.healthy || permit !== before.permit) return true;
  if (!wantsPermit || before.wantsPermit) return false;
  return !healthy || !!permit || !hasAllPermitsOut(state, state.get("machine", unit.machine)?.group ?? "");
}

export function returnPermit(draft: Draft, unit: Unit): void {
  const { [unit.name]: _, ...holders } = draft.get("permit", unit.machine)?.holders ?? {};
  if (Object.keys(holders).length === 0) draft.delete("permit", unit.machine);
  else draft.put("permit", unit.machine, { holders });
}
