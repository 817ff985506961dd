/** A project's quotas, with the names, the defaults and the refusals of the real services. */
import type { Inventory } from "./inventory.ts";
import { rulesIn } from "./security-groups.ts";

const defaults = {
  instances: 10,
  cores: 20,
  ram: 51_200,
  server_groups: 10,
  server_group_members: 10,
  network: 100,
  subnet: 100,
  port: 500,
  router: 10,
  floatingip: 50,
  security_group: 10,
  security_group_rule: 100,
  volumes: 10,
  gigabytes: 1000,
  load_balancer: -1,
};

/** Every project has the security group `default`, with its four rules. */
const usedFromTheStart = { security_group: 1, security_group_rule: 4 };

function complaint(name, { wanted, used, limit }) {
  switch (name) {
    case "instances":
    case "cores":
    case "ram":
      return `Quota exceeded for ${name}: Requested ${wanted}, but already used ${used} of ${limit} ${name} (HTTP 403)`;
    case "server_groups":
      return "Quota exceeded, too many server groups. (HTTP 403)";
    case "volumes":
      return `Maximum number of volumes allowed (${limit}) exceeded for quota 'volumes'. (HTTP 413)`;
    case "gigabytes":
      return `Requested volume or snapshot exceeds allowed gigabytes quota. Requested ${wanted}G, quota is ${limit}G and ${used}G has been consumed. (HTTP 413)`;
    case "load_balancer":
      return "Quota has been met for resources: Load Balancer (HTTP 403)";
    default:
      return `Quota exceeded for resources: ['${name}'].`;
  }
}

export class Quotas {
  /** Each project has these limits. -1 means that there is none. */
  readonly limits = { ...defaults };
  defaultProject;

  constructor(
    private readonly inventory: Inventory,
    private readonly resources: () => object[],
  ) {}

  reset() {
    Object.assign(this.limits, defaults);
  }

  used(project = this.defaultProject) {
    const own = this.resources().filter((resource) => resource.project === project);
    return this.sum(own, usedFromTheStart);
  }

  /** Throws unless the project has room for these, in place of any that have the same ids. */
  check(added) {
    const [{ project }] = added;
    const others = this.resources().filter(
      (resource) => resource.project === project && !added.some(({ id }) => id === resource.id),
    );
    const used = this.sum(others, usedFromTheStart);
    for (const [name, wanted] of Object.entries(this.sum(added))) {
      const limit = this.limits[name];
      if (wanted > 0 && limit >= 0 && used[name] + wanted > limit)
        throw new Error(complaint(name, { wanted, used: used[name], limit }));
    }
    const groupOf = ({ properties }) => properties.scheduler_hints?.group;
    const limit = this.limits.server_group_members;
    for (const group of added.flatMap((resource) => groupOf(resource) ?? []))
      if (limit >= 0 && others.filter((other) => groupOf(other) === group).length >= limit)
        throw new Error("Quota exceeded, too many servers in group (HTTP 403)");
  }

  private sum(resources, start = {}) {
    const total = Object.fromEntries(Object.keys(defaults).map((name) => [name, start[name] ?? 0]));
    for (const resource of resources)
      for (const [name, amount] of Object.entries(this.takenBy(resource))) total[name] += amount;
    return total;
  }

  private takenBy(resource) {
    const { type, properties } = resource;
    switch (type.slice("OS::".length)) {
      case "Nova::Server": {
        const { vcpus, ram } = this.inventory.sizeOf(properties.flavor);
        return { instances: 1, cores: vcpus, ram };
      }
      case "Nova::ServerGroup":
        return { server_groups: 1 };
      case "Neutron::Net":
        return { network: 1 };
      case "Neutron::Subnet":
        // The port is that of its DHCP server.
        return { subnet: 1, port: 1 };
      case "Neutron::Port":
      case "Neutron::RouterInterface":
        return { port: 1 };
      case "Neutron::Router":
        return { router: 1 };
      case "Neutron::FloatingIP":
        return { floatingip: 1 };
      case "Neutron::SecurityGroup":
        return { security_group: 1, security_group_rule: rulesIn(resource).length };
      case "Neutron::SecurityGroupRule":
        return { security_group_rule: 1 };
      case "Cinder::Volume":
        return { volumes: 1, gigabytes: properties.size };
      case "Octavia::LoadBalancer":
        return { load_balancer: 1, port: 1 };
      default:
        return {};
    }
  }
}
