/** How one machine stands, and what a user can do about it. Each remedy is one that would not be refused. */

import { isVacated } from "../plan/lifecycle.ts";
import { isHalted } from "../plan/pause.ts";
import { isControlPlane, presumedQuorum, unconfirmedOn, withoutQuorum } from "../plan/situation.ts";
import { assess } from "../safety.ts";
import type { Machine } from "../state/entities.ts";
import { holderOf } from "../state/hosts.ts";
import { isExpectedBack } from "../state/reboots.ts";
import type { State } from "../state/state.ts";
import type { MachineSummary } from "./status.ts";

export type Power = "running" | "stopped" | "missing";

/** The controller knows this of a machine just now, and does not store it. */
export interface Presence {
  readonly connected: boolean;
  /** This is when its agent last connected or disconnected. */
  readonly since: number;
  /** Its units have all run against the view as it stands, so their reports are not stale. */
  readonly current: boolean;
  /** These units of users' charms have yet to run against it. They do not keep the machine from being current. */
  readonly busy?: readonly string[];
  /** It has been through a change that the record lacks, so its agent runs no unit. */
  readonly isAhead?: boolean;
  /** The provider is asked for this when the agent is not connected. */
  readonly power?: Power;
  /** This says why the provider could not reach it, when it was asked that. */
  readonly obstacle?: string;
  /** An operator's obstacle will not go by itself. */
  readonly stuck?: boolean;
  /** This says why `autoRepair` does not replace it, although its agent is lost. */
  readonly spared?: string;
}

type Condition = Pick<MachineSummary, "state" | "message" | "hint" | "isAhead">;
type PresenceOf = (machine: string) => Presence;

/** All that keeps the machine is a volume that the plan for its removal did not list. */
export const awaitsConfirmation = (state: State, machine: Machine): boolean =>
  isVacated(state, machine) && unconfirmedOn(state, machine).length > 0;

/** Returns a clause that says what to do about a machine that will not come back. */
function wayOut(state: State, machine: Machine, presenceOf: PresenceOf, keepsHost = false): string {
  const cluster = state.cluster.name;
  const isMember = isControlPlane(state, machine);
  const quorum = isMember ? presumedQuorum(state, ({ name }) => presenceOf(name).connected) : [];
  if (assess({ step: "discard", node: machine.node?.name ?? machine.name, quorum }).obstacle)
    return `there is no quorum without it: ${withoutQuorum(state, ({ name }) => name !== machine.name && presenceOf(name).connected)}`;
  const remove = `keelson remove-machine ${cluster} ${machine.name} --force`;
  if (machine.life !== "alive") return `run \`${remove}\``;
  if (!machine.host || keepsHost) return `run \`${remove} --replace\``;
  const edit = isMember ? "put another host in its place in" : "take it out of";
  return `${edit} the cluster file, run \`keelson up --no-wait\` with that, and then run \`${remove}\``;
}

function whileAway(state: State, machine: Machine, presenceOf: PresenceOf): Condition {
  const cluster = state.cluster.name;
  const { name, host, life } = machine;
  const { obstacle, power } = presenceOf(name);
  const ifGone = `If it is gone for good, ${wayOut(state, machine, presenceOf)}.`;
  if (obstacle) return { state: "unreachable", message: obstacle, hint: ifGone };
  if (power === "missing") {
    const message = host ? `Keelson is no longer installed on ${host}` : "the provider no longer has it";
    return { state: "missing", message, hint: `It cannot come back, so ${wayOut(state, machine, presenceOf, true)}.` };
  }
  if (power === "stopped") {
    const start = `\`keelson local start ${cluster} ${name}\``;
    const hint =
      life === "alive"
        ? `Run ${start}. ${ifGone}`
        : `To destroy it as it is, ${wayOut(state, machine, presenceOf)}. To have it drained and then destroyed, run ${start}.`;
    return { state: "stopped", message: "powered off", hint };
  }
  const orForce = life === "alive" ? "" : ` To remove it with no drain, ${wayOut(state, machine, presenceOf)}.`;
  const hint = `See \`keelson logs ${cluster} ${name}\`.${orForce}`;
  const hasReported = state.unitsOn(name).some((unit) => state.get("report", unit.name));
  return hasReported
    ? { state: "silent", message: "its agent is not connected", hint }
    : { state: "starting", message: "waiting for its agent to connect", hint };
}

function whileFailing(state: State, { name, host, life }: Machine, permanent: boolean): string {
  if (permanent) return "Mend the cause, then run `keelson up` again.";
  const giveUp = ` To leave it as it is, run \`keelson remove-machine ${state.cluster.name} ${name} --force\`.`;
  return `Keelson keeps trying.${host && life === "dead" ? giveUp : ""}`;
}

function whileAhead({ cluster: { name } }: State): Condition {
  return {
    state: "failed",
    message:
      "the controller's record is from before an upgrade, a replacement of the authorities or a restore in place, so the machine leaves its services as they are",
    hint: `Run \`keelson controller restore\` with a backup from after that change. With none, run \`keelson down ${name}\` and restore the cluster from a backup of its own, which loses what has been written since.`,
    isAhead: true,
  };
}

export function conditionOfMachine(state: State, machine: Machine, presenceOf: PresenceOf): Condition {
  const { name, host, life, fault } = machine;
  const { connected, spared, isAhead, power } = presenceOf(name);
  const { pause } = state.cluster;
  if (isHalted(state.cluster)) {
    const isOff = pause?.stage === "stopped" || power === "stopped";
    if (!isOff) return { state: "running", message: "stopping", hint: "" };
    return { state: "stopped", message: pause?.isFrozen && !machine.poweredOff ? "frozen" : "powered off", hint: "" };
  }
  if (fault) return { state: "failed", message: fault.message, hint: whileFailing(state, machine, fault.permanent) };
  if (life === "dead" || state.cluster.life !== "alive")
    return { state: "removing", message: host ? `leaving ${host}` : "being destroyed", hint: "" };
  if (isAhead) return whileAhead(state);
  if (awaitsConfirmation(state, machine)) {
    const names = unconfirmedOn(state, machine).map((holding) => holding.name);
    return {
      state: "failed",
      message: `its removal is waiting, as it holds data that the plan did not list: ${names.join(", ")}`,
      hint: `Copy off what you need, and then run \`keelson remove-machine ${state.cluster.name} ${name}\`.`,
    };
  }
  if (!machine.node) {
    const holder = holderOf(state, machine);
    const doing = host ? `installing the agent on ${host}` : "being created";
    return { state: "pending", message: holder ? `waiting for ${holder.name} to leave ${host}` : doing, hint: "" };
  }
  if (connected && life === "alive") return { state: "running", message: "", hint: "" };
  if (connected) return { state: "removing", message: "leaving the cluster", hint: "" };
  if (isExpectedBack(machine))
    return { state: "starting", message: "rebooting", hint: "If it does not come back, look at its console." };
  if (pause && !machine.poweredOff && power !== "missing")
    return {
      state: "starting",
      message: "waiting for its agent to connect",
      hint: `See \`keelson logs ${state.cluster.name} ${name}\`.`,
    };
  const away = whileAway(state, machine, presenceOf);
  if (life === "dying") return { ...away, message: `${away.message}, and its removal is waiting to drain it` };
  return spared ? { ...away, message: `${away.message}, and autoRepair leaves it, as ${spared}` } : away;
}
