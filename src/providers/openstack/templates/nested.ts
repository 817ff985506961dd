/** The templates that a stack's own is made of, and the environment files that choose among them. */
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

const balancer = template({
  description: "A TCP balancer before the API. TLS ends at the servers, which check the clients' certificates.",
  parameters: { name: string, subnet: string, port: number, allowed_cidrs: list },
  conditions: { is_restricted: differs("allowed_cidrs", ["0.0.0.0/0"]) },
  resources: {
    balancer: { type: "OS::Octavia::LoadBalancer", properties: { name: param("name"), vip_subnet: param("subnet") } },
    listener: {
      type: "OS::Octavia::Listener",
      properties: {
        loadbalancer: ref("balancer"),
        protocol: "TCP",
        protocol_port: param("port"),
        allowed_cidrs: when("is_restricted", param("allowed_cidrs"), []),
      },
    },
    pool: {
      type: "OS::Octavia::Pool",
      properties: { listener: ref("listener"), protocol: "TCP", lb_algorithm: "ROUND_ROBIN" },
    },
    monitor: {
      type: "OS::Octavia::HealthMonitor",
      properties: { pool: ref("pool"), type: "TCP", delay: 5, timeout: 3, max_retries: 2 },
    },
  },
  outputs: { pool: ref("pool"), address: attr("balancer", "vip_address"), port: attr("balancer", "vip_port_id") },
});

const server = template({
  description: "One machine. Heat only makes it: Keelson's agent sets it up, over SSH.",
  parameters: {
    name: string,
    image: string,
    flavor: string,
    key_name: optional,
    user_data: string,
    availability_zone: optional,
    network: string,
    subnet: optional,
    external_network: string,
    security_groups: list,
    server_group: string,
    volume_size: { ...number, default: 0 },
    volume_type: optional,
    pool: optional,
    api_port: { ...number, default: 0 },
    metadata: { type: "json", default: {} },
  },
  conditions: {
    has_key: differs("key_name", ""),
    has_zone: differs("availability_zone", ""),
    has_subnet: differs("subnet", ""),
    has_volume: differs("volume_size", 0),
    has_volume_type: differs("volume_type", ""),
    serves_api: differs("api_port", 0),
  },
  resources: {
    port: {
      type: "OS::Neutron::Port",
      properties: {
        name: param("name"),
        network: param("network"),
        fixed_ips: when("has_subnet", [{ subnet: param("subnet") }]),
        security_groups: param("security_groups"),
      },
    },
    server: {
      type: "OS::Nova::Server",
      properties: {
        name: param("name"),
        image: param("image"),
        flavor: param("flavor"),
        metadata: param("metadata"),
        key_name: when("has_key", param("key_name")),
        availability_zone: when("has_zone", param("availability_zone")),
        networks: [{ port: ref("port") }],
        scheduler_hints: { group: param("server_group") },
        user_data: param("user_data"),
        user_data_format: "RAW",
        // By default a change of it would replace every server.
        user_data_update_policy: "IGNORE",
      },
    },
    floating_ip: {
      type: "Keelson::FloatingIp",
      properties: { floating_network: param("external_network"), port_id: ref("port") },
    },
    volume: {
      type: "Keelson::Volume",
      condition: "has_volume",
      properties: {
        name: param("name"),
        size: param("volume_size"),
        volume_type: when("has_volume_type", param("volume_type")),
        availability_zone: when("has_zone", param("availability_zone")),
      },
    },
    attachment: {
      type: "Keelson::VolumeAttachment",
      condition: "has_volume",
      properties: { instance_uuid: ref("server"), volume_id: ref("volume") },
    },
    member: {
      type: "Keelson::PoolMember",
      condition: "serves_api",
      properties: {
        pool: param("pool"),
        subnet: param("subnet"),
        address: attr("port", "fixed_ips", 0, "ip_address"),
        protocol_port: param("api_port"),
      },
    },
  },
  outputs: {
    id: ref("server"),
    address: attr("port", "fixed_ips", 0, "ip_address"),
    floating_ip: attr("floating_ip", "floating_ip_address"),
    volume: when("has_volume", ref("volume")),
  },
});

export const nestedTemplates: Readonly<Record<string, Template>> = {
  "new-network.yaml": newNetwork,
  "existing-network.yaml": existingNetwork,
  "balancer.yaml": balancer,
  "server.yaml": server,
};

const none = "OS::Heat::None";
const octavia = { "Keelson::Balancer": "balancer.yaml", "Keelson::PoolMember": "OS::Octavia::PoolMember" };

export const registries: Readonly<Record<EnvironmentFile, Readonly<Record<string, string>>>> = {
  "with_private_network.yaml": { "Keelson::Network": "new-network.yaml" },
  "no_private_network.yaml": { "Keelson::Network": "existing-network.yaml" },
  "with_volume.yaml": {
    "Keelson::Volume": "OS::Cinder::Volume",
    "Keelson::VolumeAttachment": "OS::Cinder::VolumeAttachment",
  },
  "no_volume.yaml": { "Keelson::Volume": none, "Keelson::VolumeAttachment": none },
  "with_master_lb_octavia.yaml": octavia,
  // Neutron's own balancer, for which Magnum has this file, no longer exists. Heat may know of an Octavia that the catalog hides.
  "with_master_lb.yaml": octavia,
  "no_master_lb.yaml": { "Keelson::Balancer": none, "Keelson::PoolMember": none },
  "enable_floating_ip.yaml": { "Keelson::FloatingIp": "OS::Neutron::FloatingIP" },
  "disable_floating_ip.yaml": { "Keelson::FloatingIp": none },
  "enable_lb_floating_ip.yaml": { "Keelson::BalancerFloatingIp": "OS::Neutron::FloatingIP" },
  "disable_lb_floating_ip.yaml": { "Keelson::BalancerFloatingIp": none },
};

export function filesFor(environment: readonly EnvironmentFile[]): Record<string, string> {
  const files = [
    ...Object.entries(nestedTemplates),
    ...environment.map((name) => [name, { resource_registry: registries[name] }] as const),
  ];
  return Object.fromEntries(files.map(([name, content]) => [name, JSON.stringify(content, null, 2)]));
}
