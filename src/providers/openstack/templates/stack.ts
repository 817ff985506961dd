/**
 * A stack's own template. Each machine is a resource of its own name, and not a member of a ResourceGroup: Heat then
 * removes exactly the one that is left out, and a new flavor or image touches none that exists.
 */

import type { Spec } from "../../../spec/spec.ts";
import type { ServerShape } from "../../provider-traits.ts";
import { addressOutputs, type Parameters } from "../template-definition.ts";
import {
  attr,
  list,
  optional,
  type Parameter,
  param,
  type Resource,
  ref,
  string,
  type Template,
  template,
} from "./hot.ts";
import { type ClusterPorts, securityGroups } from "./security.ts";

export interface StackServer {
  readonly machine: string;
  /** Its name in Nova, and so its host name. */
  readonly name: string;
  readonly role: "master" | "worker";
  readonly shape: ServerShape;
  /** When its machine was added, which tells that from another of the same name. */
  readonly createdAt?: number;
}

export interface StackContents {
  readonly engine: Spec["engine"];
  readonly ports: ClusterPorts;
  /** The cluster's own stack also holds all that the stacks share. */
  readonly isMain: boolean;
  readonly servers: readonly StackServer[];
  readonly parameters: Parameters;
  /** The login that the key is for, if the image's own is not known. */
  readonly newUser?: string;
  readonly balancerRanges: readonly string[];
}

const byAgents: Parameter = { ...optional, description: "Takes effect on the machines, through Keelson's agents." };
const inert: Parameter = { ...optional, description: "Kept for Magnum's clients. It has no effect." };

/** A count that the template's servers do not bear out is refused, not ignored. */
const exactly = (count: number): Parameter => ({
  type: "number",
  default: count,
  constraints: [{ allowed_values: [count], description: "Resize the cluster through Keelson." }],
});

function parametersFor(masters: number, workers: number): Record<string, Parameter> {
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
    fixed_subnet_cidr: string,
    allowed_cidrs: list,
    security_groups: list,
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
    cluster_security_group: { ...optional, description: "Of the cluster's own stack, for a further group's." },
    revision: { ...optional, description: "A digest of all that Keelson last asked for." },
  };
}

function userData(newUser: string | undefined): object {
  const keys = "ssh_authorized_keys:\n  - <key>\n";
  const user = `users:\n  - default\n  - name: ${newUser}\n    shell: /bin/sh\n    sudo: ALL=(ALL) NOPASSWD:ALL\n    ssh_authorized_keys:\n      - <key>\n`;
  return {
    str_replace: {
      template: `#cloud-config\n${keys}${newUser ? user : ""}`,
      params: { "<key>": param("ssh_public_key") },
    },
  };
}

function serverResource(
  { ports, isMain, parameters, newUser }: StackContents,
  { machine, name, role, shape }: StackServer,
): Resource {
  const isMaster = role === "master";
  // A server keeps what it was made with, whatever the parameter says now.
  const own = (key: string, value: string | number): unknown => (parameters[key] === value ? param(key) : value);
  const groups = [
    isMain ? ref("node_security_group") : param("cluster_security_group"),
    ...(isMaster ? [ref("master_security_group")] : []),
  ];
  return {
    type: "server.yaml",
    properties: {
      name,
      flavor: own(isMaster ? "master_flavor" : "node_flavor", shape.flavor),
      image: own(isMaster ? "master_image" : "node_image", shape.image),
      availability_zone: own("availability_zone", shape.zone ?? ""),
      volume_size: own("docker_volume_size", shape.volumeSize ?? 0),
      volume_type: own("docker_volume_type", shape.volumeType ?? ""),
      key_name: param("ssh_key_name"),
      user_data: userData(newUser),
      metadata: { "keelson-cluster": param("cluster_uuid"), "keelson-machine": machine },
      network: attr("network", "network"),
      subnet: attr("network", "subnet"),
      external_network: param("external_network"),
      security_groups: { list_concat: [groups, param("security_groups")] },
      server_group: ref(`${role}_server_group`),
      ...(isMaster && { pool: attr("balancer", "pool"), api_port: ports.api }),
    },
  };
}

const serverGroup = (role: string): Resource => ({
  type: "OS::Nova::ServerGroup",
  properties: {
    name: { list_join: ["-", [param("OS::stack_name"), role]] },
    policies: [param("nodes_affinity_policy")],
  },
});

function sharedResources({ ports, balancerRanges }: StackContents): Record<string, Resource> {
  return {
    ...securityGroups(ports, balancerRanges),
    master_server_group: serverGroup("masters"),
    balancer: {
      type: "Keelson::Balancer",
      properties: {
        name: param("OS::stack_name"),
        subnet: attr("network", "subnet"),
        port: ports.api,
        allowed_cidrs: param("allowed_cidrs"),
      },
    },
    balancer_floating_ip: {
      type: "Keelson::BalancerFloatingIp",
      properties: { floating_network: param("external_network"), port_id: attr("balancer", "port") },
    },
  };
}

/** An environment file turns what is not wanted into a resource whose every attribute is null. */
const firstOf = (data: readonly object[]): object => ({ yaql: { expression: "$.data.where($).first(null)", data } });

export function stackTemplate(contents: StackContents): Template {
  const { engine, isMain, servers } = contents;
  const { primary, secondaries, workers: workersKey } = addressOutputs[engine];
  const masters = servers.filter(({ role }) => role === "master");
  const workers = servers.filter(({ role }) => role === "worker");
  const addresses = (key: string, some: readonly StackServer[]): Record<string, object> => ({
    [key]: some.map(({ machine }) => attr(machine, "floating_ip")),
    [`${key}_private`]: some.map(({ machine }) => attr(machine, "address")),
  });
  const facts = ({ machine }: StackServer): [string, object] => [
    machine,
    Object.fromEntries(["id", "address", "floating_ip", "volume"].map((key) => [key, attr(machine, key)])),
  ];
  const balancer = [attr("balancer_floating_ip", "floating_ip_address"), attr("balancer", "address")];
  const network = {
    name: param("OS::stack_name"),
    external_network: param("external_network"),
    cidr: param("fixed_subnet_cidr"),
    fixed_network: param("fixed_network"),
    fixed_subnet: param("fixed_subnet"),
    dns_nameservers: param("dns_nameserver"),
  };
  return template({
    description: `Machines of a Keelson ${engine} cluster. Change them through Keelson.`,
    parameters: parametersFor(masters.length, workers.length),
    resources: {
      network: { type: "Keelson::Network", properties: network },
      worker_server_group: serverGroup("workers"),
      ...(isMain && sharedResources(contents)),
      ...Object.fromEntries(servers.map((server) => [server.machine, serverResource(contents, server)])),
    },
    outputs: {
      machines: Object.fromEntries(servers.map(facts)),
      added: Object.fromEntries(servers.map(({ machine, createdAt }) => [machine, createdAt])),
      ...addresses(workersKey, workers),
      ...(isMain && {
        api_address: firstOf([
          ...balancer,
          ...masters.slice(0, 1).flatMap(({ machine }) => [attr(machine, "floating_ip"), attr(machine, "address")]),
        ]),
        ...addresses(primary, masters.slice(0, 1)),
        ...addresses(secondaries, masters.slice(1)),
        shared: {
          network: attr("network", "network"),
          subnet: attr("network", "subnet"),
          security_group: ref("node_security_group"),
          balancer,
        },
      }),
    },
  });
}
