/** A model of dockerd on one machine. Like the real one, it reads its swarm directory only when it starts. */
import { dropInPath, hookPath } from "../../../src/charms/swarm/docker/start-hook.ts";
import { heldSettings, raftLog, settingsFile, swarmState } from "../../../src/charms/swarm/node/state.ts";
import { decodeJson } from "../../../src/interfaces/encoding.ts";
import { answer, type FakeSwarm, refusal } from "./swarm.ts";

export const logFile = `${raftLog}/0.wal`;
export const certificateFile = `${swarmState}/certificates/swarm-node.crt`;
export const forwarding = "/proc/sys/net/ipv4/ip_forward";
export const refused = { status: 0, body: "connection refused" };

const rules = `*nat
:PREROUTING ACCEPT [0:0]
:DOCKER - [0:0]
-A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER
COMMIT
`;
const bridge = { Id: "bridge", Options: { "com.docker.network.bridge.name": "docker0" } };
const panic = `panic: tocommit(9) is out of range [lastIndex(0)]. Was the raft log corrupted, truncated, or lost?
github.com/coreos/etcd/raft.(*raftLog).commitTo()`;
const noLeader = "The swarm does not have a leader. It's possible that too few managers are online.";

export class FakeDockerd {
  swarm?: FakeSwarm;
  nodeId?: string;
  advertised?: string;
  /** It has the swarm's log in memory. */
  hasLog = false;
  /** Its swarm port drops all packets. The API's port and the agent are not affected. */
  isCutOff = false;
  hasRules = false;
  /** Its log names no manager, so it waits for a leader for good. */
  isStunted = false;
  readonly volumes = new Set<string>();
  /** The running containers that are no service's task. */
  readonly containers = new Set<string>();
  private error = "";
  private isPanicking = false;
  private readonly watchers = new Set<{ type: string; onData(): void; onEnd(): void }>();

  constructor(
    private readonly world,
    readonly machine,
  ) {}

  private get files(): Map<string, string> {
    return this.machine.system.files;
  }

  get isUp() {
    return this.machine.runs("docker");
  }

  /** Whether a call through this daemon reaches the swarm's leader. */
  get isInQuorum() {
    return Boolean(this.swarm?.votes(this.nodeId) && this.swarm.hasLeader);
  }

  private forget() {
    this.swarm = undefined;
    this.nodeId = undefined;
    this.advertised = undefined;
    this.hasLog = false;
    this.isStunted = false;
    this.error = "";
  }

  stop() {
    this.containers.clear();
    for (const { onEnd } of this.watchers) this.world.clock.after(1, onEnd);
    this.watchers.clear();
    this.forget();
  }

  start() {
    const { files } = this;
    const { crashing } = this.machine.system.systemd;
    if (this.isPanicking) crashing.delete("docker");
    this.forget();
    const isGuarded = files.has(dropInPath) && files.get(hookPath);
    if (isGuarded && !files.get(logFile) && files.delete(settingsFile)) files.set(heldSettings, "");
    const crash = this.loadSwarm();
    this.isPanicking = crash !== undefined;
    if (crash) crashing.set("docker", crash);
    if (!this.isUp) return;
    this.hasRules = true;
    files.set("/var/run/docker.pid", this.world.newId("pid"));
    files.set(forwarding, "1\n");
  }

  /** systemd starts it again after each crash. */
  tick() {
    if (this.isPanicking && this.machine.powered) this.start();
  }

  /** Returns its last words, if it crashes. */
  private loadSwarm() {
    const { files, world } = this;
    if (!files.has(settingsFile) || !files.has(certificateFile)) return;
    const settings = decodeJson(files.get(settingsFile));
    if (!settings) return "Error starting cluster component: invalid character";
    this.advertised = settings.address;
    const certificate = decodeJson(files.get(certificateFile));
    const log = files.get(logFile);
    if (!certificate) this.error = "error while loading TLS certificate: invalid PEM-encoded private key";
    else if (log === "garbage") this.error = "can't initialize raft node: irreparable WAL error: walpb: crc mismatch";
    if (this.error) return;
    const swarm = world.swarms[certificate.swarm];
    this.isStunted = log === "stunted";
    if (certificate.role === "manager" && log !== "whole" && !this.isStunted) {
      if (log !== undefined || swarm.raft.size > 1) return panic;
      return void this.found(swarm.id);
    }
    this.swarm = swarm;
    this.nodeId = certificate.node;
    this.hasLog = certificate.role === "manager";
  }

  private enter(swarm, role) {
    const { name, address } = this.machine;
    this.swarm = swarm;
    this.advertised = address;
    this.nodeId = swarm.admit(name.toUpperCase(), address, role);
    this.files.set(settingsFile, JSON.stringify({ address, JoinInProgress: false }));
    this.saveRole(role);
    return answer();
  }

  private saveRole(role) {
    const swarm = this.world.swarms.indexOf(this.swarm);
    this.files.set(certificateFile, JSON.stringify({ swarm, node: this.nodeId, role }));
    this.hasLog = role === "manager";
    if (this.hasLog) this.files.set(logFile, "whole");
    else this.files.delete(logFile);
  }

