import * as z from "zod";
import { scale } from "../../../controller/edits/edits.ts";
import { removeMachine } from "../../../controller/edits/removals.ts";
import { machinesOf } from "../../../model/plan/lifecycle.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { integer } from "../../../spec/fields.ts";
import { resizeBody } from "../bodies.ts";
import { invalid, type MagnumCall, type MagnumRoute, parseBody, type Reply } from "../call.ts";
import { members } from "../callers.ts";
import { change, refuseEmpty, refuseOutOfBounds, refuseOversize, updateGroupRecord } from "../changes.ts";
import { applyJsonPatch } from "../json-patch.ts";
import { findCluster, findGroup } from "../scope.ts";
import { defaultGroups } from "../to-spec.ts";
import { defaultWorkersOf, groupRecordOf } from "../views.ts";

/** Machines that are named, by name, server id or address, go first. Those beyond what the count needs are replaced. */
function resize(draft: Draft, group: string, count: number, names: readonly string[]): Change[] {
  const machines = machinesOf(draft, group);
  const named = names.map((key) => {
    const found = machines.find(({ name, node }) =>
      [name, node?.name, node?.id, node?.address, node?.publicAddress].includes(key),
    );
    if (!found) throw invalid(`${group} has no node ${key}, so none was removed.`);
    return found.name;
  });
  const removals = [...new Set(named)].flatMap((machine, index) =>
    removeMachine(draft, { machine, force: false, replace: index >= machines.length - count }),
  );
  return [...removals, ...scale(draft, group, count)];
}

function resizeGroup(
  call: MagnumCall,
  state: State,
  key: string | null,
  count: number,
  names: readonly string[],
): Promise<Reply> {
  refuseEmpty(call, count);
  const name = findGroup(state, key ?? defaultWorkersOf(state) ?? defaultGroups.worker);
  return change(call, state, (draft) => {
    const { nodeGroups } = draft.cluster.spec;
    const group = nodeGroups[name];
    if (group) refuseOversize(call, { ...nodeGroups, [name]: { ...group, count } }, nodeGroups);
    refuseOutOfBounds(name, count, groupRecordOf(draft, name));
    const changes = resize(draft, name, count, names);
    updateGroupRecord(draft, name, { updatedAt: draft.now });
    return changes;
  });
}

export const resizeRoutes: readonly MagnumRoute[] = [
  {
    method: "PATCH",
    path: "/v1/clusters/*",
    access: members,
    /** A cluster shows the count of all its workers. In a patch, as in Magnum, it is that of the default group. */
    async handle(call, key) {
      const state = findCluster(call, key);
      if (/^true$/i.test(call.query.get("rollback") ?? ""))
        throw invalid("Keelson cannot honour rollback: a change that fails stays to be mended.");
      const present = { node_count: state.cluster.spec.nodeGroups[defaultWorkersOf(state) ?? ""]?.count };
      const patched = applyJsonPatch(present, call.body, ["node_count"]);
      const { node_count } = parseBody(z.object({ node_count: integer(0, 5000).default(1) }), patched);
      return resizeGroup(call, state, null, node_count, []);
    },
  },
  {
    method: "POST",
    path: "/v1/clusters/*/actions/resize",
    access: members,
    since: 7,
    async handle(call, key) {
      const state = findCluster(call, key);
      const { node_count, nodegroup, nodes_to_remove } = parseBody(resizeBody, call.body);
      return resizeGroup(call, state, nodegroup, node_count, nodes_to_remove ?? []);
    },
  },
];
