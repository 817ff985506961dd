import type * as z from "zod";
import { formatTaint } from "../../../basics/label-syntax.ts";
import { applyEdit, editGroup } from "../../../controller/edits/edits.ts";
import type { Change } from "../../../model/plan/plan.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import type { NodeGroup } from "../../../spec/spec.ts";
import { editableGroupFields, nodeGroupBody, nodeGroupPatch } from "../bodies.ts";
import { HttpError, invalid, type MagnumCall, type MagnumRoute, parseBody, pick, type Reply } from "../call.ts";
import { members, readers } from "../callers.ts";
import { change, refuseEmpty, refuseOversize, updateGroupRecord } from "../changes.ts";
import { applyJsonPatch } from "../json-patch.ts";
import { groupWishes, inTermsOfLabels, labelsOf } from "../labels.ts";
import { pageOf } from "../paging.ts";
import { findCluster, findGroup } from "../scope.ts";
import { sizeOf } from "../to-spec.ts";
import {
  clusterLabels,
  defaultWorkersOf,
  groupRecordOf,
  groupView,
  isDefault,
  nodeMarksOf,
  roleLabel,
  statusIn,
} from "../views.ts";

const since = 9;

async function groupsOf(call: MagnumCall, state: State): Promise<ReturnType<typeof groupView>[]> {
  const status = await statusIn(call, state);
  return Object.entries(state.cluster.spec.nodeGroups).map(([name, group]) =>
    groupView(call, state, status, name, group),
  );
}

async function show(call: MagnumCall, state: State, key: string, status: number): Promise<Reply> {
  return { status, body: pick("node group", await groupsOf(call, state), key) };
}

/** A group's role is kept as one of its nodes' labels. */
function marksFrom(
  fields: z.output<typeof nodeGroupPatch>,
  role?: string | null,
): Pick<NodeGroup, "labels" | "taints"> {
  const labels = fields.node_labels ?? {};
  if (Object.hasOwn(labels, roleLabel)) throw invalid(`node_labels: ${roleLabel} follows from the group's role.`);
  return {
    labels: role && role !== "worker" ? { ...labels, [roleLabel]: role } : labels,
    taints: (fields.node_taints ?? []).map(({ value, ...taint }) => formatTaint({ ...taint, value: value ?? "" })),
  };
}

function addGroup(call: MagnumCall, draft: Draft, fields: z.output<typeof nodeGroupBody>): Change[] {
  const { spec } = draft.cluster;
  const { name, role } = fields;
  if (Object.hasOwn(spec.nodeGroups, name)) throw new HttpError(409, `A node group named ${name} exists already.`);
  if (role === "master") throw invalid("A cluster has one group of masters.");
  const inherited = clusterLabels(draft);
  const { settings, ...wishes } = groupWishes(fields.labels ?? {}, inherited);
  const model = spec.nodeGroups[defaultWorkersOf(draft) ?? controlGroupOf(spec)];
  const dockerArgs = model?.config["docker-extra-args"];
  const group: NodeGroup = {
    role: "worker",
    count: fields.node_count ?? 1,
    maxUnavailable: 1,
    autoRepair: wishes.auto_healing_enabled ?? model?.autoRepair ?? false,
    ...marksFrom(fields, role),
    config: dockerArgs ? { "docker-extra-args": dockerArgs } : {},
    flavor: fields.flavor_id ?? model?.flavor,
    image: fields.image_id ?? model?.image,
    volumeSize: sizeOf(fields.docker_volume_size) ?? model?.volumeSize,
    settings: Object.keys(settings).length > 0 ? settings : undefined,
  };
  refuseOversize(call, { ...spec.nodeGroups, [name]: group }, spec.nodeGroups);
  const changes = editGroup(draft, name, group);
  const labels = labelsOf(inherited, fields);
  updateGroupRecord(draft, name, {
    // Clients send a minimum of 0 when none was given.
    min: fields.min_node_count || (wishes.min_node_count ?? 0),
    max: fields.max_node_count ?? wishes.max_node_count ?? null,
    labels: labels === inherited ? undefined : labels,
    updatedAt: undefined,
  });
  return changes;
}

function patchGroup(draft: Draft, name: string, patch: unknown): Change[] {
  const group = draft.cluster.spec.nodeGroups[name];
  if (!group) return [];
  const { min, max } = groupRecordOf(draft, name);
  const present = { min_node_count: min, max_node_count: max, ...nodeMarksOf(group) };
  const fields = parseBody(nodeGroupPatch, applyJsonPatch(present, patch, editableGroupFields));
  updateGroupRecord(draft, name, { min: fields.min_node_count ?? 0, max: fields.max_node_count, updatedAt: draft.now });
  const marked = { ...group, ...marksFrom(fields, group.labels[roleLabel]) };
  if (JSON.stringify(nodeMarksOf(marked)) === JSON.stringify(nodeMarksOf(group))) return [];
  if (group.role === "control-plane") throw invalid("node_labels and node_taints cannot be set on the masters.");
  return editGroup(draft, name, marked);
}

export const nodeGroupRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/clusters/*/nodegroups",
    access: readers,
    since,
    async handle(call, cluster) {
      const groups = (await groupsOf(call, findCluster(call, cluster))).filter(
        ({ role }) => role === (call.query.get("role") ?? role),
      );
      return { status: 200, body: pageOf(call, "nodegroups", groups) };
    },
  },
  {
    method: "GET",
    path: "/v1/clusters/*/nodegroups/*",
    access: readers,
    since,
    handle: (call, cluster, key) => show(call, findCluster(call, cluster), key, 200),
  },
  {
    method: "POST",
    path: "/v1/clusters/*/nodegroups",
    access: members,
    since,
    async handle(call, cluster) {
      const state = findCluster(call, cluster);
      const fields = parseBody(nodeGroupBody, call.body);
      refuseEmpty(call, fields.node_count);
      await change(call, state, (draft) => addGroup(call, draft, fields)).catch((error: unknown) => {
        throw inTermsOfLabels(error);
      });
      return show(call, state, fields.name, 202);
    },
  },
  {
    method: "PATCH",
    path: "/v1/clusters/*/nodegroups/*",
    access: members,
    since,
    async handle(call, cluster, key) {
      const state = findCluster(call, cluster);
      await change(call, state, (draft) => patchGroup(draft, findGroup(draft, key), call.body));
      return show(call, state, key, 202);
    },
  },
  {
    method: "DELETE",
    path: "/v1/clusters/*/nodegroups/*",
    access: members,
    since,
    async handle(call, cluster, key) {
      await change(call, findCluster(call, cluster), (draft) => {
        const name = findGroup(draft, key);
        const { spec } = draft.cluster;
        if (isDefault(draft, name)) throw invalid(`${name} is a default node group, which cannot be deleted.`);
        updateGroupRecord(draft, name);
        const { [name]: _, ...nodeGroups } = spec.nodeGroups;
        return applyEdit(draft, { ...spec, nodeGroups });
      });
      return { status: 204 };
    },
  },
];
