/**
 * One machine's stack. It is never updated, because Heat looks a server's image, flavor and key pair up again on every
 * update, and fails once the cloud has retired one.
 */
import type { Spec } from "../../../spec/spec.ts";
import { addressOutputs, type TemplateGroup } from "../template-definition.ts";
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
const disk = (resource: string, bootIndex: number): object => ({
  volume_id: ref(resource),
  boot_index: bootIndex,
  delete_on_termination: false,
});

const address = attr("port", "fixed_ips", 0, "ip_address");
const floatingIp = attr("floating_ip", "floating_ip_address");

export function machineTemplate(
  { engine, role, newUser }: MachineKind,
  values: Readonly<Record<string, unknown>>,
): Template {
  // What is not set is left out, since Heat would turn a null into an empty name or `false`, and send that.
  const ifSet = (name: string, value: unknown = param(name)): unknown => (values[name] ? value : undefined);
  const isMaster = role === "master";
  const image = param(isMaster ? "master_image" : "node_image");
  const addresses = addressOutputs[engine][isMaster ? "primary" : "workers"];
  const disks = [ifSet("boot_volume_size", disk("boot_volume", 0)), ifSet("docker_volume_size", disk("volume", -1))];

  const resources: Record<string, Resource> = {
    port: {
      type: "OS::Neutron::Port",
      properties: {
        name: param("server_name"),
        network: param("fixed_network"),
        fixed_ips: ifSet("fixed_subnet", [{ subnet: param("fixed_subnet") }]),
        security_groups: param("security_groups"),
        port_security_enabled: ifSet("enable_port_security"),
      },
    },
    server: {
      type: "OS::Nova::Server",
      properties: {
        name: param("server_name"),
        image: values.boot_volume_size ? undefined : image,
        flavor: param(isMaster ? "master_flavor" : "node_flavor"),
        block_device_mapping_v2: disks.filter(Boolean),
        metadata: { "keelson-cluster": param("cluster_uuid"), "keelson-machine": param("machine") },
        key_name: ifSet("ssh_key_name"),
        availability_zone: ifSet("availability_zone"),
        networks: [{ port: ref("port") }],
        scheduler_hints: ifSet("server_group", { group: param("server_group") }),
        user_data: userData(newUser),
        user_data_format: "RAW",
      },
    },
    floating_ip: {
      type: "Keelson::FloatingIp",
      properties: { floating_network: param("external_network"), port_id: ref("port") },
    },
  };
  if (values.boot_volume_size)
    resources.boot_volume = {
      type: "OS::Cinder::Volume",
      properties: {
        name: { list_join: ["-", [param("server_name"), "boot"]] },
        image,
        size: param("boot_volume_size"),
        volume_type: ifSet("boot_volume_type"),
        availability_zone: ifSet("volume_availability_zone"),
      },
    };
  if (values.docker_volume_size)
    resources.volume = {
      type: "Keelson::Volume",
      properties: {
        name: param("server_name"),
        size: param("docker_volume_size"),
        volume_type: ifSet("docker_volume_type"),
        availability_zone: ifSet("volume_availability_zone"),
      },
    };
  if (isMaster)
    resources.member = {
      type: "Keelson::PoolMember",
      properties: { pool: param("pool"), subnet: param("fixed_subnet"), address, protocol_port: param("api_port") },
    };

  return template({
    description: `One machine of a Keelson ${engine} cluster. Change it through Keelson.`,
    parameters: { ...magnumParameters(Number(isMaster), Number(!isMaster)), ...ownParameters },
    resources,
    outputs: {
      id: ref("server"),
      address,
      floating_ip: floatingIp,
      ...(resources.volume && { volume: ref("volume") }),
      [addresses]: [floatingIp],
      [`${addresses}_private`]: [address],
      ...(isMaster && { api_address: firstOf([floatingIp, address]) }),
    },
  });
}
