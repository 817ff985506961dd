/** Replaces the dead machines of the groups that ask for it. */

import { machinesOf } from "../../model/plan/lifecycle.ts";
import { holdingsOf, isControlPlane, nodesUpIn, quorumOf, type Surveys } from "../../model/plan/situation.ts";
import { assess, type Holding } from "../../model/safety.ts";
import type { Machine } from "../../model/state/entities.ts";
import { isExpectedBack } from "../../model/state/reboots.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import { removeMachine } from "../edits/removals.ts";
import { repeat, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";

/** A lost machine has this long to come back. */
const repairAfter = 60_000;
/** The engine must have given its node as down for this long, so that a kubelet's restart is not taken for a death. */
const downFor = 30_000;
/** With more of a group down than this, the cause is probably not the machines. */
const mostDown = 0.4;
const interval = 5000;

interface RepairNeeds {
  readonly agents: Pick<Agents, "presenceOf" | "noteSpared">;
  readonly surveyor: Pick<Surveyor, "survey">;
}

/** A machine that is to be replaced, and what is lost with it. */
interface DeadMachine {
  readonly name: string;
  readonly loses: readonly Holding[];
}

class AutoRepair {
  /** Since when the engine has given each lost machine's node as down. */
  private readonly downSince = new Map<string, number>();

  constructor(private readonly cluster: SupervisedCluster & RepairNeeds) {}

  /** Looks at the machines that are lost, and replaces at most one. */
  async look(): Promise<void> {
    const { state, surveyor } = this.cluster;
    const suspects = this.suspectsIn(state);
    for (const name of this.downSince.keys())
      if (!suspects.some((suspect) => suspect.name === name)) this.downSince.delete(name);
    if (suspects.length === 0) return;
    const controlPlanes = state.all("machine").filter((machine) => isControlPlane(state, machine));
    const surveys = await surveyor.survey(state, controlPlanes);
    if (!state.exists) return;
    await write(this.cluster, (draft) => {
      const holdings = holdingsOf(draft, surveys);
      // Every suspect is judged, since that also keeps the record of how long each has been down, and of why it is left.
      const [dead] = this.suspectsIn(draft).flatMap((machine) => this.judge(draft, machine, surveys, holdings) ?? []);
      if (!dead) return;
      const { name, loses } = dead;
      removeMachine(draft, { machine: name, force: true, replace: true });
      draft.record(name, "is dead, so autoRepair is replacing it", "warning");
      if (loses.length > 0) draft.record(name, `lost with it: ${loses.map((lost) => lost.name).join(", ")}`, "warning");
    });
  }

  /** A machine that never worked is no suspect, as it would only be replaced by another like it. */
  private suspectsIn(state: State): Machine[] {
    if (!state.exists || state.cluster.life !== "alive") return [];
    const { uuid, spec } = state.cluster;
    // A record that a machine has refused as too old cannot say which machines there should be.
    if (state.all("machine").some(({ name }) => this.cluster.agents.presenceOf(uuid, name).isAhead)) return [];
    return Object.entries(spec.nodeGroups)
      .flatMap(([group, { autoRepair }]) => (autoRepair ? machinesOf(state, group) : []))
      .filter(({ name, lostAt }) => lostAt !== undefined && !this.cluster.agents.presenceOf(uuid, name).connected)
      .filter((machine) => !isExpectedBack(machine))
      .filter(({ name }) => state.unitsOn(name).some((unit) => state.get("report", unit.name)));
  }

  private judge(
    draft: Draft,
    machine: Machine,
    surveys: Surveys,
    holdings: readonly Holding[],
  ): DeadMachine | undefined {
    const { uuid, spec } = draft.cluster;
    const { name, group, lostAt = draft.now } = machine;
    const node = machine.node?.name ?? "";
    const isUp = nodesUpIn(draft, surveys)?.has(node);
    if (isUp !== false) this.downSince.delete(name);
    else if (!this.downSince.has(name)) this.downSince.set(name, draft.now);
    // A controller that has just started knows nothing yet, so it counts from its own start.
    if (draft.now - Math.max(lostAt, this.cluster.agents.presenceOf(uuid, name).since) < repairAfter) return;

    const machines = machinesOf(draft, group);
    const others = machines.filter(
      (other) => other.name !== name && !this.cluster.agents.presenceOf(uuid, other.name).connected,
    );
    const { obstacle, loses } = assess({
      step: "repair",
      node,
      isUp,
      quorum: quorumOf(draft, surveys),
      holdings,
      mayLoseData: spec.nodeGroups[group]?.autoRepairLosesData,
      group: { limit: Math.floor(machines.length * mostDown), unavailable: others.length },
    });
    if (this.cluster.agents.noteSpared(uuid, name, obstacle) && obstacle)
      draft.record(name, `autoRepair leaves it, as ${obstacle}`, "warning");
    const isLongDown = draft.now - (this.downSince.get(name) ?? draft.now) >= downFor;
    return !obstacle && isLongDown ? { name, loses } : undefined;
  }
}

export const autoRepair: Worker<RepairNeeds> = {
  name: "auto-repair",
  run(cluster, signal) {
    const repair = new AutoRepair(cluster);
    return repeat(cluster, signal, interval, () => repair.look());
  },
};
