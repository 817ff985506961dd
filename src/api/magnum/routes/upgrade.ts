import { parseEdit } from "../../../controller/edits/edits.ts";
import { applySpecAndVersions, sourceFor } from "../../../controller/edits/versions.ts";
import { engineTraits } from "../../../engines/traits.ts";
import type { State } from "../../../model/state/state.ts";
import { groupsWithRole } from "../../../spec/rules.ts";
import { upgradeBody } from "../bodies.ts";
import { invalid, type MagnumCall, type MagnumRoute, parseBody, type Reply } from "../call.ts";
import { members } from "../callers.ts";
import { change, updateRecord } from "../changes.ts";
import { clusterWishes } from "../labels.ts";
import { findCluster, projectOf } from "../scope.ts";
import { differencesBetween, type Template, templateOf, usingTemplate } from "../templates.ts";
import { clusterLabels } from "../views.ts";

/** Magnum would rebuild servers from the new template. Keelson upgrades them where they are, so only the version may differ. */
function refuseOtherDifferences(from: Template, to: Template): void {
  const others = differencesBetween(from, to).filter((name) => name !== "kube_tag");
  if (others.length > 0)
    throw invalid(
      `Keelson cannot honour a change of ${others.join(", ")} in an upgrade. Only the label kube_tag may differ.`,
    );
}

async function upgrade(call: MagnumCall, state: State, template: Template, batch: number | null): Promise<Reply> {
  const { refusals } = engineTraits(state.cluster.spec.engine).magnum;
  if (refusals.upgrade) throw invalid(refusals.upgrade);
  const version = clusterWishes(template.labels).kube_tag;
  const hasTemplate = state.get("magnum", "")?.template !== undefined;
  if (!version) throw invalid("That template has no label kube_tag, so it names no version.");
  if (hasTemplate) refuseOtherDifferences(await templateOf(call, state), template);
  const choice = await sourceFor(call.controller.deps.artifacts, state.cluster.spec);
  return change(call, state, (draft) => {
    const { spec } = draft.cluster;
    const labels = { ...clusterLabels(draft), kube_tag: template.labels.kube_tag ?? version };
    if (hasTemplate) updateRecord(draft, { template: template.uuid, labels });
    const workers = groupsWithRole(spec, "worker").map(([name, group]) => [
      name,
      { ...group, maxUnavailable: batch ?? group.maxUnavailable },
    ]);
    const nodeGroups = { ...spec.nodeGroups, ...Object.fromEntries(workers) };
    return applySpecAndVersions(draft, parseEdit(draft, { ...spec, version, nodeGroups }), "command", choice);
  });
}

export const upgradeRoute: MagnumRoute = {
  method: "POST",
  path: "/v1/clusters/*/actions/upgrade",
  access: members,
  since: 8,
  async handle(call, key) {
    const state = findCluster(call, key);
    const { cluster_template, max_batch_size } = parseBody(upgradeBody, call.body);
    return usingTemplate(call, cluster_template, projectOf(state), (template) =>
      upgrade(call, state, template, max_batch_size),
    );
  },
};
