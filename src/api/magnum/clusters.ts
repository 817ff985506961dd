import * as z from "zod";
import { clearFaults, parseEdit } from "../../controller/edits/edits.ts";
import { destroy } from "../../controller/edits/removals.ts";
import { asSuperuser } from "../../controller/edits/request.ts";
import { applySpecAndVersions, sourceFor } from "../../controller/edits/versions.ts";
import { engineTraits } from "../../engines/traits.ts";
import type { Change } from "../../model/plan/plan.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { ClusterStatus } from "../../model/status/status.ts";
import { integer } from "../../spec/fields.ts";
import { groupsWithRole, machineCount } from "../../spec/rules.ts";
import { clusterBody, resizeBody, templateFieldNames, upgradeBody } from "./bodies.ts";
import {
  HttpError,
  invalid,
  type MagnumCall,
  type MagnumRoute,
  parseBody,
  pick,
  type Reply,
  superusers,
} from "./call.ts";
import { applyJsonPatch } from "./json-patch.ts";
import { pageOf } from "./paging.ts";
import { resize } from "./resize.ts";
import {
  builtClusters,
  findTemplate,
  storedTemplates,
  type Template,
  templateIdOf,
  templateLock,
} from "./templates.ts";
import { labelsOf, specOf, versionIn } from "./to-spec.ts";
import { clusterDetail, clusterLabels, clusterSummary, defaultWorkersOf, groupUuid } from "./views.ts";

/** From this microversion on, a group may be empty. */
const emptyGroupsSince = 10;

export function findCluster({ controller }: MagnumCall, key: string): State {
  return pick(
    "cluster",
    builtClusters(controller).map((state) => ({ ...state.cluster, state })),
    key,
  ).state;
}

export function findGroup(state: State, key: string): string {
  return pick(
    "node group",
    Object.keys(state.cluster.spec.nodeGroups).map((name) => ({ name, uuid: groupUuid(state, name) })),
    key,
  ).name;
}

export async function statusIn({ controller: { statuses } }: MagnumCall, state: State): Promise<ClusterStatus> {
  await statuses.awaitAgents(state);
  return statuses.of(state);
}

/** Magnum's clients ask nothing before they destroy, so the request is its own confirmation. */
export async function change(
  { controller, user }: MagnumCall,
  state: State,
  edit: (draft: Draft) => Change[],
): Promise<Reply> {
  const { uuid } = state.cluster;
  await controller.clusters.change(
    uuid,
    { actor: user.actor, levelOn: asSuperuser, confirmed: true, dryRun: false },
    (draft) => {
      clearFaults(draft);
      return edit(draft);
    },
  );
  return { status: 202, body: { uuid } };
}

export function refuseEmpty({ version }: MagnumCall, count: number | null): void {
  if (count === 0 && version < emptyGroupsSince)
    throw invalid(`A node_count of 0 needs microversion 1.${emptyGroupsSince}.`);
}

async function detailOf(call: MagnumCall, state: State): Promise<{ uuid: string }> {
  const { labels } = await findTemplate(call.controller, templateIdOf(state));
  return clusterDetail(call, state, await statusIn(call, state), labels);
}

async function list(call: MagnumCall, describe: (state: State) => Promise<{ uuid: string }>): Promise<Reply> {
  const states = builtClusters(call.controller).sort((a, b) => a.cluster.createdAt - b.cluster.createdAt);
  return { status: 200, body: pageOf(call, "clusters", await Promise.all(states.map(describe))) };
}

async function create(call: MagnumCall): Promise<Reply> {
  const { controller, user } = call;
  const fields = parseBody(clusterBody, call.body);
  const uuid = controller.deps.newUuid();
  refuseEmpty(call, fields.node_count);
  const template = pick("cluster template", await storedTemplates(controller), fields.cluster_template_id);
  const spec = specOf(template, { ...fields, name: fields.name ?? `cluster-${uuid.slice(0, 8)}` });
  if (controller.clusters.find(spec.name)) throw new HttpError(409, `A cluster named ${spec.name} exists already.`);
  const record = { template: template.uuid, labels: labelsOf(template.labels, fields), groups: {} };
  await controller.clusters.found(
    spec,
    { actor: user.actor, levelOn: asSuperuser, confirmed: true, dryRun: false },
    { uuid, seed: (draft) => draft.put("magnum", "", record) },
  );
  return { status: 202, body: { uuid } };
}

function resizeGroup(
  call: MagnumCall,
  state: State,
  key: string | null,
  count: number,
  names: readonly string[],
): Promise<Reply> {
  refuseEmpty(call, count);
  const group = findGroup(state, key ?? defaultWorkersOf(state) ?? "default-worker");
  return change(call, state, (draft) => resize(draft, group, count, names));
}

