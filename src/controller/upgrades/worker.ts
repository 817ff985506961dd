/** Takes the steps that `up` has shown, one at a time. All that it knows is in the store, so after a crash it carries on. */
import { isDeepStrictEqual } from "node:util";
import { isUpgrading } from "../../model/state/components.ts";
import type { ComponentRecord } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Statuses } from "../status/statuses.ts";
import { repeatOnChange, type SupervisedCluster, type Worker, write } from "../supervision/worker.ts";
import { makeMove, nextMove } from "./advance.ts";
import { type DownloadNeeds, Downloads } from "./downloads.ts";
import { supplyJoiningMachines } from "./joining.ts";

const interval = 10_000;

type UpgradeNeeds = DownloadNeeds & { readonly statuses: Pick<Statuses, "isReadyAsItIs"> };

function upgradeIn(state: State): ComponentRecord | undefined {
  const isUnderWay = state.exists && state.cluster.life === "alive" && isUpgrading(state.cluster);
  return isUnderWay ? state.cluster.components : undefined;
}

async function advance(
  cluster: SupervisedCluster & UpgradeNeeds,
  downloads: Downloads,
  signal: AbortSignal,
): Promise<void> {
  const { state, statuses } = cluster;
  await supplyJoiningMachines(cluster);
  const record = upgradeIn(state);
  if (!record) return;
  const isFetched = await downloads.ensure(record, signal);
  if (signal.aborted || !isDeepStrictEqual(upgradeIn(state), record)) return;
  // Readiness is judged on what is committed. A draft may hold changes of which no agent has been told yet.
  const move = nextMove(state, { isReady: statuses.isReadyAsItIs(state), isFetched });
  if (!move) return;
  await write(cluster, (draft) => {
    if (isDeepStrictEqual(upgradeIn(draft), record)) makeMove(draft, record, move);
  });
}

export const upgrades: Worker<UpgradeNeeds> = {
  name: "upgrades",
  run(cluster, signal) {
    const downloads = new Downloads(cluster);
    return repeatOnChange(cluster, signal, interval, () => advance(cluster, downloads, signal));
  },
};
