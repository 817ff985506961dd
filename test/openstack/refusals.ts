/** What the real services refuse, quotas aside, in their own words. Heat's own validation comes before all of this. */
import { allRulesOf, digestOf, hasPorts, membersOf, protocolOf, ruleOf, rulesIn } from "./security-groups.ts";

function refuse(message): never {
  throw new Error(message);
}

/** Heat makes a mapping with no `boot_index` the one to boot from. */
export const isBootDevice = ({ boot_index }) => (boot_index ?? 0) === 0;

function checkRule(rule) {
  if (rule.port_range_min === null && rule.port_range_max === null) return;
  if (!rule.protocol) refuse("Must also specify protocol if port range is given.");
  if (!hasPorts(rule) && protocolOf(rule) !== 1) refuse(`Ports cannot be specified for protocol ${protocolOf(rule)}.`);
}

function checkImage(name, inventory) {
  const image = inventory.find("image", name) ?? refuse(`No images matching {'name': '${name}'}.`);
  if (image.status !== "active") refuse(`Image ${name} is not active. (HTTP 400)`);
}

function checkFreeVolume(id, resources) {
  const volume = resources.all.get(id) ?? refuse(`Volume ${id} could not be found. (HTTP 404)`);
  if (volume.server) refuse(`Invalid volume: volume ${id} status must be available to reserve. (HTTP 400)`);
  return volume;
}

function balancerOf({ properties }, resources) {
  const parent = resources.all.get(properties.loadbalancer ?? properties.listener);
  return parent.type === "OS::Octavia::LoadBalancer" ? parent : balancerOf(parent, resources);
}

const unsupportedByOvn = (what) =>
  refuse(`Provider 'ovn' does not support a requested option: OVN provider does not support ${what} (HTTP 501)`);

/** These apply to a new resource, and those of Neutron and Octavia to a changed one too. */
const beforeMaking = {
  "Nova::Server": ({ properties }, { inventory, resources }) => {
    const { availability_zone: zone, flavor, image, networks } = properties;
    if (zone && !inventory.zones.includes(zone)) refuse("The requested availability zone is not available (HTTP 400)");
    if (image && inventory.sizeOf(flavor).disk === 0)
      refuse("Only volume-backed servers are allowed for flavors with zero disk. (HTTP 403)");
    for (const { port } of networks ?? [])
      if (resources.ofType("Nova::Server").some((server) => port && server.port?.id === port))
        refuse(`Port ${port} is still in use. (HTTP 409)`);
    for (const mapping of properties.block_device_mapping_v2 ?? []) {
      if (mapping.image) checkImage(mapping.image, inventory);
      if (mapping.image && !mapping.volume_size)
        refuse("Images with destination_type 'volume' need to have a non-zero size specified (HTTP 400)");
      if (mapping.volume_id && !checkFreeVolume(mapping.volume_id, resources).properties.image && isBootDevice(mapping))
        refuse(`Block Device ${mapping.volume_id} is not bootable. (HTTP 400)`);
    }
  },

  "Cinder::Volume": ({ properties: { availability_zone: zone, image } }, { inventory }) => {
    if (zone && !inventory.volumeZones.includes(zone)) refuse(`Availability zone '${zone}' is invalid. (HTTP 400)`);
    if (image) checkImage(image, inventory);
  },

  "Cinder::VolumeAttachment": ({ properties }, { resources }) => checkFreeVolume(properties.volume_id, resources),

  "Neutron::Port": ({ properties }, { resources }) => {
    // Only a network's owner may set this, and the network `shared` is the operator's.
    if (properties.network === "shared" && typeof properties.port_security_enabled === "boolean")
      refuse("(rule:create_port and rule:create_port:port_security_enabled) is disallowed by policy");
    if (properties.security_groups?.length > 0 && !resources.isSecured(properties))
      refuse("Port security must be enabled and port must have an IP address in order to use security groups.");
  },

  "Neutron::SecurityGroup": (group) => rulesIn(group).forEach(checkRule),

  "Neutron::SecurityGroupRule": ({ properties }, { resources }) => {
    const rule = ruleOf(properties);
    checkRule(rule);
    if (allRulesOf(resources, properties.security_group).some((other) => digestOf(other) === digestOf(rule)))
      refuse("Security group rule already exists.");
  },

  "Octavia::LoadBalancer": ({ properties: { provider } }, { inventory }) => {
    if (provider && !inventory.balancerProviders.includes(provider))
      refuse(`Provider '${provider}' is not enabled. (HTTP 400)`);
  },

  "Octavia::Listener": (listener, { resources }) => {
    if (balancerOf(listener, resources).provider !== "ovn") return;
    const { protocol, allowed_cidrs } = listener.properties;
    if (!["TCP", "UDP", "SCTP"].includes(protocol)) unsupportedByOvn(`${protocol} protocol`);
    if (allowed_cidrs?.length > 0) unsupportedByOvn("allowed_cidrs option");
  },

  "Octavia::Pool": (pool, { resources }) => {
    const { provider } = balancerOf(pool, resources);
    const algorithm = pool.properties.lb_algorithm;
    if (provider === "ovn" && algorithm !== "SOURCE_IP_PORT") unsupportedByOvn(`${algorithm} algorithm`);
    if (provider === "amphora" && algorithm === "SOURCE_IP_PORT")
      refuse(
        `Provider 'amphora' does not support a requested option: Amphora provider does not support ${algorithm} algorithm. (HTTP 501)`,
      );
  },
};

