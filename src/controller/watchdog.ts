/** What the controller does because time has passed: giving up on agents, repairing, and renewing credentials. */
import type { Machine } from "../model/entities.ts";
import { KeelsonError } from "../model/errors.ts";
import { machinesOf, settle } from "../model/lifecycle.ts";
import type { Draft, State } from "../model/state.ts";
import type { Presence } from "../model/summarize.ts";
import { removeMachine, rotate } from "./edits.ts";

/** An agent that is away this long is lost: its leases move, and its machine counts as unavailable. */
export const lostAfter = 20_000;
/** A lost machine has this long to come back before `autoRepair` replaces it. */
export const repairAfter = 60_000;
/** With more of a group down than this, the cause is probably not the machines. */
const mostDownForRepair = 0.4;

type PresenceOf = (machine: string) => Presence;

function trackLost(draft: Draft, presenceOf: PresenceOf): void {
  let changed = false;
  for (const { name, node, life, lostAt } of draft.all("machine")) {
    const { connected, since, power } = presenceOf(name);
    const isAway = !connected && (draft.now - since >= lostAfter || power === "missing");
    if (!node || life === "dead" || (lostAt === undefined ? !isAway : !connected)) continue;
    draft.update("machine", name, { lostAt: connected ? undefined : draft.now });
    draft.record(name, connected ? "its agent is back" : "its agent is lost", connected ? "info" : "warning");
    changed = true;
  }
  if (changed) settle(draft);
}

function machineToRepair(state: State, now: number, presenceOf: PresenceOf): Machine | undefined {
  // One that never worked would only be replaced by another like it, and a controller that has just started knows nothing yet.
  const isDead = ({ name, lostAt = now }: Machine): boolean =>
    now - Math.max(lostAt, presenceOf(name).since) >= repairAfter &&
    state.unitsOn(name).some((unit) => state.get("report", unit.name));
  for (const [group, { autoRepair }] of Object.entries(state.cluster.spec.nodeGroups)) {
    const machines = autoRepair ? machinesOf(state, group) : [];
    const down = machines.filter(({ name }) => !presenceOf(name).connected);
    const dead = down.find(isDead);
    if (dead && down.length <= machines.length * mostDownForRepair) return dead;
  }
}

export function patrol(draft: Draft, presenceOf: PresenceOf): void {
  if (!draft.exists || draft.cluster.life !== "alive") return;
  trackLost(draft, presenceOf);
  if (draft.now >= (draft.cluster.renewAt ?? Number.POSITIVE_INFINITY))
    rotate(draft, "as two thirds of their life have passed");
  const dead = machineToRepair(draft, draft.now, presenceOf);
  if (!dead) return;
  try {
    removeMachine(draft, { machine: dead.name, force: true, replace: true }, (name) => presenceOf(name).connected);
    draft.record(dead.name, "is dead, so autoRepair is replacing it", "warning");
  } catch (error) {
    // It would lose the quorum, and `status` says so already.
    if (!(error instanceof KeelsonError && error.code === "refused")) throw error;
  }
}