/** Magnum would rebuild servers from the new template. Keelson upgrades them where they are, so only the version may differ. */
function refuseOtherDifferences(from: Template, to: Template): void {
  const labels = Object.keys({ ...from.labels, ...to.labels }).filter(
    (key) => key !== "kube_tag" && from.labels[key] !== to.labels[key],
  );
  const fields = templateFieldNames.filter(
    (field) =>
      !["name", "labels", "tags", "public", "hidden"].includes(field) &&
      Reflect.get(from, field) !== Reflect.get(to, field),
  );
  if (labels.length + fields.length > 0)
    throw invalid(
      `Keelson cannot honour a change of ${[...fields, ...labels].join(", ")} in an upgrade. Only the label kube_tag may differ.`,
    );
}

async function upgrade(call: MagnumCall, key: string): Promise<Reply> {
  const state = findCluster(call, key);
  const { cluster_template, max_batch_size } = parseBody(upgradeBody, call.body);
  const template = pick("cluster template", await storedTemplates(call.controller), cluster_template);
  const { refusals } = engineTraits(state.cluster.spec.engine).magnum;
  if (refusals.upgrade) throw invalid(refusals.upgrade);
  const version = versionIn(template.labels);
  const record = state.get("magnum", "");
  if (!version) throw invalid("That template has no label kube_tag, so it names no version.");
  if (record?.template) refuseOtherDifferences(await findTemplate(call.controller, record.template), template);
  const choice = await sourceFor(call.controller.deps.artifacts, state.cluster.spec);
  return change(call, state, (draft) => {
    const { spec } = draft.cluster;
    const labels = { ...clusterLabels(draft), kube_tag: template.labels.kube_tag ?? version };
    if (record?.template) draft.update("magnum", "", { template: template.uuid, labels });
    const workers = groupsWithRole(spec, "worker").map(([name, group]) => [
      name,
      { ...group, maxUnavailable: max_batch_size ?? group.maxUnavailable },
    ]);
    const nodeGroups = { ...spec.nodeGroups, ...Object.fromEntries(workers) };
    return applySpecAndVersions(draft, parseEdit(draft, { ...spec, version, nodeGroups }), "command", choice);
  });
}

export const clusterRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/clusters",
    access: superusers,
    handle: (call) => list(call, async (state) => clusterSummary(call, state, await statusIn(call, state))),
  },
  {
    method: "GET",
    path: "/v1/clusters/detail",
    access: superusers,
    handle: (call) => list(call, (state) => detailOf(call, state)),
  },
  {
    method: "GET",
    path: "/v1/clusters/*",
    access: superusers,
    handle: async (call, key) => ({ status: 200, body: await detailOf(call, findCluster(call, key)) }),
  },
  { method: "POST", path: "/v1/clusters", access: superusers, handle: (call) => templateLock.run(() => create(call)) },
  {
    method: "PATCH",
    path: "/v1/clusters/*",
    access: superusers,
    async handle(call, key) {
      const state = findCluster(call, key);
      if (/^true$/i.test(call.query.get("rollback") ?? ""))
        throw invalid("Keelson cannot honour rollback: a change that fails stays to be mended.");
      const patched = applyJsonPatch({}, call.body, ["node_count"]);
      const { node_count: total } = parseBody(z.object({ node_count: integer(0, 5000).default(1) }), patched);
      // The count is of all workers, and only the default group changes.
      const others = machineCount(
        groupsWithRole(state.cluster.spec, "worker").filter(([name]) => name !== defaultWorkersOf(state)),
      );
      if (total < others) throw invalid(`The other node groups alone have ${others} nodes.`);
      return resizeGroup(call, state, null, total - others, []);
    },
  },
  {
    method: "POST",
    path: "/v1/clusters/*/actions/resize",
    access: superusers,
    since: 7,
    async handle(call, key) {
      const state = findCluster(call, key);
      const { node_count, nodegroup, nodes_to_remove } = parseBody(resizeBody, call.body);
      return resizeGroup(call, state, nodegroup, node_count, nodes_to_remove ?? []);
    },
  },
  {
    method: "POST",
    path: "/v1/clusters/*/actions/upgrade",
    access: superusers,
    since: 8,
    handle: (call, key) => templateLock.run(() => upgrade(call, key)),
  },
  {
    method: "DELETE",
    path: "/v1/clusters/*",
    access: superusers,
    async handle(call, key) {
      await change(call, findCluster(call, key), (draft) => destroy(draft, false));
      return { status: 204 };
    },
  },
];
