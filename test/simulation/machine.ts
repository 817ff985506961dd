/** A simulated machine: a fake disk and systemd, the real agent, and the way to the rest of the world. */

import { Agent } from "../../src/agent/agent.ts";
import { sha256 } from "../../src/system/digest.ts";
import { silentLogger } from "../../src/system/logger.ts";
import { FakeContainerd } from "../../src/testing/fake-containerd.ts";
import { FakeSystem } from "../../src/testing/fake-system.ts";
import { simulatedUserCharms } from "./charm-runtime.ts";
import { MachineNetwork } from "./machine-network.ts";
import { memoize, parseJson, parseUrl } from "./memoize.ts";
import { Process } from "./process.ts";
import { MachineStores } from "./stores.ts";

const refused = { status: 0, body: "connection refused" };
const healthPorts = {
  10248: "kubelet",
  10256: "kube-proxy",
  10257: "kube-controller-manager",
  10259: "kube-scheduler",
  10260: "keelson-token-webhook",
};

const hashOf = memoize(sha256);
const backendsIn = memoize((config) => [...config.matchAll(/^ {2}server ([\d.]+)/gm)].map(([, address]) => address));
const checkTokenIn = memoize((config) => /Bearer ([\w-]+)/.exec(config)?.[1] ?? "");

export class SimulatedMachine {
  system: FakeSystem;
  powered = false;
  boots = 0;
  /** How long it is off when it reboots itself. */
  rebootTime = 8000;
  agent?: Process;
  readonly network: MachineNetwork;
  readonly stores: MachineStores;
  private isSilenced = false;
  readonly containerd = new FakeContainerd();

  constructor(
    private readonly world,
    readonly name: string,
    public address: string,
    readonly credentials,
  ) {
    this.system = new FakeSystem(world.clock);
    this.network = new MachineNetwork(world, this);
    this.stores = new MachineStores(world, this.system);
    this.system.systemd.onChange = (service) => this.onServiceChange(service);
    this.system.systemd.onReboot = () => this.reboot();
    this.system.outside = {
      run: (command) => this.run(command),
      missing: (parts) => this.network.missing(parts),
      request: (request) => this.request(request),
      stream: (request, onData, onEnd) => {
        if (this.request({ ...request, url: new URL("/readyz", request.url).href }).status !== 200)
          return world.clock.after(1, onEnd);
        // The only endpoints that anything watches are those of the DNS pods.
        return world.kubernetes.watch(request.url.replace("/endpointslices", "/pods"), onData);
      },
      lookup: () => (world.kubernetes.dnsAnswers ? ["10.96.0.1"] : []),
    };
  }

  get routes() {
    return this.network.routes;
  }

  /** As `nft flush ruleset` does. */
  flushFirewall() {
    this.network.tables.clear();
  }

  /** From now on, any service whose command holds this text crashes as it starts. */
  crashOn(text, complaint = `unknown flag: ${text}`) {
    this.system.systemd.badSettings.set(text, complaint);
  }

  /** As `systemctl disable --now keelson-agent` does. All else on the machine carries on. */
  silenceAgent() {
    this.isSilenced = true;
    this.agent?.kill();
  }

  resumeAgent() {
    this.isSilenced = false;
    this.startAgent();
  }

  /** As a new lease after a reboot does. */
  changeAddress(address) {
    this.powerOff();
    this.address = address;
    this.powerOn();
  }

  runs(service) {
    return this.powered && this.system.systemd.running(service) !== undefined;
  }

  get isControlPlane() {
    return this.system.systemd.services.has("kube-apiserver");
  }

  versionOf(service) {
    const path = this.system.systemd.services.get(service)?.command.split(" ")[0];
    return this.world.programs.get(this.system.read(path))?.split("@")[1];
  }

  /** The token with which a service was started. */
  tokenOf(service) {
    const kubeconfig = this.system.systemd.services
      .get(service)
      ?.files.get(`/etc/keelson/kubernetes/${service}.kubeconfig`);
    return kubeconfig && parseJson(kubeconfig).users[0].user.token;
  }

  servesApi() {
    return this.runs("kube-apiserver") && this.world.etcd.serves(this);
  }

  get tokenHashes() {
    return parseJson(this.system.read("/etc/keelson/kubernetes/token-hashes.json") ?? "{}");
  }

  accepts(token) {
    return this.runs("keelson-token-webhook") && hashOf(token) in this.tokenHashes;
  }

  /** The API servers behind this machine's port 6443. */
  apiServers() {
    if (this.isControlPlane) return this.servesApi() ? [this] : [];
    const config = this.runs("keelson-api-proxy")
      ? this.system.systemd.running("keelson-api-proxy").files.get("/etc/keelson/kubernetes/haproxy.cfg")
      : "";
    const backends = backendsIn(config).map((address) => this.world.machineAt(address));
    const ready = backends.filter((machine) => machine?.passesCheck(checkTokenIn(config)));
    // While none passes the proxy's check, it tries the first.
    return ready.length > 0 ? ready : backends.slice(0, 1).filter((machine) => machine?.servesApi());
  }

