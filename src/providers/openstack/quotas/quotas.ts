/** The quotas that a cluster counts towards, by the names that their services give them. */

interface QuotaKind {
  /** What it counts, in a message. */
  readonly what: string;
  /** Its option in `openstack quota set`. */
  readonly option: string;
  /** What the user can do without the cloud's operator, other than free some. */
  readonly alternative?: string;
}

const withoutGroups = "do without server groups, with `nodes_affinity_policy: none` in a new cluster's settings";

export const quotaKinds = {
  instances: { what: "servers", option: "instances" },
  cores: { what: "cores", option: "cores", alternative: "choose smaller flavors" },
  ram: { what: "MiB of memory", option: "ram", alternative: "choose smaller flavors" },
  server_groups: { what: "server groups", option: "server-groups", alternative: withoutGroups },
  server_group_members: { what: "servers in one group", option: "server-group-members", alternative: withoutGroups },
  network: { what: "networks", option: "networks", alternative: "name one that exists, as `fixedNetwork`" },
  subnet: { what: "subnets", option: "subnets", alternative: "name a network that exists, as `fixedNetwork`" },
  router: { what: "routers", option: "routers", alternative: "name a network that exists, as `fixedNetwork`" },
  port: { what: "ports", option: "ports" },
  floatingip: { what: "floating IPs", option: "floating-ips" },
  security_group: { what: "security groups", option: "secgroups" },
  security_group_rule: { what: "security group rules", option: "secgroup-rules" },
  volumes: { what: "volumes", option: "volumes" },
  gigabytes: { what: "GiB of volumes", option: "gigabytes", alternative: "choose smaller volumes" },
  loadbalancer: { what: "load balancers", option: "loadbalancer" },
} as const satisfies Record<string, QuotaKind>;

export type QuotaName = keyof typeof quotaKinds;
export const quotaNames = Object.keys(quotaKinds) as QuotaName[];

export interface Quota {
  /** A negative limit is none. */
  readonly limit: number;
  readonly used: number;
}

export type Quotas = Partial<Record<QuotaName, Quota>>;
export type Demand = Record<QuotaName, number>;

export interface Shortage extends Quota {
  readonly name: QuotaName;
  readonly wanted: number;
}

/** A quota that the change takes none of is never short, even if the project is over it already. */
export function shortagesOf(demand: Demand, quotas: Quotas): Shortage[] {
  return quotaNames.flatMap((name) => {
    const [wanted, quota] = [demand[name], quotas[name]];
    return quota && wanted > 0 && quota.limit >= 0 && quota.used + wanted > quota.limit
      ? [{ name, wanted, ...quota }]
      : [];
  });
}

export function describeShortage(
  { name, wanted, used, limit }: Shortage,
  projectId: string,
): { message: string; hint: string } {
  const { what, option, alternative }: QuotaKind = quotaKinds[name];
  const needed = used + wanted;
  const isPerGroup = name === "server_group_members";
  const figures = isPerGroup
    ? `this takes ${wanted}, and ${limit} are allowed`
    : `this takes ${wanted} more, and ${used} of ${limit} are in use`;
  const command = `openstack ${name === "loadbalancer" ? "loadbalancer " : ""}quota set --${option} ${needed} ${projectId}`;
  const remedies = [`Have the cloud's operator run \`${command}\``, !isPerGroup && "free some", alternative];
  return {
    message: `the project's quota of ${what} is short by ${needed - limit}: ${figures}`,
    hint: `${remedies.filter(Boolean).join(", or ")}.`,
  };
}
