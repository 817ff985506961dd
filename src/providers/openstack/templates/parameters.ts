/** The parameters of Magnum's Swarm driver, which the cluster's own stack and each machine's both take. */
import { list, optional, type Parameter, string } from "./hot.ts";

const byAgents: Parameter = { ...optional, description: "Takes effect on the machines, through Keelson's agents." };
const inert: Parameter = { ...optional, description: "Kept for Magnum's clients. It has no effect." };

/** A count that the template's servers do not bear out is refused, not ignored. */
const exactly = (count: number): Parameter => ({
  type: "number",
  default: count,
  constraints: [{ allowed_values: [count], description: "Resize the cluster through Keelson." }],
});

export const revision: Parameter = { ...optional, description: "A digest of all that Keelson last asked for." };

/** The counts are those of the servers in this one stack. */
export function magnumParameters(masters: number, workers: number): Record<string, Parameter> {
  return {
    cluster_uuid: string,
    external_network: string,
    fixed_network: optional,
    fixed_subnet: optional,
    dns_nameserver: list,
    number_of_masters: exactly(masters),
    master_flavor: optional,
    master_image: optional,
    number_of_nodes: exactly(workers),
    node_flavor: optional,
    node_image: optional,
    docker_volume_size: { type: "number", default: 0 },
    docker_volume_type: optional,
    availability_zone: optional,
    ssh_key_name: optional,
    ssh_public_key: string,
    nodes_affinity_policy: string,
    http_proxy: byAgents,
    https_proxy: byAgents,
    no_proxy: byAgents,
    docker_storage_driver: byAgents,
    tls_disabled: { ...byAgents, type: "boolean", default: false },
    magnum_url: inert,
    auth_url: inert,
    volume_driver: inert,
    rexray_preempt: inert,
    openstack_ca: { ...inert, hidden: true },
    verify_ca: { ...inert, type: "boolean", default: true },
  };
}
