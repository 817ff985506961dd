/** Chooses the runtime for a machine that joins a cluster whose nodes still run their hosts' own packages. */
import { kindOf } from "../../engines/index.ts";
import type { Dependencies } from "../dependencies.ts";
import { applySpec } from "../edits/edits.ts";
import { type SupervisedCluster, write } from "../supervision/worker.ts";

export async function supplyJoiningMachines(
  cluster: SupervisedCluster & { readonly deps: Pick<Dependencies, "artifacts"> },
): Promise<void> {
  const { state, deps } = cluster;
  if (!state.exists || state.cluster.life !== "alive") return;
  const { versioning } = kindOf(state.cluster.spec);
  if (!versioning?.lacksRuntime(state)) return;
  const choice = await deps.artifacts.source();
  await write(cluster, (draft) => {
    const record = draft.exists && draft.cluster.life === "alive" && draft.cluster.components;
    if (!record || !versioning.lacksRuntime(draft)) return;
    draft.update("cluster", "", { components: { ...record, joining: versioning.forJoining(record, choice) } });
    applySpec(draft, draft.cluster.spec, "command");
  });
}
