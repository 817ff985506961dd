/** What the stand-ins hold, and how they answer Heat's requests to make, change and delete it. */
import { randomUUID } from "node:crypto";
import type { Lan } from "../support/hosts.ts";
import { Hardware } from "./hardware.ts";
import type { Inventory } from "./inventory.ts";
import { Quotas } from "./quotas.ts";
import { checkChange, isBootDevice } from "./refusals.ts";
import { allRulesOf } from "./security-groups.ts";

const addresses = { first: 21, last: 250 };

export class Resources {
  readonly all = new Map();
  /** Every change, as `create OS::Nova::Server <name>`. */
  readonly history = [];
  /** Every change that the stand-ins refused, in the same form, with the reason after a colon. */
  readonly refused = [];
  readonly quotas: Quotas;
  /** Awaited before each change, which fails if it throws. */
  before = async (_change: string) => undefined;
  /** Which servers get a test host, in a cloud that has any. */
  boots = (_name: string) => true;
  /** Awaited when a test host has booted, before Heat is told. */
  booted = async (_host) => undefined;
  /** What is being made counts towards the quotas already. */
  private readonly building = new Set();
  private readonly hardware?: Hardware;
  private lastNumber = addresses.last;

  constructor(
    private readonly inventory: Inventory,
    lan?: Lan,
  ) {
    this.quotas = new Quotas(inventory, () => [...this.all.values(), ...this.building]);
    this.hardware = lan && new Hardware(lan, this);
  }

  ofType(type) {
    return [...this.all.values()].filter((resource) => resource.type === `OS::${type}`);
  }

  get servers() {
    return Object.fromEntries(this.ofType("Nova::Server").map(({ properties, id }) => [properties.name, id]));
  }

  hostOf(name) {
    return this.all.get(this.servers[name]).host;
  }

  /** They are in Neutron's own form. */
  ingressRulesOf(group) {
    return allRulesOf(this, group).filter(({ direction }) => direction === "ingress");
  }

  /** The rule is one of the group's own `rules`, or was made on its own. */
  async deleteRule(group, id) {
    const type = "OS::Neutron::SecurityGroupRule";
    if (this.all.has(id)) return void (await this.answer({ verb: "delete", type, id }));
    await this.before(`delete ${type}`);
    this.history.push(`delete ${type}`);
    group.deletedRules = [...(group.deletedRules ?? []), id];
    await this.hardware?.enforceSecurityGroups();
  }

  /** A port has its network's setting, unless it has one of its own. */
  isSecured({ network, port_security_enabled }) {
    const ofNetwork = this.all.get(network)?.properties.port_security_enabled;
    return port_security_enabled ?? ofNetwork ?? this.inventory.hasPortSecurity(network);
  }

  /** Nova can still delete the server, but can detach no volume from it. */
  async killHypervisorOf(name) {
    const server = this.all.get(this.servers[name]);
    server.isHypervisorDown = true;
    server.isOff = true;
    await server.host?.powerOff();
  }

  reset() {
    this.before = async () => undefined;
    this.boots = () => true;
    this.booted = async () => undefined;
    for (const server of this.ofType("Nova::Server")) server.isHypervisorDown = false;
  }

  async open() {
    await this.hardware?.open();
  }

  async answer({ verb, type, id = randomUUID(), project, properties }) {
    const resource = this.all.get(id) ?? { id, type, project, properties };
    if (verb === "delete" && !this.all.has(id)) return { id };
    if (verb === "update" && !this.all.has(id)) throw new Error(`${type} ${id} could not be found. (HTTP 404)`);
    const change = `${verb} ${type} ${resource.properties.name ?? ""}`.trim();
    if (verb === "delete" && this.all.get(resource.properties.instance_uuid)?.isHypervisorDown) {
      const conflict = "Service is unavailable at this time. (HTTP 409)";
      this.refused.push(`${change}: ${conflict}`);
      return { conflict };
    }
    await this.before(change);
    const volumes = verb === "create" ? this.volumesMadeWith(resource) : [];
    try {
      const wanted = { ...resource, properties: { ...resource.properties, ...properties } };
      checkChange(verb, wanted, { inventory: this.inventory, resources: this });
      if (verb === "create" || (verb === "update" && (properties.rules || properties.size || properties.flavor)))
        this.quotas.check([wanted, ...volumes]);
    } catch (error) {
      this.refused.push(`${change}: ${error.message}`);
      throw error;
    }
    this.history.push(change);
    let attributes = {};
    if (verb === "create") attributes = await this.create(resource, volumes);
    else if (verb === "update") this.update(resource, properties);
    else await this.delete(resource);
    // A port matters only once it has a server, and one that has gone does no harm in another host's rules.
    if (/SecurityGroup/.test(type) || /^(create OS::Nova::Server|update OS::Neutron::Port)$/.test(`${verb} ${type}`))
      await this.hardware?.enforceSecurityGroups();
    return { id, ...attributes };
  }

