import { architecturesOf, buildOf } from "../../model/state/builds.ts";
import type { Blob } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import type { Dependencies } from "../dependencies.ts";

const timeLimit = 1_800_000;

/** Fetches a program that a machine asks for, and that the cache has lost or holds damaged. Any other blob is passed over. */
export async function fetchAgain(artifacts: Dependencies["artifacts"], state: State, { sha256 }: Blob): Promise<void> {
  const progress = { signal: AbortSignal.timeout(timeLimit), report: () => undefined };
  for (const architecture of architecturesOf(state)) {
    const ids = state
      .entries("artifact")
      .filter(([, artifact]) => !artifact.application && buildOf(artifact, architecture)?.sha256 === sha256)
      .map(([id]) => id);
    if (ids.length > 0) await artifacts.fetch(ids, architecture, progress);
  }
}