  passesCheck(token) {
    if (!this.servesApi()) return false;
    if (token) return this.accepts(token);
    return !this.system.systemd.running("kube-apiserver").command.includes("--anonymous-auth=false");
  }

  kubeletIsHeard() {
    const token = this.tokenOf("kubelet");
    return this.runs("kubelet") && this.apiServers().some((server) => !token || server.accepts(token));
  }

  powerOn() {
    if (this.powered) return;
    this.powered = true;
    // As in a container, the kernel's boot id stays the same.
    this.system.files.set("/proc/sys/kernel/random/boot_id", "kernel\n");
    this.system.files.set("/proc/1/stat", `1 (systemd) ${"0 ".repeat(19)}${++this.boots} 0`);
    this.system.files.delete("/run/reboot-required");
    this.system.boot();
    this.startAgent();
  }

  powerOff() {
    this.powered = false;
    this.agent?.kill();
    this.network.clear();
  }

  /** As `systemctl reboot` does, it goes down a moment later. A provider that finds it off may start it sooner. */
  private reboot() {
    const { clock, machines, promises } = this.world;
    const { boots } = this;
    clock.after(100, () => {
      if (!this.powered || this.boots !== boots) return;
      promises.onReboot(this);
      this.powerOff();
      clock.after(this.rebootTime, () => machines.get(this.name) === this && this.boots === boots && this.powerOn());
    });
  }

  /** As systemd would, it comes back a second after a crash. */
  startAgent() {
    const { world } = this;
    if (!this.powered || this.isSilenced || this.agent?.alive) return;
    const agent = new Process(world, () =>
      world.clock.after(1000, () => this.agent === agent && !agent.held && this.startAgent()),
    );
    this.agent = agent;
    const system = agent.guard(
      this.system,
      ["write", "remove", "link", "install", "run", "request", "lookup", "missing"],
      2,
    );
    const options = {
      system,
      charms: world.charms,
      userCharms: simulatedUserCharms(system),
      logger: silentLogger,
      random: world.random,
      connect: () => world.dial(this.credentials, agent),
    };
    new Agent(options)
      .run(new AbortController().signal)
      .catch((error) => world.violate(`the agent threw: ${error.stack}`));
  }

  private onServiceChange(service) {
    const running = this.runs(service);
    if (service === "etcd" && running) this.world.etcd.onStart(this);
    if (running) this.network.onStart(service);
    this.world.promises.onServiceChange(this, service, running);
  }

  private run(command) {
    this.world.kubernetes.storage.run(this, command);
    this.stores.run(command);
    return this.network.run(command) ?? this.containerd.run(command) ?? this.world.etcd.run(this, command);
  }

  /** The enforcer is well if an API server knows its credentials, and its role is bound. */
  private enforcerHealth(url) {
    if (!this.runs("keelson-network-policy")) return refused;
    if (url.endsWith("/livez")) return { status: 200, body: "{}" };
    const { token } = parseJson(this.system.read("/etc/keelson/network-policy/access.json"));
    const binding = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/keelson:network-policy";
    const isKnown = this.apiServers().some((server) => !token || server.accepts(token));
    if (isKnown && this.world.kubernetes.applied.has(binding)) return { status: 200, body: "{}" };
    return { status: 503, body: JSON.stringify({ with: "api", cause: isKnown ? "Forbidden" : "Unauthorized" }) };
  }

  private request({ url, method = "GET", headers, body, socket }) {
    if (socket?.includes("network-policy")) return this.enforcerHealth(url);
    const { hostname, port, pathname } = parseUrl(url);
    if (port === "2380") return this.world.etcd.answerPeer(this, this.world.machineAt(hostname));
    if (port === "2379")
      return this.world.etcd.answer(hostname === "127.0.0.1" ? this : this.world.machineAt(hostname), pathname, body);
    if (port !== "6443") return this.runs(healthPorts[port]) ? { status: 200, body: "ok" } : refused;
    const servers =
      hostname === "127.0.0.1"
        ? this.apiServers()
        : [this.world.machineAt(hostname)].filter((machine) => machine?.servesApi());
    const server = servers[Math.floor(this.world.random() * servers.length)];
    if (!server) return refused;
    const token = headers?.authorization?.slice("Bearer ".length);
    if (token && !server.accepts(token)) return { status: 401, body: "Unauthorized" };
    if (pathname.endsWith("/endpointslices")) {
      return { status: 200, body: JSON.stringify({ items: [{ endpoints: this.world.kubernetes.dnsEndpoints }] }) };
    }
    return this.world.kubernetes.answer(method, url, body);
  }
}
