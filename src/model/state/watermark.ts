/**
 * A cluster's watermark counts the changes that its machines cannot go back on. Each agent keeps the highest that it has
 * seen, and so can tell when an older copy of the store has been put back.
 */
import type { Draft } from "./state.ts";

/**
 * Only a change that follows from the machines' own reports may call this. Otherwise a user's command could bring an
 * older record level with machines that have refused it.
 */
export function raiseWatermark(draft: Draft): void {
  const count = (draft.cluster.watermark?.count ?? 0) + 1;
  draft.update("cluster", "", { watermark: { count, raisedAt: draft.now } });
}
