/** A simulated machine's routes and firewall, and what a pod on it can reach. */

export class MachineNetwork {
  /** The protocol of the route to each subnet. */
  readonly routes = new Map();
  /** The nftables tables that hold their rules. */
  readonly tables = new Set();
  /** A rule of the host's owner, which Keelson leaves alone, drops all that pods send on. */
  dropsPods = false;

  constructor(
    private readonly world,
    private readonly machine,
  ) {}

  clear() {
    this.routes.clear();
    this.tables.clear();
  }

  get reachesServices() {
    return this.tables.has("ip kube-proxy") && !this.dropsPods;
  }

  onStart(service) {
    if (service === "kube-proxy") this.tables.add("ip kube-proxy");
    if (/^keelson-(bridge|vxlan)$/.test(service)) this.apply(service.slice("keelson-".length));
  }

  missing({ nftables = [], iptables = [], routes }) {
    const tables = [...nftables.map(({ table }) => table), ...iptables.map(() => "ip kube-proxy")];
    return [
      ...tables.filter((table) => !this.tables.has(table)),
      ...[...(routes?.destinations ?? [])].filter((subnet) => this.routes.get(subnet) !== `${routes.protocol}`),
    ];
  }

  /** Answers the commands that concern it, and nothing for the others. */
  run(command) {
    const line = command.join(" ");
    if (line.startsWith("ip -json")) {
      const link = { ifname: "eth0", mtu: this.world.mtu, addr_info: [{ local: this.machine.address }] };
      return { stdout: JSON.stringify([link]) };
    }
    if (command[0] === "nsenter") return this.probe(JSON.parse(command.at(-1)));
    if (line.startsWith("ip route flush")) this.flushRoutes(command.at(-1));
    if (line.startsWith("nft delete table")) this.tables.delete(command.slice(3).join(" "));
    if (line.endsWith("apply.sh")) this.apply(line.split("/").at(-2));
  }

  private probe({ dns }) {
    const isUnanswered = dns && !this.world.kubernetes.dnsAnswers;
    const hop = this.reachesServices ? isUnanswered && "dns" : "service";
    return { stdout: hop ? JSON.stringify({ hop, cause: "ETIMEDOUT" }) : "" };
  }

  private flushRoutes(protocol) {
    for (const [subnet, held] of this.routes) if (held === protocol) this.routes.delete(subnet);
  }

  private apply(network) {
    const read = (name) => this.machine.system.read(`/etc/keelson/${network}/${name}`);
    const protocol = /proto (\d+)/.exec(read("apply.sh"))[1];
    this.flushRoutes(protocol);
    for (const [, subnet] of read("ip.batch").matchAll(/^route replace (\S+) /gm)) this.routes.set(subnet, protocol);
    this.tables.add(`ip keelson-${network}`);
  }
}
