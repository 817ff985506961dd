import { isBuilt, requireEngine } from "../../engines/index.ts";
import type { Dependencies } from "../dependencies.ts";
import { repeatOnChange, type Worker, write } from "../supervision/worker.ts";

const interval = 30_000;

/** Makes the keys that need an X.509 library, which the agent of every machine would otherwise have to load. */
export const keySupply: Worker<{ readonly deps: Pick<Dependencies, "pki"> }> = {
  name: "key-supply",
  run: (cluster, signal) =>
    repeatOnChange(cluster, signal, interval, async () => {
      const { deps, state } = cluster;
      if (!state.exists || state.cluster.life !== "alive" || !isBuilt(state.cluster.spec)) return;
      const add = await requireEngine(state.cluster.spec).keys.supply?.(state, deps.pki, deps.clock.now());
      if (add) await write(cluster, (draft) => draft.exists && add(draft));
    }),
};