  takeRole(role) {
    if (this.hasLog !== (role === "manager")) this.saveRole(role);
  }

  /** With no log it founds a swarm by itself, under the id that is in its certificate. */
  found(id = this.world.newId("swarm")) {
    return this.enter(this.world.newSwarm(id), "manager");
  }

  private join({ RemoteAddrs: [address], JoinToken }) {
    const manager = this.world.daemonAt(address.split(":")[0]);
    if (this.isCutOff || !manager?.isInQuorum) return refusal(503, "connection error");
    const { swarm } = manager;
    const role = Object.keys(swarm.tokens).find((key) => swarm.tokens[key] === JoinToken);
    if (!role) return refusal(400, "A valid join token is necessary to join this cluster");
    if (this.files.has(certificateFile)) this.world.violate(`${this.machine.name} joined with an old certificate`);
    return this.enter(swarm, role.toLowerCase());
  }

  leave() {
    this.forget();
    for (const path of [...this.files.keys()]) if (path.startsWith(`${swarmState}/`)) this.files.delete(path);
    return answer();
  }

  private info() {
    const { swarm, error, nodeId } = this;
    const Cluster = this.isInQuorum ? { ID: swarm.id, CreatedAt: swarm.createdAt } : { ID: "" };
    return {
      NodeID: nodeId ?? "",
      NodeAddr: this.advertised ?? "",
      LocalNodeState: error ? "error" : swarm ? "active" : "inactive",
      ControlAvailable: this.hasLog,
      Error: error || (this.hasLog && !this.isInQuorum ? noLeader : ""),
      Cluster: this.hasLog ? Cluster : undefined,
    };
  }

  private answerItself(path, body) {
    const hasSwarm = Boolean(this.swarm || this.error);
    if (path === "/_ping") return { ...answer(), headers: { "api-version": "1.41" } };
    if (path === "/info") return answer({ Swarm: this.info() });
    if (path === "/networks") return answer([bridge]);
    if (path === "/networks/bridge") return answer(bridge);
    if (path === "/volumes") return answer({ Volumes: [...this.volumes].map((Name) => ({ Name, Scope: "local" })) });
    if (path === "/containers/json")
      return answer([...this.containers].map((name) => ({ Id: name, Names: [`/${name}`], State: "running" })));
    if (path === "/swarm/init" || path === "/swarm/join") {
      if (hasSwarm) return refusal(503, "This node is already part of a swarm.");
      return path === "/swarm/init" ? this.found() : this.join(body);
    }
    if (path !== "/swarm/leave") return;
    if (this.swarm === this.world.swarms[0] && this.swarm?.raft.has(this.nodeId) && !this.world.state.cluster.restore)
      this.world.violate(`${this.machine.name} left while the quorum counted it`);
    return hasSwarm ? this.leave() : refusal(503, "This node is not part of a swarm");
  }

  answer({ url, method = "GET", body, timeout = 10_000 }) {
    if (!this.isUp) return refused;
    const target = new URL(url.replace("/v1.41/", "/"));
    const waitsForLeader = this.isStunted && ["/info", "/networks"].includes(target.pathname);
    const own = waitsForLeader ? undefined : this.answerItself(target.pathname, decodeJson(body));
    if (own) return own;
    if (!this.hasLog) return refusal(503, "This node is not a swarm manager.");
    if (this.isInQuorum) return this.swarm.answer(method, target, decodeJson(body));
    return new Promise((resolve) => this.world.clock.after(timeout, () => resolve({ status: 0, body: "timed out" })));
  }

  watch(url, onData, onEnd) {
    if (!this.isUp) return this.world.clock.after(1, onEnd);
    const [type] = JSON.parse(new URL(url).searchParams.get("filters")).type;
    const watcher = { type, onData, onEnd };
    this.watchers.add(watcher);
    return () => {
      watcher.onEnd = () => undefined;
      this.watchers.delete(watcher);
    };
  }

  emit(type) {
    for (const watcher of this.watchers) if (watcher.type === type) this.world.clock.after(1, watcher.onData);
  }

  /** The commands that the charms run on a swarm's node. */
  run([program, ...args]) {
    const { files } = this;
    if (args.includes("--version")) return { stdout: "Docker version 20.10.24" };
    if (program === "stat") return { stdout: files.get(logFile) === "stunted" ? "100" : "64000000" };
    if (program === "iptables-save") return { stdout: this.hasRules ? rules : "" };
    if (program === "iptables-restore") this.hasRules = files.get(args.at(-1)).includes("-j DOCKER");
    if (program === "sysctl") files.set(forwarding, "1\n");
    if (program === "ip") {
      const eth0 = { ifname: "eth0", mtu: 1500, addr_info: [{ local: this.machine.address }] };
      return { stdout: JSON.stringify([eth0, { ifname: "docker0", flags: ["UP"] }]) };
    }
    if (program !== "mv") return;
    const target = args[0].split("=")[1];
    for (const [path, content] of [...files]) {
      if (!args.some((source) => path === source || path.startsWith(`${source}/`))) continue;
      files.delete(path);
      files.set(path.replace(swarmState, target), content);
    }
  }
}
