/** How each service tells a project its quotas and their use. Any member of the project may ask, by default. */
import * as z from "zod";
import { type Service, type ServiceKind, serviceKinds } from "../services/service.ts";
import type { FlavorSize } from "./demand.ts";
import type { Quota, QuotaName, Quotas } from "./quotas.ts";

export interface QuotaReader {
  readonly kind: ServiceKind;
  readonly names: readonly QuotaName[];
  read(service: Service, projectId: string): Promise<Quotas>;
}

const limitsSchema = z.object({ limits: z.object({ absolute: z.record(z.string(), z.unknown()) }) });
const neutronSchema = z.object({ quota: z.record(z.string(), z.unknown()) });
const neutronQuotaSchema = z.object({ limit: z.number(), used: z.number(), reserved: z.number().default(0) });
const octaviaSchema = z.object({
  quota: z.object({ loadbalancer: z.number().nullish(), load_balancer: z.number().nullish() }),
});
const balancersSchema = z.object({ loadbalancers: z.array(z.unknown()) });
const flavorsSchema = z.object({
  flavors: z.array(z.object({ id: z.string(), name: z.string(), vcpus: z.number(), ram: z.number() })),
});

/** Nova and Cinder answer alike. Each quota is given here as the key of its limit, and that of its use if it has one. */
function fromLimits(kind: ServiceKind, keys: Partial<Record<QuotaName, readonly [string, string?]>>): QuotaReader {
  return {
    kind,
    names: Object.keys(keys) as QuotaName[],
    async read(service) {
      const { absolute } = (await service.read("/limits", limitsSchema)).limits;
      const quotas = Object.entries(keys).flatMap(([name, [limitKey, usedKey]]): [string, Quota][] => {
        const [limit, used] = [absolute[limitKey], usedKey && absolute[usedKey]];
        return typeof limit === "number" ? [[name, { limit, used: typeof used === "number" ? used : 0 }]] : [];
      });
      return Object.fromEntries(quotas);
    },
  };
}

const nova = fromLimits(serviceKinds.nova, {
  instances: ["maxTotalInstances", "totalInstancesUsed"],
  cores: ["maxTotalCores", "totalCoresUsed"],
  ram: ["maxTotalRAMSize", "totalRAMUsed"],
  server_groups: ["maxServerGroups", "totalServerGroupsUsed"],
  server_group_members: ["maxServerGroupMembers"],
});

const cinder = fromLimits(serviceKinds.cinder, {
  volumes: ["maxTotalVolumes", "totalVolumesUsed"],
  gigabytes: ["maxTotalVolumeGigabytes", "totalGigabytesUsed"],
});

const neutron: QuotaReader = {
  kind: serviceKinds.neutron,
  names: ["network", "subnet", "router", "port", "floatingip", "security_group", "security_group_rule"],
  async read(service, projectId) {
    const { quota } = await service.read(`/quotas/${encodeURIComponent(projectId)}/details`, neutronSchema);
    const quotas = this.names.flatMap((name): [string, Quota][] => {
      const { data } = neutronQuotaSchema.safeParse(quota[name]);
      return data ? [[name, { limit: data.limit, used: data.used + data.reserved }]] : [];
    });
    return Object.fromEntries(quotas);
  },
};

const octavia: QuotaReader = {
  kind: serviceKinds.octavia,
  names: ["loadbalancer"],
  async read(service, projectId) {
    const project = encodeURIComponent(projectId);
    const { quota } = await service.read(`/lbaas/quotas/${project}`, octaviaSchema);
    const limit = quota.loadbalancer ?? quota.load_balancer ?? -1;
    if (limit < 0) return {};
    // Octavia does not say how much of a quota is in use.
    const { loadbalancers } = await service.read(`/lbaas/loadbalancers?project_id=${project}`, balancersSchema);
    return { loadbalancer: { limit, used: loadbalancers.length } };
  },
};

export const quotaReaders: readonly QuotaReader[] = [nova, neutron, cinder, octavia];

/** Returns each flavor's size under its name and under its id. Heat tries an id first, so that wins. */
export async function readFlavors(service: Service): Promise<Map<string, FlavorSize>> {
  const { flavors } = await service.read("/flavors/detail", flavorsSchema);
  return new Map((["name", "id"] as const).flatMap((key) => flavors.map((flavor) => [flavor[key], flavor] as const)));
}
