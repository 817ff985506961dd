/** Replaces the dead machines of the groups that ask for it. */

import { machinesOf } from "../../model/plan/lifecycle.ts";
import { assess } from "../../model/plan/safety.ts";
import { holdingsOf, isControlPlane, isNodeUp, quorumOf, type Surveys } from "../../model/plan/situation.ts";
import type { Machine } from "../../model/state/entities.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { removeMachine } from "../edits/edits.ts";

/** A lost machine has this long to come back. */
export const repairAfter = 60_000;
/** The engine must have given its node as down for this long, so that a kubelet's restart is not taken for a death. */
const downFor = 30_000;
/** With more of a group down than this, the cause is probably not the machines. */
const mostDown = 0.4;

export class AutoRepair {
  /** Since when the engine has given each lost machine's node as down. */
  private readonly downSince = new Map<string, number>();

  constructor(
    private readonly deps: Pick<Dependencies, "store" | "clock">,
    private readonly agents: Pick<Agents, "presenceOf" | "noteSpared">,
    private readonly surveyor: Surveyor,
    private readonly state: State,
  ) {}

  /** Looks at the machines that are lost, and replaces at most one. */
  async look(): Promise<void> {
    const { state } = this;
    const suspects = this.suspectsIn(state);
    for (const name of this.downSince.keys())
      if (!suspects.some((suspect) => suspect.name === name)) this.downSince.delete(name);
    if (suspects.length === 0) return;
    const controlPlanes = state.all("machine").filter((machine) => isControlPlane(state, machine));
    const surveys = await this.surveyor.survey(state, controlPlanes);
    if (!state.exists) return;
    await this.deps.store.transact(state.cluster.uuid, controllerActor, (draft) => {
      const [dead] = this.suspectsIn(draft).filter((machine) => this.isDead(draft, machine, surveys));
      if (!dead) return;
      const { loses } = assess({ step: "repair", node: dead.node?.name ?? "", holdings: holdingsOf(draft, surveys) });
      removeMachine(draft, { machine: dead.name, force: true, replace: true });
      draft.record(dead.name, "is dead, so autoRepair is replacing it", "warning");
      if (loses.length > 0)
        draft.record(dead.name, `lost with it: ${loses.map(({ name }) => name).join(", ")}`, "warning");
    });
  }

  /** One that never worked would only be replaced by another like it. */
  private suspectsIn(state: State): Machine[] {
    if (!state.exists || state.cluster.life !== "alive") return [];
    const { uuid, spec } = state.cluster;
    return Object.entries(spec.nodeGroups)
      .flatMap(([group, { autoRepair }]) => (autoRepair ? machinesOf(state, group) : []))
      .filter(({ name, lostAt }) => lostAt !== undefined && !this.agents.presenceOf(uuid, name).connected)
      .filter(({ name }) => state.unitsOn(name).some((unit) => state.get("report", unit.name)));
  }

  private isDead(draft: Draft, machine: Machine, surveys: Surveys): boolean {
    const { uuid, spec } = draft.cluster;
    const { name, group, lostAt = draft.now } = machine;
    const node = machine.node?.name ?? "";
    const isUp = isNodeUp(draft, surveys, node);
    if (isUp !== false) this.downSince.delete(name);
    else if (!this.downSince.has(name)) this.downSince.set(name, draft.now);
    // A controller that has just started knows nothing yet, so it counts from its own start.
    if (draft.now - Math.max(lostAt, this.agents.presenceOf(uuid, name).since) < repairAfter) return false;

    const machines = machinesOf(draft, group);
    const others = machines.filter(
      (other) => other.name !== name && !this.agents.presenceOf(uuid, other.name).connected,
    );
    const { obstacle } = assess({
      step: "repair",
      node,
      isUp,
      quorum: quorumOf(draft, surveys),
      holdings: holdingsOf(draft, surveys),
      mayLoseData: spec.nodeGroups[group]?.autoRepairLosesData,
      group: { limit: Math.floor(machines.length * mostDown), unavailable: others.length },
    });
    if (this.agents.noteSpared(uuid, name, obstacle) && obstacle)
      draft.record(name, `autoRepair leaves it, as ${obstacle}`, "warning");
    return !obstacle && draft.now - (this.downSince.get(name) ?? draft.now) >= downFor;
  }
}
