import type { State } from "../../model/state/state.ts";
import { repeat, type Worker, write } from "../supervision/worker.ts";
import { rotate } from "./rotation.ts";

/** The worker looks at the date often, since one long timer would stand still while a laptop sleeps. */
const interval = 2000;

function isDue(state: State, now: number): boolean {
  if (!state.exists) return false;
  const { life, renewAt } = state.cluster;
  return life === "alive" && renewAt !== undefined && now >= renewAt;
}

/** Rotates a cluster's credentials when the time has come that `signForUnit` recorded for the oldest certificate. */
export const certificateRenewal: Worker = {
  name: "certificate-renewal",
  run: (cluster, signal) =>
    repeat(cluster, signal, interval, async () => {
      if (!isDue(cluster.state, cluster.deps.clock.now())) return;
      await write(cluster, (draft) => {
        if (isDue(draft, draft.now)) rotate(draft, "as two thirds of their life have passed");
      });
    }),
};
