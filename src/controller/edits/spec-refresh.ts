import { describeError, KeelsonError } from "../../basics/errors.ts";
import type { Draft } from "../../model/state/state.ts";
import { type Worker, write } from "../supervision/worker.ts";
import { applySpec, clearFaults } from "./edits.ts";

function expandAgain(draft: Draft): void {
  const { name, spec } = draft.cluster;
  try {
    applySpec(draft, spec, "command");
  } catch (error) {
    throw new KeelsonError(
      "invalid",
      `this Keelson cannot apply the stored spec: ${describeError(error)}`,
      `The cluster runs on as it was. Correct its file, which \`keelson export ${name}\` prints, and run \`keelson up\`.`,
    );
  }
}

/** A newer release may expand the same spec differently, and may succeed where the last one failed for good. */
export const specRefresh: Worker = {
  name: "spec-refresh",
  runsFirst: true,
  runsWhileStopped: true,
  run: (cluster) =>
    write(cluster, (draft) => {
      if (!draft.exists) return;
      clearFaults(draft);
      if (draft.cluster.life === "alive") expandAgain(draft);
    }),
};
