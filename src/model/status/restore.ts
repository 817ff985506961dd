/** Where a restore in place stands. */
import type { Cluster, Restore } from "../state/entities.ts";
import type { RestoreSummary } from "./status.ts";

function standingOf({ source, stage, founder, refusal }: Restore): Pick<RestoreSummary, "message" | "hint"> {
  const during = (doing: string, hint: string): Pick<RestoreSummary, "message" | "hint"> => ({
    message: `restoring ${source}: ${doing}`,
    hint,
  });
  const orLost = "One whose agent is away is waited for until it counts as lost.";
  switch (stage) {
    case "checking":
      return during("the members are checking it", `Nothing has stopped yet. ${orLost}`);
    case "saving":
      return during("saving the present state first", "Nothing has stopped yet.");
    case "stopping":
      return during("the members are stopping, and moving their data aside", orLost);
    case "loading":
      return during(`${founder} is loading it`, "If that machine is lost, another takes its place.");
    case "joining":
      return during(`the cluster is starting again from ${founder}`, "If that machine is lost, run the restore again.");
    case "done":
      return { message: `restored ${source}`, hint: "" };
    case "refused":
      return { message: `${source} cannot be restored: ${refusal}`, hint: "Nothing was stopped or changed." };
  }
}

export function summarizeRestore({ restore }: Cluster): RestoreSummary | undefined {
  if (!restore) return;
  const { source, stage, since, saved } = restore;
  return { source, stage, ...standingOf(restore), since: new Date(since).toISOString(), saved };
}
