import type { Installation } from "../state/installations.ts";
import type { State } from "../state/state.ts";
import type { ApplicationSummary, InstallationSummary } from "./status.ts";

/** Returns what the leader of one of the cluster's own applications last said of what it has installed. */
export function installationsOf(state: State, application: string): readonly Installation[] {
  const leader = state.get("lease", application)?.holder;
  if (!leader || state.isUserApplication(application)) return [];
  return state.get("report", leader)?.installations ?? [];
}

/** Lists the add-ons, and then the charts and manifests. `away` names the machines whose last reports are no longer news. */
export function summarizeInstallations(
  state: State,
  applications: readonly ApplicationSummary[],
  away: ReadonlySet<string>,
): InstallationSummary[] {
  const all = applications.flatMap(({ name, units }): readonly InstallationSummary[] => {
    const reported = installationsOf(state, name);
    const watcher = units.find(({ leader }) => leader)?.machine;
    if (!watcher || !away.has(watcher)) return reported;
    return reported.map((each) => ({ ...each, health: "unknown", message: `${watcher}, which watches it, is away` }));
  });
  return all.sort((a, b) => Number(b.kind === "addon") - Number(a.kind === "addon"));
}
