/** Plans a file's charts and manifests. It lists what changes, and adds the orders that the installer follows. */

import type { Change } from "../../../model/plan/plan.ts";
import { isOnDisk } from "../../../model/safety.ts";
import { installerName, manifestsName } from "../../../model/state/installations.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { installationsOf } from "../../../model/status/installations.ts";
import { pinnedHelm } from "../../../releases/releases.ts";
import type { Contents } from "../../../spec/contents.ts";
import type { Spec } from "../../../spec/spec.ts";
import { planCharts } from "./charts.ts";
import { planManifests } from "./manifests.ts";

function withContents({ contents: _, ...spec }: Spec, contents: Contents | undefined): Spec {
  return contents ? { ...spec, contents } : spec;
}

/** A command's edit leaves the charts and manifests as they are. */
export const withStoredContents = (state: State, spec: Spec): Spec => withContents(spec, state.cluster.spec.contents);

/** A namespace takes its claims with it, so those are listed too. */
function erasuresOf(state: State, names: readonly string[]): Change[] {
  const claims = state.all("report").flatMap(({ holdings = [] }) => holdings.filter(isOnDisk).map(({ name }) => name));
  const within = claims
    .filter((claim) => names.includes(`Namespace ${claim.split("/")[0]}`))
    .map((claim) => `PersistentVolumeClaim ${claim}`);
  const reasons: Readonly<Record<string, string>> = {
    Namespace: "erases all that is in the namespace",
    CustomResourceDefinition: "erases every object of its kind",
  };
  return [...new Set([...names, ...within.sort()])].map((name) => ({
    action: "remove",
    kind: "object",
    name,
    detail: "",
    confirm: reasons[name.split(" ")[0] ?? ""] ?? "erases its data",
  }));
}

export function planContents(draft: Draft, wanted: Spec): { spec: Spec; changes: Change[] } {
  // A new cluster has its spec already, and has been given nothing of it.
  const before = draft.get("application", installerName) ? draft.cluster.spec : undefined;
  if (!before && !wanted.contents && !wanted.charts && !wanted.manifests) return { spec: wanted, changes: [] };
  const reported = installationsOf(draft, installerName);
  const { [manifestsName]: ofManifests = [], ...ofCharts } = before?.contents?.orders?.erase ?? {};
  const charts = planCharts(before, wanted, { reported, erase: ofCharts, now: draft.now });
  const manifests = planManifests(before, wanted, { reported, erase: ofManifests });

  const helmBefore = before?.contents?.orders?.helm;
  const helm = wanted.charts || helmBefore ? pinnedHelm : undefined;
  const upgrade: Change[] =
    helmBefore && helmBefore !== helm
      ? [{ action: "change", kind: "upgrade", name: "Helm", detail: `${helmBefore} → ${helm}` }]
      : [];
  const erase = { ...charts.erase, ...(manifests.erase.length > 0 && { [manifestsName]: manifests.erase }) };
  return {
    spec: withContents(wanted, {
      charts: charts.packed,
      ...(manifests.packed && { manifests: manifests.packed }),
      orders: { ...(helm && { helm }), charts: charts.orders, erase },
    }),
    changes: [
      ...upgrade,
      ...charts.changes,
      ...manifests.changes,
      ...erasuresOf(draft, [...charts.erasing, ...manifests.erasing]),
    ],
  };
}
