/** The cluster's own stack holds what its machines share. It has no server, so no image or flavor can hold up its update. */
import {
  attr,
  firstOf,
  list,
  number,
  optional,
  param,
  type Resource,
  ref,
  string,
  type Template,
  template,
} from "./hot.ts";
import { magnumParameters, revision } from "./parameters.ts";

/** Its rules are not in the template, since Heat would delete every one of them in order to change any. */
const securityGroup = (suffix: string): Resource => ({
  type: "OS::Neutron::SecurityGroup",
  properties: { name: { list_join: ["-", [param("OS::stack_name"), suffix]] } },
});

const balancerAddresses = [attr("balancer_floating_ip", "floating_ip_address"), attr("balancer", "address")];

export const clusterTemplate: Template = template({
  description: "What the machines of a Keelson cluster share. Change it through Keelson.",
  parameters: {
    ...magnumParameters(0, 0),
    fixed_subnet_cidr: string,
    allowed_cidrs: list,
    api_port: number,
    octavia_provider: optional,
    octavia_lb_algorithm: optional,
    revision,
  },
  resources: {
    network: {
      type: "Keelson::Network",
      properties: {
        name: param("OS::stack_name"),
        external_network: param("external_network"),
        cidr: param("fixed_subnet_cidr"),
        fixed_network: param("fixed_network"),
        fixed_subnet: param("fixed_subnet"),
        dns_nameservers: param("dns_nameserver"),
      },
    },
    node_security_group: securityGroup("nodes"),
    master_security_group: securityGroup("masters"),
    balancer: {
      type: "Keelson::Balancer",
      properties: {
        name: param("OS::stack_name"),
        subnet: attr("network", "subnet"),
        port: param("api_port"),
        allowed_cidrs: param("allowed_cidrs"),
        provider: param("octavia_provider"),
        algorithm: param("octavia_lb_algorithm"),
      },
    },
    balancer_floating_ip: {
      type: "Keelson::BalancerFloatingIp",
      properties: { floating_network: param("external_network"), port_id: attr("balancer", "port") },
    },
  },
  outputs: {
    api_address: firstOf(balancerAddresses),
    shared: {
      network: attr("network", "network"),
      subnet: attr("network", "subnet"),
      security_group: ref("node_security_group"),
      master_security_group: ref("master_security_group"),
      balancer: balancerAddresses,
      pool: attr("balancer", "pool"),
    },
  },
});
