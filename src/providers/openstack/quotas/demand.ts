/**
 * What a change takes of a project's quotas. It does no I/O. Where clouds differ, as in the ports of their DHCP servers,
 * it counts the least, so that nothing is refused that would have worked.
 */
import { providerOf } from "../../../spec/provider.ts";
import type { Spec } from "../../../spec/spec.ts";
import type { ServerShape } from "../../provider-traits.ts";
import { shapeOf } from "../../traits.ts";
import { groupsOf } from "../footprint.ts";
import { balancerFloats } from "../template-definition.ts";
import type { Demand } from "./quotas.ts";

export interface FlavorSize {
  readonly vcpus: number;
  /** In MiB. */
  readonly ram: number;
}

export interface Change {
  readonly spec: Spec;
  readonly standing?: { readonly spec: Spec };
  readonly replacements?: Readonly<Record<string, number>>;
}

/** Neutron gives each new security group a rule for what goes out by IPv4, and one for IPv6. */
const rulesOfNewGroup = 2;

const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);

/** Machines that the change removes free nothing for these, since they go only once they have been drained. */
function serversAddedBy({ spec, standing, replacements }: Change): ServerShape[] {
  return Object.entries(spec.nodeGroups).flatMap(([name, group]) => {
    const present = standing?.spec.nodeGroups[name]?.count ?? 0;
    const added = Math.max(0, group.count - present) + (replacements?.[name] ?? 0);
    const shape = shapeOf(spec, group);
    return shape ? Array<ServerShape>(added).fill(shape) : [];
  });
}

/** What the servers share is made once, with the cluster. */
function sharedBy(spec: Spec): { networks: number; balancers: number; floatingIps: number } {
  const { fixedNetwork, loadBalancer, floatingIps, settings } = providerOf(spec, "openstack");
  const isBalancerPublic = balancerFloats(floatingIps, settings.master_lb_floating_ip_enabled);
  return {
    networks: fixedNetwork ? 0 : 1,
    balancers: loadBalancer ? 1 : 0,
    floatingIps: loadBalancer && isBalancerPublic ? 1 : 0,
  };
}

/** A flavor whose size is not known takes no cores and no memory. */
export function demandOf(change: Change, sizeOf: (flavor: string) => FlavorSize | undefined = () => undefined): Demand {
  const { spec, standing } = change;
  const servers = serversAddedBy(change);
  const volumes = servers.flatMap(({ volumeSize, bootVolumeSize }) => [volumeSize || [], bootVolumeSize || []].flat());
  const shared = standing ? { networks: 0, balancers: 0, floatingIps: 0 } : sharedBy(spec);
  const [after, before] = [groupsOf(spec), standing && groupsOf(standing.spec)];
  const more = (key: keyof typeof after): number => Math.max(0, after[key] - (before?.[key] ?? 0));
  return {
    instances: servers.length,
    cores: sum(servers.map(({ flavor }) => sizeOf(flavor)?.vcpus ?? 0)),
    ram: sum(servers.map(({ flavor }) => sizeOf(flavor)?.ram ?? 0)),
    server_groups: more("serverGroups"),
    server_group_members: more("largestServerGroup") > 0 ? after.largestServerGroup : 0,
    network: shared.networks,
    subnet: shared.networks,
    router: shared.networks,
    // A new network has a port for its router.
    port: servers.length + shared.networks + shared.balancers,
    floatingip: (providerOf(spec, "openstack").floatingIps ? servers.length : 0) + shared.floatingIps,
    security_group: more("securityGroups"),
    security_group_rule: more("securityGroupRules") + rulesOfNewGroup * more("securityGroups"),
    volumes: volumes.length,
    gigabytes: sum(volumes),
    loadbalancer: shared.balancers,
  };
}
