/** The templates that are nested in a cluster's own, and the environment files that choose what each stack holds. */
import type { EnvironmentFile } from "../template-definition.ts";
import { attr, differs, list, number, optional, param, ref, string, type Template, template, when } from "./hot.ts";

const networkParameters = {
  name: string,
  external_network: string,
  fixed_network: optional,
  fixed_subnet: optional,
  cidr: string,
  dns_nameservers: list,
};

const newNetwork = template({
  description: "A private network, with a router to the external one.",
  parameters: networkParameters,
  resources: {
    network: { type: "OS::Neutron::Net", properties: { name: param("name") } },
    subnet: {
      type: "OS::Neutron::Subnet",
      properties: {
        name: param("name"),
        network: ref("network"),
        cidr: param("cidr"),
        dns_nameservers: param("dns_nameservers"),
      },
    },
    router: {
      type: "OS::Neutron::Router",
      properties: { name: param("name"), external_gateway_info: { network: param("external_network") } },
    },
    interface: { type: "OS::Neutron::RouterInterface", properties: { router: ref("router"), subnet: ref("subnet") } },
  },
  outputs: { network: ref("network"), subnet: ref("subnet") },
});

const existingNetwork = template({
  description: "A network that is there already.",
  parameters: networkParameters,
  resources: {},
  outputs: { network: param("fixed_network"), subnet: param("fixed_subnet") },
});

/** The provider may be the cloud's default, which only the finished balancer tells. */
const withOvn = (ovn: unknown, otherwise: unknown): object => ({
  yaql: {
    expression: "switch($.data.provider = 'ovn' => $.data.ovn, true => $.data.otherwise)",
    data: { provider: attr("balancer", "show", "provider"), ovn, otherwise },
  },
});

/** Heat would send an unset provider as an empty name, so the property is there only if one is named. */
const balancer = (namesProvider: boolean): Template =>
  template({
    description: "A TCP balancer before the API. TLS ends at the servers, which check the clients' certificates.",
    parameters: {
      name: string,
      subnet: string,
      port: number,
      allowed_cidrs: list,
      provider: optional,
      algorithm: optional,
    },
    conditions: {
      is_restricted: differs("allowed_cidrs", ["0.0.0.0/0"]),
      has_algorithm: differs("algorithm", ""),
    },
    resources: {
      balancer: {
        type: "OS::Octavia::LoadBalancer",
        properties: {
          name: param("name"),
          vip_subnet: param("subnet"),
          provider: namesProvider ? param("provider") : undefined,
        },
      },
      listener: {
        type: "OS::Octavia::Listener",
        properties: {
          loadbalancer: ref("balancer"),
          protocol: "TCP",
          protocol_port: param("port"),
          // OVN cannot filter. It keeps the clients' addresses, so the servers' security group does that.
          allowed_cidrs: when("is_restricted", withOvn([], param("allowed_cidrs")), []),
        },
      },
      pool: {
        type: "OS::Octavia::Pool",
        properties: {
          listener: ref("listener"),
          protocol: "TCP",
          lb_algorithm: when("has_algorithm", param("algorithm"), withOvn("SOURCE_IP_PORT", "ROUND_ROBIN")),
        },
      },
      monitor: {
        type: "OS::Octavia::HealthMonitor",
        properties: { pool: ref("pool"), type: "TCP", delay: 5, timeout: 3, max_retries: 2 },
      },
    },
    outputs: { pool: ref("pool"), address: attr("balancer", "vip_address"), port: attr("balancer", "vip_port_id") },
  });

export const nestedTemplates = (namesProvider: boolean): Record<string, Template> => ({
  "new-network.yaml": newNetwork,
  "existing-network.yaml": existingNetwork,
  "balancer.yaml": balancer(namesProvider),
});

const none = "OS::Heat::None";
const octavia = { "Keelson::Balancer": "balancer.yaml", "Keelson::PoolMember": "OS::Octavia::PoolMember" };

export const registries: Readonly<Record<EnvironmentFile, Readonly<Record<string, string>>>> = {
  "with_private_network.yaml": { "Keelson::Network": "new-network.yaml" },
  "no_private_network.yaml": { "Keelson::Network": "existing-network.yaml" },
  "with_volume.yaml": { "Keelson::Volume": "OS::Cinder::Volume" },
  "no_volume.yaml": { "Keelson::Volume": none },
  "with_master_lb_octavia.yaml": octavia,
  // Neutron's own balancer, for which Magnum has this file, no longer exists. Heat may know of an Octavia that the catalog hides.
  "with_master_lb.yaml": octavia,
  "no_master_lb.yaml": { "Keelson::Balancer": none, "Keelson::PoolMember": none },
  "enable_floating_ip.yaml": { "Keelson::FloatingIp": "OS::Neutron::FloatingIP" },
  "disable_floating_ip.yaml": { "Keelson::FloatingIp": none },
  "enable_lb_floating_ip.yaml": { "Keelson::BalancerFloatingIp": "OS::Neutron::FloatingIP" },
  "disable_lb_floating_ip.yaml": { "Keelson::BalancerFloatingIp": none },
};

export function filesFor(environment: readonly EnvironmentFile[], namesProvider = false): Record<string, string> {
  const files = [
    ...Object.entries(nestedTemplates(namesProvider)),
    ...environment.map((name) => [name, { resource_registry: registries[name] }] as const),
  ];
  return Object.fromEntries(files.map(([name, content]) => [name, JSON.stringify(content, null, 2)]));
}
