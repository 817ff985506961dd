/** Takes a restore in place through its stages. All that it knows is in the store, so after a crash it carries on. */
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../basics/errors.ts";
import { restoreArtifact } from "../../charms/machine/restore.ts";
import type { Restore } from "../../model/state/entities.ts";
import { restoreUnderWay } from "../../model/state/restore.ts";
import type { Draft, State } from "../../model/state/state.ts";
import { isHealthy } from "../../model/status/status.ts";
import type { Agents } from "../agents/agents.ts";
import { keepSnapshot } from "../backup/home-snapshots.ts";
import { membersIn, type SnapshotNeeds } from "../backup/snapshots.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";
import { advance, finishRestore, hasRejoined, stopMembers } from "./advance.ts";
import { type BlobNeeds, discardUnused } from "./request.ts";
import { savedLabel } from "./sources.ts";

const interval = 60_000;
/** The members keep their data aside anyway, so a snapshot that is slower than this does not hold up the way out. */
const savingPatience = 5 * 60_000;

type RestoreNeeds = SnapshotNeeds & BlobNeeds & { readonly agents: Pick<Agents, "recheck"> };
type RestoringCluster = SupervisedCluster & RestoreNeeds;

const restoreIn = (state: State): Restore | undefined =>
  state.exists && state.cluster.life === "alive" ? restoreUnderWay(state.cluster) : undefined;

/** Returns the snapshot's name, or else why there is none. A member with no quorum may hang when it is asked for one. */
async function savePresentState(
  cluster: RestoringCluster,
  signal: AbortSignal,
): Promise<{ saved?: string; obstacle?: string }> {
  const { state, statuses, deps } = cluster;
  await statuses.awaitAgents(state);
  const status = await statuses.of(state);
  const running = status.machines.filter((machine) => machine.state === "running").map(({ name }) => name);
  if (!membersIn(state, status).some((unit) => isHealthy(unit) && running.includes(unit.machine)))
    return { obstacle: "no member is active" };
  const overdue = new AbortController();
  const cancel = deps.clock.after(savingPatience, () => overdue.abort());
  try {
    const terms = { label: savedLabel, signal: AbortSignal.any([signal, overdue.signal]) };
    return { saved: (await keepSnapshot(cluster, state, terms)).name };
  } catch (error) {
    return { obstacle: messageOf(error) };
  } finally {
    cancel();
  }
}

async function takeStep(cluster: RestoringCluster, signal: AbortSignal): Promise<void> {
  const { uuid, state, agents } = cluster;
  const restore = restoreIn(state);
  if (!restore) return;
  const blob = state.get("artifact", restoreArtifact)?.blob;
  // A user may have begun another restore meanwhile.
  const move = (change: (draft: Draft) => void): Promise<void> =>
    write(cluster, (draft) => {
      if (isDeepStrictEqual(restoreIn(draft), restore)) change(draft);
    });

  if (restore.stage === "saving") {
    const { saved, obstacle } = await savePresentState(cluster, signal);
    if (signal.aborted) return;
    await move((draft) => {
      const { name } = draft.cluster;
      if (saved) draft.record(name, `saved the present state as ${saved}`);
      else
        draft.record(
          name,
          `no snapshot of the present state was taken: ${obstacle}. The members keep their data aside`,
          "warning",
        );
      stopMembers(draft, { ...restore, saved: saved ?? restore.saved });
    });
  } else if (restore.stage !== "joining") await move((draft) => advance(draft, restore));
  else if (hasRejoined(state)) {
    // What a charm has checked lately, it checked in the former state.
    agents.recheck(uuid);
    await move((draft) => finishRestore(draft, restore));
  }
  await discardUnused(cluster, state, blob);
}

export const restoreInPlace: Worker<RestoreNeeds> = {
  name: "restore",
  run: (cluster, signal) => repeatOnChange(cluster, signal, interval, () => takeStep(cluster, signal)),
};
