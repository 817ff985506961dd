/**
 * One machine's stack. It is never updated, because Heat looks a server's image, flavor and key pair up again on every
 * update, and fails once the cloud has retired one.
 */
import type { Spec } from "../../../spec/spec.ts";
import { addressOutputs, type TemplateGroup } from "../template-definition.ts";
import {
  attr,
  differs,
  firstOf,
  list,
  number,
  optional,
  param,
  ref,
  string,
  type Template,
  template,
  when,
} from "./hot.ts";
import { magnumParameters } from "./parameters.ts";

export interface MachineKind {
  readonly engine: Spec["engine"];
  readonly role: TemplateGroup["role"];
  /** The login that the key is for, if the image's own is not known. */
  readonly newUser?: string;
}

const ownParameters = {
  machine: string,
  server_name: string,
  security_groups: list,
  server_group: optional,
  boot_volume_size: { ...number, default: 0 },
  boot_volume_type: optional,
  volume_availability_zone: optional,
  enable_port_security: { type: "boolean", default: false },
  pool: optional,
  api_port: number,
} as const;

const conditions = {
  has_key: differs("ssh_key_name", ""),
  has_zone: differs("availability_zone", ""),
  has_subnet: differs("fixed_subnet", ""),
  has_server_group: differs("server_group", ""),
  has_volume: differs("docker_volume_size", 0),
  has_volume_type: differs("docker_volume_type", ""),
  has_volume_zone: differs("volume_availability_zone", ""),
  has_boot_volume: differs("boot_volume_size", 0),
  has_boot_volume_type: differs("boot_volume_type", ""),
  enables_port_security: differs("enable_port_security", false),
};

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

/**
 * With an attachment as a resource, Heat would detach the volume first, which Nova refuses while the server's host is
 * down. This way the server is deleted first, and that always works.
 */
const disk = (resource: string, bootIndex: number): object =>
  when(`has_${resource}`, [{ volume_id: ref(resource), boot_index: bootIndex, delete_on_termination: false }], []);

const address = attr("port", "fixed_ips", 0, "ip_address");
const floatingIp = attr("floating_ip", "floating_ip_address");
const volumeZone = when("has_volume_zone", param("volume_availability_zone"));

export function machineTemplate({ engine, role, newUser }: MachineKind): Template {
  const isMaster = role === "master";
  const image = param(isMaster ? "master_image" : "node_image");
  const addresses = addressOutputs[engine][isMaster ? "primary" : "workers"];
  return template({
    description: `One machine of a Keelson ${engine} cluster. Change it through Keelson.`,
    parameters: { ...magnumParameters(Number(isMaster), Number(!isMaster)), ...ownParameters },
    conditions,
    resources: {
      port: {
        type: "OS::Neutron::Port",
        properties: {
          name: param("server_name"),
          network: param("fixed_network"),
          fixed_ips: when("has_subnet", [{ subnet: param("fixed_subnet") }]),
          security_groups: param("security_groups"),
          port_security_enabled: when("enables_port_security", true),
        },
      },
      boot_volume: {
        type: "OS::Cinder::Volume",
        condition: "has_boot_volume",
        properties: {
          name: { list_join: ["-", [param("server_name"), "boot"]] },
          image,
          size: param("boot_volume_size"),
          volume_type: when("has_boot_volume_type", param("boot_volume_type")),
          availability_zone: volumeZone,
        },
      },
      volume: {
        type: "Keelson::Volume",
        condition: "has_volume",
        properties: {
          name: param("server_name"),
          size: param("docker_volume_size"),
          volume_type: when("has_volume_type", param("docker_volume_type")),
          availability_zone: volumeZone,
        },
      },
      server: {
        type: "OS::Nova::Server",
        properties: {
          name: param("server_name"),
          image: when("has_boot_volume", null, image),
          flavor: param(isMaster ? "master_flavor" : "node_flavor"),
          block_device_mapping_v2: { list_concat: [disk("boot_volume", 0), disk("volume", -1)] },
          metadata: { "keelson-cluster": param("cluster_uuid"), "keelson-machine": param("machine") },
          key_name: when("has_key", param("ssh_key_name")),
          availability_zone: when("has_zone", param("availability_zone")),
          networks: [{ port: ref("port") }],
          scheduler_hints: when("has_server_group", { group: param("server_group") }),
          user_data: userData(newUser),
          user_data_format: "RAW",
        },
      },
      floating_ip: {
        type: "Keelson::FloatingIp",
        properties: { floating_network: param("external_network"), port_id: ref("port") },
      },
      ...(isMaster && {
        member: {
          type: "Keelson::PoolMember",
          properties: { pool: param("pool"), subnet: param("fixed_subnet"), address, protocol_port: param("api_port") },
        },
      }),
    },
    outputs: {
      id: ref("server"),
      address,
      floating_ip: floatingIp,
      volume: when("has_volume", ref("volume")),
      [addresses]: [floatingIp],
      [`${addresses}_private`]: [address],
      ...(isMaster && { api_address: firstOf([floatingIp, address]) }),
    },
  });
}
