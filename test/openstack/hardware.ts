/**
 * What the stand-ins really run. A server is a test host with sshd, set up as its user data says. Its security groups
 * are enforced, a floating IP is NAT that the host does not see, a volume is a loop device, and a balancer forwards TCP.
 */
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { parse } from "yaml";
import { Mutex } from "../../src/system/concurrency.ts";
import type { Lan } from "../support/hosts.ts";
import { succeed } from "../support/site.ts";
import { firewallOf } from "./security-groups.ts";

export class Hardware {
  private readonly filtering = new Mutex();

  constructor(
    private readonly lan: Lan,
    private readonly resources,
  ) {}

  async open() {
    await succeed(["ip", "route", "add", "10.78.0.0/24", "dev", "testlan"]);
    await this.lan.firewall(`table ip testlan {
      map floating { type ipv4_addr : ipv4_addr; }
      chain floating { type nat hook output priority -100; dnat to ip daddr map @floating; }
    }`);
  }

  async boot(server) {
    const config = parse(server.properties.user_data);
    const user = config.users?.[1] ?? { name: "debian", ...config };
    const keys = user.ssh_authorized_keys.join("\n");
    server.host = await this.lan.boot(server.properties.name, server.port.number, user.name, keys);
    server.undo = () => this.lan.remove(server.host);
    await this.resources.booted(server.host);
  }

  async attach(volume) {
    if (!volume.server.host) return;
    if (!volume.device) {
      const file = join(this.lan.directory, `${volume.id}.volume`);
      await succeed(["truncate", `--size=${volume.properties.size}G`, file]);
      volume.device = (await succeed(["losetup", "--find", "--show", file])).trim();
      volume.undo = () => succeed(["losetup", "--detach", volume.device]);
    }
    await volume.server.host.attach(volume.device, `virtio-${volume.id.slice(0, 20)}`);
  }

  async float(floating, { address }) {
    const change = (verb, mapping) =>
      this.lan.firewall(
        `${verb} element ip testlan floating { ${mapping} }\n${verb} element ip testlan hidden { ${address} }`,
      );
    await change("add", `${floating.address} : ${address}`);
    floating.undo = () => change("delete", floating.address);
  }

  async holdAddress(balancer) {
    await succeed(["ip", "address", "add", `${balancer.address}/32`, "dev", "lo"]);
    balancer.undo = () => succeed(["ip", "address", "delete", `${balancer.address}/32`, "dev", "lo"]);
  }

  listen(listener) {
    const { all } = this.resources;
    const { loadbalancer, protocol_port } = listener.properties;
    const isMember = ({ properties }) => all.get(properties.pool)?.properties.listener === listener.id;
    const server = createServer({ allowHalfOpen: true }, (client) => {
      const member = this.resources.ofType("Octavia::PoolMember").find(isMember)?.properties;
      if (!member) return client.destroy();
      const backend = connect({ host: member.address, port: member.protocol_port, allowHalfOpen: true });
      for (const socket of [client, backend]) socket.on("error", () => [client, backend].map((each) => each.destroy()));
      client.pipe(backend).pipe(client);
    }).listen(protocol_port, all.get(loadbalancer).address);
    listener.undo = () => void server.close();
  }

  /** Only hosts whose rules differ are touched, which keeps a large cluster's start quick. */
  enforceSecurityGroups() {
    return this.filtering.run(async () => {
      const isRunning = (server) => server.host && !server.isOff && this.resources.all.has(server.id);
      for (const server of this.resources.ofType("Nova::Server")) {
        const script = isRunning(server) && firewallOf(this.resources, server.port);
        if (!script || script === server.firewall) continue;
        // A server may be deleted meanwhile.
        await server.host.firewall(script).catch((error) => {
          if (isRunning(server)) throw error;
        });
        server.firewall = script;
      }
    });
  }
}