/** The ports, balancers and router interfaces that have an address in a subnet. */
function usersOf(subnet, resources) {
  const isOnIt = ({ network, fixed_ips }) =>
    fixed_ips?.length > 0 ? fixed_ips.some((each) => each.subnet === subnet.id) : network === subnet.properties.network;
  return [
    ...resources.ofType("Neutron::Port").filter(({ properties }) => isOnIt(properties)),
    ...resources.ofType("Octavia::LoadBalancer").filter(({ properties }) => properties.vip_subnet === subnet.id),
    ...resources.ofType("Neutron::RouterInterface").filter(({ properties }) => properties.subnet === subnet.id),
  ];
}

const beforeDeleting = {
  "Cinder::Volume": ({ server }) => server && refuse("Volume in use"),

  "Neutron::SecurityGroup": ({ id }, { resources }) =>
    membersOf(resources, id).length > 0 && refuse(`Security Group ${id} in use.`),

  "Neutron::Net": ({ id }, { resources }) =>
    resources.ofType("Neutron::Port").some(({ properties }) => properties.network === id) &&
    refuse(`Unable to complete operation on network ${id}. There are one or more ports still in use on the network.`),

  "Neutron::Subnet": (subnet, { resources }) =>
    usersOf(subnet, resources).length > 0 &&
    refuse(
      `Unable to complete operation on subnet ${subnet.id}: One or more ports have an IP allocation from this subnet.`,
    ),

  "Neutron::RouterInterface": ({ properties: { subnet, router } }, { resources }) => {
    const ports = resources.all.has(subnet) ? usersOf(resources.all.get(subnet), resources).map(({ id }) => id) : [];
    if (resources.ofType("Neutron::FloatingIP").some(({ properties }) => ports.includes(properties.port_id)))
      refuse(
        `Router interface for subnet ${subnet} on router ${router} cannot be deleted, as it is required by one or more floating IPs.`,
      );
  },
};

/** Throws what the service would answer. A resource that is being changed comes with its new properties. */
export function checkChange(verb, resource, cloud) {
  const type = resource.type.slice("OS::".length);
  if (verb === "delete") beforeDeleting[type]?.(resource, cloud);
  else if (verb === "create" || /^(Neutron|Octavia)::/.test(type)) beforeMaking[type]?.(resource, cloud);
}
