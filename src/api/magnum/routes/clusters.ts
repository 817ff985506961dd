import { destroy } from "../../../controller/edits/removals.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import type { CloudLogin } from "../../../spec/cloud-login.ts";
import { KeyedMutex } from "../../../system/concurrency.ts";
import { type ClusterFields, clusterBody } from "../bodies.ts";
import { HttpError, invalid, type MagnumCall, type MagnumRoute, parseBody, type Reply } from "../call.ts";
import { members, readers } from "../callers.ts";
import { change, refuseEmpty, refuseOutOfBounds, refuseOversize, requestOf } from "../changes.ts";
import { clusterWishes, labelsOf } from "../labels.ts";
import { pageOf } from "../paging.ts";
import { findCluster, nameFor, projectOf, visibleClusters } from "../scope.ts";
import { storedTemplates, type Template, templateOf, usingTemplate } from "../templates.ts";
import { defaultGroups, specOf } from "../to-spec.ts";
import { clusterDetail, clusterSummary, statusIn } from "../views.ts";
import { replaceBrokenTrust } from "./credentials.ts";
import { refuseOverQuota } from "./quotas.ts";

/** A project's names and its quota are checked before the cloud is asked, so it makes one cluster at a time. */
const creations = new KeyedMutex();

async function detailOf(call: MagnumCall, state: State, templates?: readonly Template[]): Promise<{ uuid: string }> {
  const { labels } = await templateOf(call, state, templates);
  return clusterDetail(call, state, await statusIn(call, state), labels);
}

async function list(call: MagnumCall, describe: (state: State) => Promise<{ uuid: string }>): Promise<Reply> {
  const states = visibleClusters(call).sort((a, b) => a.cluster.createdAt - b.cluster.createdAt);
  return { status: 200, body: pageOf(call, "clusters", await Promise.all(states.map(describe))) };
}

/**
 * Returns Keelson's own name for a tenant's cluster. It always ends in part of the UUID, so a tenant can neither take a
 * name that the controller's users want, nor learn which are taken.
 */
function uniqueName(name: string, uuid: string): string {
  if (!/^[a-z][\w.-]{0,241}$/i.test(name))
    throw invalid("name: must start with a letter, and go on with up to 241 letters, digits, _, . and -.");
  const words =
    name
      .toLowerCase()
      .slice(0, 24)
      .match(/[a-z0-9]+/g) ?? [];
  return [...words, uuid.slice(0, 8)].join("-");
}

async function create(call: MagnumCall, fields: ClusterFields, template: Template): Promise<Reply> {
  const { controller, caller } = call;
  const { tenant } = caller;
  const uuid = controller.deps.newUuid();
  const name = fields.name ?? `cluster-${uuid.slice(0, 8)}`;
  const spec = specOf(template, { ...fields, name: tenant ? uniqueName(name, uuid) : name }, tenant !== undefined);
  const isTaken = tenant
    ? visibleClusters(call).some((state) => projectOf(state) === tenant.project && nameFor(call, state) === name)
    : controller.clusters.find(name);
  if (isTaken) throw new HttpError(409, `A cluster named ${name} exists already.`);
  refuseOversize(call, spec.nodeGroups);
  await refuseOverQuota(call);

  const labels = labelsOf(template.labels, fields);
  const { min_node_count: min = 0, max_node_count: max = null } = clusterWishes(labels);
  refuseOutOfBounds(defaultGroups.worker, spec.nodeGroups[defaultGroups.worker]?.count ?? 0, { min, max });
  const record = {
    template: template.uuid,
    labels,
    groups: { [defaultGroups.worker]: { min, max } },
    ...(tenant && { tenant: { project: tenant.project, user: tenant.user, name } }),
  };
  const seed = (draft: Draft): void => void draft.put("magnum", "", record);
  const found = (cloud?: CloudLogin) => controller.clusters.found(spec, { ...requestOf(call), cloud }, { uuid, seed });
  // Only a request that brings no login is given the controller's own.
  await (tenant ? controller.tenants.delegate(tenant, uuid, found) : found());
  return { status: 202, body: { uuid } };
}

export const clusterRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/clusters",
    access: readers,
    handle: (call) => list(call, async (state) => clusterSummary(call, state, await statusIn(call, state))),
  },
  {
    method: "GET",
    path: "/v1/clusters/detail",
    access: readers,
    async handle(call) {
      const templates = await storedTemplates(call);
      return list(call, (state) => detailOf(call, state, templates));
    },
  },
  {
    method: "GET",
    path: "/v1/clusters/*",
    access: readers,
    handle: async (call, key) => ({ status: 200, body: await detailOf(call, findCluster(call, key)) }),
  },
  {
    method: "POST",
    path: "/v1/clusters",
    access: members,
    async handle(call) {
      const { project } = call.caller;
      const fields = parseBody(clusterBody, call.body);
      refuseEmpty(call, fields.node_count);
      return usingTemplate(call, fields.cluster_template_id, project, (template) =>
        creations.run(project ?? "", () => create(call, fields, template)),
      );
    },
  },
  {
    method: "DELETE",
    path: "/v1/clusters/*",
    access: members,
    async handle(call, key) {
      const state = findCluster(call, key);
      await replaceBrokenTrust(call, state);
      await change(call, state, (draft) => destroy(draft, false));
      return { status: 204 };
    },
  },
];
