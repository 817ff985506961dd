/** How many clusters a project may have, and how many it has. */
import { KeelsonError } from "../../../basics/errors.ts";
import { machineCount } from "../../../spec/rules.ts";
import { quotaBody } from "../bodies.ts";
import {
  forbidden,
  HttpError,
  invalid,
  type MagnumCall,
  type MagnumRoute,
  parseBody,
  type Reply,
  timeOf,
} from "../call.ts";
import { admins, readers } from "../callers.ts";
import { manages, projectOf, visibleClusters } from "../scope.ts";

/** The store keeps these by project. This format must stay compatible. */
interface Quota {
  readonly limit: number;
  readonly createdAt?: number;
  readonly updatedAt?: number;
}

const prefix = "magnum-quota/";
/** This is Magnum's default too. */
const usualQuota: Quota = { limit: 20 };
const since = 6;

const storedQuotas = ({ controller }: MagnumCall): Promise<Map<string, Quota>> =>
  controller.deps.store.settings<Quota>(prefix);

function view(project: string, { limit, createdAt, updatedAt }: Quota): object {
  const times = { created_at: timeOf(createdAt), updated_at: timeOf(updatedAt) };
  return { id: project, project_id: project, resource: "Cluster", hard_limit: limit, ...times };
}

function refuseOthers({ caller }: MagnumCall, project: string, resource = "Cluster"): void {
  if (!manages(caller, project)) throw forbidden("That is not your project.");
  if (resource !== "Cluster") throw invalid("The only resource with a quota is Cluster.");
}

async function requireQuota(call: MagnumCall, project: string, resource: string): Promise<Quota> {
  refuseOthers(call, project, resource);
  const quota = (await storedQuotas(call)).get(project);
  if (!quota) throw new KeelsonError("not-found", `The project ${project} has no quota of its own.`);
  return quota;
}

async function save({ controller }: MagnumCall, project: string, quota: Quota, status: number): Promise<Reply> {
  await controller.deps.store.putSetting(prefix + project, quota);
  return { status, body: view(project, quota) };
}

export async function refuseOverQuota(call: MagnumCall): Promise<void> {
  const { project } = call.caller;
  if (project === null) return;
  const { limit } = (await storedQuotas(call)).get(project) ?? usualQuota;
  if (visibleClusters(call).filter((state) => projectOf(state) === project).length >= limit)
    throw forbidden(`The project's quota of clusters is ${limit}. Delete one, or ask an admin for more.`);
}

export const quotaRoutes: readonly MagnumRoute[] = [
  {
    method: "GET",
    path: "/v1/stats",
    access: readers,
    async handle(call) {
      const project = call.query.get("project_id");
      if (project) refuseOthers(call, project);
      const clusters = visibleClusters(call).filter((state) => !project || projectOf(state) === project);
      const nodes = machineCount(clusters.flatMap(({ cluster }) => Object.entries(cluster.spec.nodeGroups)));
      return { status: 200, body: { clusters: clusters.length, nodes } };
    },
  },
  {
    method: "GET",
    path: "/v1/quotas",
    access: admins,
    since,
    async handle(call) {
      const wantsAll = !call.caller.tenant || /^true$/i.test(call.query.get("all_tenants") ?? "");
      const quotas = [...(await storedQuotas(call))].filter(([project]) => wantsAll || project === call.caller.project);
      return { status: 200, body: { quotas: quotas.map(([project, quota]) => view(project, quota)) } };
    },
  },
  {
    method: "GET",
    path: "/v1/quotas/*/*",
    access: readers,
    since,
    async handle(call, project, resource) {
      refuseOthers(call, project, resource);
      return { status: 200, body: view(project, (await storedQuotas(call)).get(project) ?? usualQuota) };
    },
  },
  {
    method: "POST",
    path: "/v1/quotas",
    access: admins,
    since,
    async handle(call) {
      const { project_id: project, hard_limit: limit } = parseBody(quotaBody, call.body);
      if ((await storedQuotas(call)).has(project))
        throw new HttpError(409, `The project ${project} has a quota already.`);
      return save(call, project, { limit, createdAt: call.controller.deps.clock.now() }, 201);
    },
  },
  {
    method: "PATCH",
    path: "/v1/quotas/*/*",
    access: admins,
    since,
    async handle(call, project, resource) {
      const quota = await requireQuota(call, project, resource);
      const { hard_limit: limit } = parseBody(quotaBody, { ...Object(call.body), project_id: project });
      return save(call, project, { ...quota, limit, updatedAt: call.controller.deps.clock.now() }, 202);
    },
  },
  {
    method: "DELETE",
    path: "/v1/quotas/*/*",
    access: admins,
    since,
    async handle(call, project, resource) {
      await requireQuota(call, project, resource);
      await call.controller.deps.store.putSetting(prefix + project, undefined);
      return { status: 204 };
    },
  },
];
