/** Decides how far each reboot may go now. It does no I/O. */

import { limitOf, unavailableIn } from "../../model/plan/permits.ts";
import { isControlPlane, quorumOf, type Surveys } from "../../model/plan/situation.ts";
import { assess } from "../../model/safety.ts";
import type { Machine, Reboot } from "../../model/state/entities.ts";
import { hasRebootAhead } from "../../model/state/reboots.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { Presence } from "../../model/status/machine-condition.ts";

/** A server may spend many minutes in its firmware. After this long it is taken for dead, like any other silent one. */
const patience = 15 * 60_000;

export interface Outlook {
  presenceOf(machine: string): Presence;
  /** These are the control planes', and are needed only while one of those waits to be drained or rebooted. */
  readonly surveys: Surveys;
}

const isUnderWay = (machine: Machine): boolean => hasRebootAhead(machine) && machine.reboot?.stage !== "queued";

function move(draft: Draft, { name, reboot }: Machine, changes: Partial<Reboot>): void {
  if (reboot) draft.update("machine", name, { reboot: { ...reboot, ...changes } });
}

export function needsQuorum(state: State): boolean {
  const members = state.all("machine").filter((machine) => hasRebootAhead(machine) && isControlPlane(state, machine));
  const current = members.find(isUnderWay);
  return current ? current.reboot?.stage === "drained" : members.length > 0;
}

function ownObstacle(state: State, machine: Machine, { presenceOf, surveys }: Outlook): string | undefined {
  const { name, node, lostAt } = machine;
  if (!presenceOf(name).connected || lostAt !== undefined) return "its agent is not connected";
  if (!isControlPlane(state, machine)) return;
  if (!surveys.get(name)?.quorum) return "it cannot say how the quorum stands";
  return assess({ step: "drain", node: node?.name ?? name, quorum: quorumOf(state, surveys) }).obstacle;
}

/** It has given back its permit, and all its units have found their services well since the boot. */
function hasReturned(state: State, { name, group }: Machine, { presenceOf }: Outlook): boolean {
  return presenceOf(name).current && !unavailableIn(state, group).includes(name);
}

/** Returns what keeps the machine from its next stage, if that is for the controller to give. */
function continueReboot(draft: Draft, machine: Machine, outlook: Outlook): string | undefined {
  const { name, reboot, lostAt } = machine;
  if (reboot?.stage === "returning" && hasReturned(draft, machine, outlook)) move(draft, machine, { stage: "done" });
  if (reboot?.orderedAt !== undefined && !reboot.isOverdue && draft.now - reboot.orderedAt >= patience) {
    move(draft, machine, { isOverdue: true });
    draft.record(name, "has not come back from its reboot", "warning");
  } else if (reboot?.stage === "ordered" && lostAt !== undefined) {
    // Should it be only the agent that is away, the quorum may be another by the time that it reads the order.
    move(draft, machine, { stage: "drained" });
  } else if (reboot?.stage === "drained") {
    if (reboot.orderedAt !== undefined && lostAt !== undefined) return;
    const obstacle = ownObstacle(draft, machine, outlook);
    if (obstacle) return obstacle;
    move(draft, machine, { stage: "ordered", orderedAt: reboot.orderedAt ?? draft.now });
  }
}

/** Starts as many of a group's queued reboots as it has room for. Returns the first obstacle, if none is under way. */
function startReboots(draft: Draft, group: string, outlook: Outlook): string | undefined {
  const machines = draft.all("machine").filter((machine) => machine.group === group && hasRebootAhead(machine));
  const limit = limitOf(draft.cluster.spec.nodeGroups[group]);
  const underWay = new Set(machines.filter(isUnderWay).map(({ name }) => name));
  const unavailable = new Set([...unavailableIn(draft, group), ...underWay]);
  let wait: string | undefined;
  for (const machine of machines.filter(({ name }) => !underWay.has(name)).sort((a, b) => a.number - b.number)) {
    if (underWay.size >= limit) break;
    const { name } = machine;
    // A machine that does not work takes nothing from its group, and a reboot may be what it needs.
    const room = unavailable.has(name) ? undefined : { limit, unavailable: unavailable.size };
    const obstacle =
      assess({ step: "drain", node: name, group: room }).obstacle ?? ownObstacle(draft, machine, outlook);
    if (obstacle) {
      wait ??= `${name} waits for its reboot, as ${obstacle}`;
      continue;
    }
    move(draft, machine, { stage: "draining" });
    underWay.add(name);
    unavailable.add(name);
  }
  return underWay.size === 0 ? wait : undefined;
}

/** Takes every step that is safe now, and returns a sentence for each wait that may not end by itself. */
export function advanceReboots(draft: Draft, outlook: Outlook): string[] {
  const waits: string[] = [];
  for (const machine of draft.all("machine").filter(isUnderWay)) {
    const obstacle = continueReboot(draft, machine, outlook);
    if (obstacle) waits.push(`${machine.name} waits for its reboot, as ${obstacle}`);
  }
  const ahead = draft.all("machine").filter(hasRebootAhead);
  // Workers are drained by a control plane, so they go once all of those are back.
  const controlPlanes = ahead.filter((machine) => isControlPlane(draft, machine));
  for (const group of new Set((controlPlanes.length > 0 ? controlPlanes : ahead).map((machine) => machine.group))) {
    const wait = startReboots(draft, group, outlook);
    if (wait) waits.push(wait);
  }
  if (ahead.length === 0)
    for (const { name, reboot } of draft.all("machine"))
      if (reboot) draft.update("machine", name, { reboot: undefined });
  return waits;
}

/** Returns a line such as "rebooting control-1, and then 3 more". */
export function progressOf(state: State): string | undefined {
  const ahead = state.all("machine").filter(hasRebootAhead);
  const names = ahead.filter(isUnderWay).map(({ name }) => name);
  if (names.length === 0) return;
  const which = names.length > 3 ? `${names.length} machines` : names.join(", ");
  return `rebooting ${which}${ahead.length > names.length ? `, and then ${ahead.length - names.length} more` : ""}`;
}