  async close() {
    for (const resource of [...this.all.values()].reverse()) await resource.undo?.();
  }

  /** Nova asks Cinder for a volume for each mapping that names an image. */
  private volumesMadeWith({ project, properties }) {
    return (properties.block_device_mapping_v2 ?? [])
      .filter(({ image }) => image)
      .map((mapping) => ({
        id: randomUUID(),
        type: "OS::Cinder::Volume",
        project,
        properties: { image: mapping.image, size: mapping.volume_size },
        mapping,
      }));
  }

  private async create(resource, volumes) {
    for (const volume of volumes) this.all.set(volume.id, volume);
    this.building.add(resource);
    try {
      const attributes = await this.makers[resource.type.slice("OS::".length)]?.(
        resource,
        resource.properties,
        volumes,
      );
      this.all.set(resource.id, resource);
      return attributes;
    } finally {
      this.building.delete(resource);
    }
  }

  private update(resource, properties) {
    Object.assign(resource.properties, properties);
    if (resource.type !== "OS::Neutron::SecurityGroup" || !("rules" in properties)) return;
    // Heat deletes every rule of the group, whoever made it, and makes those of the template.
    resource.deletedRules = [];
    this.dropRules(({ security_group }) => security_group === resource.id);
  }

  private dropRules(isAffected) {
    for (const { id, properties } of this.ofType("Neutron::SecurityGroupRule"))
      if (isAffected(properties)) this.all.delete(id);
  }

  private async delete(resource) {
    this.all.delete(resource.id);
    this.dropRules(({ security_group, remote_group }) => [security_group, remote_group].includes(resource.id));
    await resource.undo?.();
    for (const volume of this.ofType("Cinder::Volume")) {
      if (volume.server !== resource && volume.attachment !== resource) continue;
      const goesWithServer = volume.mapping?.delete_on_termination;
      Object.assign(volume, { server: undefined, attachment: undefined, mapping: undefined });
      if (goesWithServer) await this.delete(volume);
    }
  }

  /** Addresses are given in turn, so that one is used again as late as possible. */
  private giveAddress(resource) {
    const taken = new Set([...this.all.values(), ...this.building].map(({ number }) => number));
    for (let tries = addresses.first; tries <= addresses.last; tries++) {
      this.lastNumber = this.lastNumber < addresses.last ? this.lastNumber + 1 : addresses.first;
      if (!taken.has(this.lastNumber))
        return Object.assign(resource, { number: this.lastNumber, address: `10.77.0.${this.lastNumber}` });
    }
    throw new Error("No more IP addresses available on the network.");
  }

  private readonly makers = {
    "Neutron::Port": (port) => ({ fixed_ips: [{ ip_address: this.giveAddress(port).address }] }),

    "Nova::Server": async (server, { name, networks, block_device_mapping_v2: mappings }, made) => {
      server.port = this.all.get(networks?.[0]?.port);
      const given = (mappings ?? [])
        .filter(({ volume_id }) => volume_id)
        .map((mapping) => Object.assign(this.all.get(mapping.volume_id), { mapping }));
      const volumes = [...made, ...given].map((volume) => Object.assign(volume, { server }));
      server.bootVolume = volumes.find(({ mapping }) => isBootDevice(mapping));
      if (this.boots(name)) await this.hardware?.boot(server);
      for (const volume of volumes) if (volume !== server.bootVolume) await this.hardware?.attach(volume);
    },

    "Neutron::FloatingIP": async (floating, { port_id }) => {
      const port = this.all.get(port_id);
      floating.address = `10.78.0.${(port ?? this.giveAddress(floating)).number}`;
      if (port) await this.hardware?.float(floating, port);
      return { floating_ip_address: floating.address };
    },

    "Cinder::VolumeAttachment": async (attachment, { instance_uuid, volume_id }) => {
      const volume = Object.assign(this.all.get(volume_id), { server: this.all.get(instance_uuid), attachment });
      await this.hardware?.attach(volume);
    },

    "Octavia::LoadBalancer": async (balancer, { provider }) => {
      balancer.provider = provider ?? this.inventory.balancerProviders[0];
      this.giveAddress(balancer);
      await this.hardware?.holdAddress(balancer);
      return { vip_address: balancer.address, vip_port_id: balancer.id, provider: balancer.provider };
    },

    "Octavia::Listener": (listener) => this.hardware?.listen(listener),
  };
}
