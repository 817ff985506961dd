/** Asking for reboots, and calling them off. The controller's worker then takes each through its stages. */

import { KeelsonError } from "../../basics/errors.ts";
import { plural } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import { engineTraits } from "../../engines/traits.ts";
import type { Machine, Unit } from "../state/entities.ts";
import { hasRebootAhead } from "../state/reboots.ts";
import type { Draft, State } from "../state/state.ts";
import { machinesOf } from "./lifecycle.ts";
import { limitOf } from "./permits.ts";
import type { Change } from "./plan.ts";
import { isControlPlane } from "./situation.ts";

/** Returns a clause that says why a machine can take no order just now, if it cannot. */
function absenceOf({ node, poweredOff, lostAt }: Machine): string | undefined {
  if (!node) return "it has not been made yet";
  if (poweredOff) return "it is powered off";
  return lostAt === undefined ? undefined : "its agent is lost";
}

/** The control planes come first, as they do in the roll. With no target, it is every machine. */
function machinesNamed(state: State, target: string | undefined): Machine[] {
  const groups = Object.keys(state.cluster.spec.nodeGroups);
  const machines = groups
    .flatMap((group) => machinesOf(state, group))
    .sort((a, b) => Number(isControlPlane(state, b)) - Number(isControlPlane(state, a)));
  if (target === undefined) return machines;
  if (groups.includes(target)) return machines.filter(({ group }) => group === target);
  const named = machines.filter(({ name }) => name === target);
  if (named.length > 0) return named;
  if (state.get("machine", target)) throw new KeelsonError("refused", `${target} is being removed`);
  const known = [...groups, ...machines.map(({ name }) => name)];
  throw new KeelsonError("not-found", `no node group or machine is named ${quote(target)}`, suggestion(target, known));
}

/** A reboot that had to wait for a machine to come back would strike when nobody expects it any more. */
function refuseWithoutRoom(state: State, group: string): void {
  const { name, spec } = state.cluster;
  const away = machinesOf(state, group).filter((machine) => machine.node && !machine.reboot && absenceOf(machine));
  const limit = limitOf(spec.nodeGroups[group]);
  if (away.length < limit) return;
  throw new KeelsonError(
    "refused",
    `${group} is already without ${away.map((machine) => machine.name).join(", ")}, and can spare only ${plural(limit, "machine")}`,
    `\`keelson why ${name}\` says how to bring a machine back, or remove it.`,
  );
}

function rebootOf(state: State, machine: Machine): Change {
  const { engine, nodeGroups } = state.cluster.spec;
  const isOnlyNode = Object.keys(nodeGroups).flatMap((group) => machinesOf(state, group)).length === 1;
  const isOnlyControlPlane = isControlPlane(state, machine) && machinesOf(state, machine.group).length === 1;
  const drains = !isOnlyNode || engineTraits(engine).drainsOnlyNode;
  const outage = isOnlyNode ? "the API and every workload are" : "the API is";
  return {
    action: "change",
    kind: "reboot",
    name: machine.name,
    detail: drains ? "in its turn, with a drain" : "with no drain, as it is the only node",
    confirm: isOnlyControlPlane ? `${outage} away until it is back` : undefined,
    drains,
  };
}

/** A machine that is part of the roll under way is not added again, so a command that was cut off can be repeated. */
export function requestReboots(draft: Draft, target: string | undefined): Change[] {
  const { name: cluster, life } = draft.cluster;
  if (life !== "alive") throw new KeelsonError("refused", `${cluster} is being removed`);
  const wanted = machinesNamed(draft, target).filter(({ reboot }) => !reboot);
  for (const machine of wanted) {
    const absence = absenceOf(machine);
    if (absence && machine.name === target)
      throw new KeelsonError(
        "refused",
        `${target} cannot be rebooted, as ${absence}`,
        `See \`keelson why ${cluster}\`.`,
      );
    if (absence) draft.record(cluster, `${machine.name} is not rebooted, as ${absence}`, "warning");
  }
  const machines = wanted.filter((machine) => !absenceOf(machine));
  for (const group of new Set(machines.map((machine) => machine.group))) refuseWithoutRoom(draft, group);
  if (machines.length === 0) return [];
  const serial = draft.next("reboot");
  for (const { name } of machines) draft.update("machine", name, { reboot: { serial, stage: "queued" } });
  return machines.map((machine) => rebootOf(draft, machine));
}

/** A charm's request joins the same roll, so it waits for the quorum and for room in its group, and the node is drained. */
export function requestRebootFor(draft: Draft, unit: Unit): void {
  const machine = draft.require("machine", unit.machine);
  if (isControlPlane(draft, machine) && machinesOf(draft, machine.group).length === 1) {
    const [cluster, name] = [draft.cluster.name, machine.name];
    throw new KeelsonError(
      "refused",
      `juju-reboot: ${name} is the only control plane, so only a user may reboot it. Run \`keelson reboot ${cluster} ${name}\`.`,
    );
  }
  if (machine.life !== "alive") throw new KeelsonError("refused", `juju-reboot: ${machine.name} is being removed`);
  // A reboot that has yet to happen serves this request too.
  if (hasRebootAhead(machine) && machine.reboot?.stage !== "returning") return;
  draft.update("machine", machine.name, { reboot: { serial: draft.next("reboot"), stage: "queued" } });
  draft.record(unit.name, `asks for a reboot of ${machine.name}`);
}

/** A node that is being drained goes back into service. One that is down keeps its permit until it works again. */
export function cancelReboots(draft: Draft, target: string | undefined): Change[] {
  const machines = machinesNamed(draft, target).filter(hasRebootAhead);
  for (const { name } of machines) draft.update("machine", name, { reboot: undefined });
  return machines.map(({ name }) => ({ action: "remove", kind: "reboot", name, detail: "" }));
}
