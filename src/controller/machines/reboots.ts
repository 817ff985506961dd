/** Rolls the reboots that users have asked for. All that it knows is in the store, so after a crash it carries on. */
import { isControlPlane, type Surveys } from "../../model/plan/situation.ts";
import type { State } from "../../model/state/state.ts";
import type { Agents } from "../agents/agents.ts";
import type { Surveyor } from "../agents/surveyor.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";
import { advanceReboots, needsQuorum, progressOf } from "./reboot-steps.ts";

const interval = 5000;

interface RebootNeeds {
  readonly agents: Pick<Agents, "presenceOf">;
  readonly surveyor: Pick<Surveyor, "survey">;
  readonly statuses: Pick<Statuses, "setActivity">;
}

const isRolling = (state: State): boolean =>
  state.exists && state.cluster.life === "alive" && state.all("machine").some(({ reboot }) => reboot);

/** Returns what `status` is to say of the roll. */
async function roll(cluster: SupervisedCluster & RebootNeeds): Promise<string> {
  const { uuid, state, agents, surveyor } = cluster;
  if (!isRolling(state)) return "";
  const controlPlanes = state.all("machine").filter((machine) => isControlPlane(state, machine));
  const surveys: Surveys = needsQuorum(state) ? await surveyor.survey(state, controlPlanes) : new Map();
  if (!isRolling(state)) return "";
  return write(cluster, (draft) => {
    if (!isRolling(draft)) return "";
    const waits = advanceReboots(draft, { surveys, presenceOf: (machine) => agents.presenceOf(uuid, machine) });
    const remedy = waits.length > 0 ? [`\`keelson reboot ${draft.cluster.name} --cancel\` calls off the rest`] : [];
    return [progressOf(draft) ?? [], waits, remedy].flat().join("; ");
  });
}

export const reboots: Worker<RebootNeeds> = {
  name: "reboots",
  run: (cluster, signal) =>
    repeatOnChange(cluster, signal, interval, async () => {
      cluster.statuses.setActivity(cluster.uuid, "reboots", await roll(cluster));
    }),
};
