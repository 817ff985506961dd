import type { Installation } from "../state/installations.ts";
import type { State } from "../state/state.ts";

/** Returns what the leader of one of the cluster's own applications last said of what it has installed. */
export function installationsOf(state: State, application: string): readonly Installation[] {
  const leader = state.get("lease", application)?.holder;
  if (!leader || state.isUserApplication(application)) return [];
  return state.get("report", leader)?.installations ?? [];
}
