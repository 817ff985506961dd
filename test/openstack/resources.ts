/**
 * What the stand-ins do. A server is a test host with sshd, set up as its user data says. Its security groups are
 * enforced, a floating IP is NAT that the host does not see, a volume is a loop device, and a balancer forwards TCP.
 */
import { randomUUID } from "node:crypto";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { parse } from "yaml";
import { Mutex } from "../../src/system/concurrency.ts";
import type { Lan } from "../support/hosts.ts";
import { succeed } from "../support/site.ts";

export class Resources {
  readonly all = new Map();
  /** Every change, as `create OS::Nova::Server <name>`. */
  readonly history = [];
  /** Awaited before each change, which fails if it throws. */
  before = async (_change: string) => undefined;
  private lastAddress = 20;
  private readonly filtering = new Mutex();

  constructor(private readonly lan: Lan) {}

  ofType(type) {
    return [...this.all.values()].filter((resource) => resource.type === `OS::${type}`);
  }

  get servers() {
    return Object.fromEntries(this.ofType("Nova::Server").map(({ properties, id }) => [properties.name, id]));
  }

  hostOf(name) {
    return this.all.get(this.servers[name]).host;
  }

  async open() {
    await succeed(["ip", "route", "add", "10.78.0.0/24", "dev", "testlan"]);
    await this.lan.firewall(`table ip testlan {
      map floating { type ipv4_addr : ipv4_addr; }
      chain floating { type nat hook output priority -100; dnat to ip daddr map @floating; }
    }`);
  }

  async answer({ verb, type, id = randomUUID(), properties }) {
    const resource = this.all.get(id) ?? { id, type, properties };
    const change = `${verb} ${type} ${resource.properties?.name ?? ""}`.trim();
    await this.before(change);
    this.history.push(change);
    let attributes = {};
    if (verb === "create") {
      attributes = (await this.makers[type.slice("OS::".length)]?.(resource, properties)) ?? {};
      this.all.set(id, resource);
    } else if (verb === "update") Object.assign(resource.properties, properties);
    else {
      this.all.delete(id);
      await resource.undo?.();
    }
    if (/Server$|SecurityGroup$/.test(type)) await this.filtering.run(() => this.enforceSecurityGroups());
    return { id, ...attributes };
  }

  async close() {
    for (const resource of [...this.all.values()].reverse()) await resource.undo?.();
  }

  private readonly makers = {
    "Neutron::Port": (port) => {
      port.number = ++this.lastAddress;
      port.address = `10.77.0.${port.number}`;
      return { fixed_ips: [{ ip_address: port.address }] };
    },

    "Nova::Server": async (server, { name, networks, user_data }) => {
      const config = parse(user_data);
      const user = config.users?.[1] ?? { name: "debian", ...config };
      server.port = this.all.get(networks[0].port);
      server.host = await this.lan.boot(name, server.port.number, user.name, user.ssh_authorized_keys.join("\n"));
      server.undo = () => this.lan.remove(server.host);
    },

    "Neutron::FloatingIP": async (floating, { port_id }) => {
      const { number, address } = this.all.get(port_id);
      await this.lan.firewall(
        `add element ip testlan floating { 10.78.0.${number} : ${address} }\nadd element ip testlan hidden { ${address} }`,
      );
      floating.undo = () => this.lan.firewall(`delete element ip testlan floating { 10.78.0.${number} }`);
      return { floating_ip_address: `10.78.0.${number}` };
    },

    "Cinder::Volume": async (volume, { size }) => {
      const file = join(this.lan.directory, `${volume.id}.volume`);
      await succeed(["truncate", `--size=${size}G`, file]);
      volume.device = (await succeed(["losetup", "--find", "--show", file])).trim();
      volume.undo = () => succeed(["losetup", "--detach", volume.device]);
    },

    "Cinder::VolumeAttachment": (_, { instance_uuid, volume_id }) =>
      this.all.get(instance_uuid).host.attach(this.all.get(volume_id).device, `virtio-${volume_id.slice(0, 20)}`),

    "Octavia::LoadBalancer": async (balancer) => {
      this.makers["Neutron::Port"](balancer);
      await succeed(["ip", "address", "add", `${balancer.address}/32`, "dev", "lo"]);
      balancer.undo = () => succeed(["ip", "address", "delete", `${balancer.address}/32`, "dev", "lo"]);
      return { vip_address: balancer.address, vip_port_id: balancer.id };
    },

    "Octavia::Listener": (listener, { loadbalancer, protocol_port }) => {
      const server = createServer({ allowHalfOpen: true }, (client) => {
        const [{ properties }] = this.ofType("Octavia::PoolMember");
        const backend = connect({ host: properties.address, port: properties.protocol_port, allowHalfOpen: true });
        for (const socket of [client, backend])
          socket.on("error", () => [client, backend].map((each) => each.destroy()));
        client.pipe(backend).pipe(client);
      }).listen(protocol_port, this.all.get(loadbalancer).address);
      listener.undo = () => void server.close();
    },
  };

  private async enforceSecurityGroups() {
    const membersOf = (group) =>
      this.ofType("Neutron::Port").filter(({ properties }) => properties.security_groups.includes(group));
    for (const { host, port } of this.ofType("Nova::Server")) {
      const rules = port.properties.security_groups.flatMap((group) =>
        (this.all.get(group)?.properties.rules ?? []).map(({ protocol, port_range_min, port_range_max, ...from }) => {
          const sources =
            from.remote_mode === "remote_group_id"
              ? membersOf(from.remote_group_id ?? group).map(({ address }) => address)
              : [from.remote_ip_prefix];
          return `ip saddr { ${sources} } ${protocol} dport ${port_range_min}-${port_range_max} accept`;
        }),
      );
      const chain = [
        "type filter hook prerouting priority -150",
        "iifname != eth0 accept",
        "ct state established,related accept",
        ...rules,
        "drop",
      ];
      // A server may be deleted meanwhile.
      await host
        .firewall(`table ip cloud\ndelete table ip cloud\ntable ip cloud { chain groups { ${chain.join("; ")}; }; }`)
        .catch((error) => {
          if (this.ofType("Nova::Server").some((server) => server.host === host)) throw error;
        });
    }
  }
}
