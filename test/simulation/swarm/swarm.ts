/** A model of one swarm's replicated state: its raft members, nodes and tasks, with the checks that the real one makes. */

/** How long Swarm takes to notice things, in milliseconds. */
const unreachableAfter = 8000;
const downAfter = 15_000;
const election = 4000;
const taskStop = 1500;

export const answer = (value = {}) => ({ status: 200, body: JSON.stringify(value) });
export const refusal = (status, message) => ({ status, body: JSON.stringify({ message }) });

export class FakeSwarm {
  readonly createdAt: string;
  readonly nodes = new Map();
  /** The ids of the nodes that vote. */
  readonly raft = new Set<string>();
  /** Each service's count of replicas, and how long its tasks take to stop. */
  readonly services = new Map<string, { replicas: number; stopsIn?: number }>();
  readonly configs = new Set<string>();
  tasks = [];
  tokens;
  /** Every change that a client has asked for. */
  writes = 0;
  private spec = {};
  private version = 1;
  private leader?: string;
  private electedAt = 0;
  private isRotating = false;

  constructor(
    private readonly world,
    readonly id: string,
  ) {
    this.createdAt = new Date(world.clock.now()).toISOString();
    this.renewTokens();
  }

  private get now() {
    return this.world.clock.now();
  }

  private renewTokens() {
    this.tokens = { Worker: this.world.newId("worker-token"), Manager: this.world.newId("manager-token") };
  }

  /** The daemon that is this node now. */
  daemonOf(id) {
    return this.world.daemons.find((daemon) => daemon.isUp && daemon.swarm === this && daemon.nodeId === id);
  }

  /** A manager is known by its address, so one that has moved is not found. */
  votes(id) {
    const daemon = this.daemonOf(id);
    const isFound = daemon && !daemon.isCutOff && daemon.advertised === daemon.machine.address;
    return Boolean(this.raft.has(id) && daemon?.hasLog && !daemon.isStunted && (isFound || this.raft.size === 1));
  }

  hasQuorum(members = [...this.raft]) {
    return members.filter((id) => this.votes(id)).length > members.length / 2;
  }

  get hasLeader() {
    return this.hasQuorum() && this.votes(this.leader) && this.now >= this.electedAt;
  }

  /** As the leader sees it, which is some seconds behind. */
  private isReachable(id) {
    return this.now - this.nodes.get(id).votedAt < unreachableAfter;
  }

  private canRemove(id) {
    const staying = [...this.raft].filter((other) => other !== id);
    return staying.filter((other) => this.isReachable(other)).length > staying.length / 2;
  }

  admit(name, address, role) {
    const id = this.world.newId("node");
    const { now } = this;
    const Spec = { Role: role, Availability: "active", Labels: {} };
    this.nodes.set(id, {
      id,
      name,
      address,
      Spec,
      version: 1,
      state: "ready",
      createdAt: now,
      heardAt: now,
      votedAt: now,
    });
    if (role === "manager") this.raft.add(id);
    this.leader ??= id;
    this.world.onNodeEvent(this);
    return id;
  }

  /** `docker swarm init --force-new-cluster`. */
  shrinkTo(id) {
    for (const other of this.raft) if (other !== id) this.nodes.get(other).Spec.Role = "worker";
    this.raft.clear();
    this.raft.add(id);
  }

  tick() {
    if (!this.hasQuorum()) this.leader = "none";
    else if (!this.votes(this.leader)) {
      this.leader = [...this.raft].find((id) => this.votes(id));
      this.electedAt = this.now + (this.raft.size > 1 ? election : 0);
    }
    if (!this.hasLeader) return;
    for (const node of this.nodes.values()) this.observe(node);
    if ([...this.nodes.values()].every(({ state }) => state === "ready")) this.isRotating = false;
    this.schedule();
  }

  private observe(node) {
    const { id, Spec } = node;
    const before = JSON.stringify(this.describe(node));
    const daemon = this.daemonOf(id);
    const isHeard = daemon && (!daemon.isCutOff || this.votes(id));
    if (isHeard) node.heardAt = this.now;
    if (this.votes(id)) node.votedAt = this.now;
    if (isHeard) node.state = "ready";
    else if (this.now - node.heardAt >= downAfter) node.state = "down";
    if (Spec.Role === "worker" && this.raft.has(id) && this.canRemove(id)) {
      this.raft.delete(id);
      if (!this.hasQuorum() && !this.world.promises.excused)
        this.world.violate(`demoting ${node.name} lost the quorum`);
    }
    if (Spec.Role === "manager" && isHeard) this.raft.add(id);
    if (isHeard) daemon.takeRole(this.raft.has(id) ? "manager" : "worker");
    if (JSON.stringify(this.describe(node)) === before) return;
    node.version++;
    this.world.onNodeEvent(this);
  }

  private schedule() {
    const isFit = (node) => node?.state === "ready" && node.Spec.Availability !== "drain";
    for (const task of this.tasks) if (!isFit(this.nodes.get(task.node))) task.stopAt ??= this.now + task.stopsIn;
    const hasEnded = ({ node, stopAt }) => !this.nodes.has(node) || (stopAt <= this.now && this.daemonOf(node));
    this.tasks = this.tasks.filter((task) => !hasEnded(task));
    const load = ({ id }) => this.tasks.filter(({ node }) => node === id).length;
    for (const [service, { replicas, stopsIn = taskStop }] of this.services) {
      if (this.tasks.filter((task) => task.service === service && !task.stopAt).length >= replicas) continue;
      const [node] = [...this.nodes.values()].filter(isFit).sort((a, b) => load(a) - load(b));
      if (node) this.tasks.push({ id: this.world.newId("task"), service, node: node.id, stopsIn });
    }
  }

  private describe({ id, name, address, Spec, version, state, createdAt }) {
    const Reachability = this.isReachable(id) ? "reachable" : "unreachable";
    return {
      ID: id,
      CreatedAt: new Date(createdAt).toISOString(),
      Version: { Index: version },
      Spec,
      Description: { Hostname: name },
      Status: { State: state },
      ManagerStatus: this.raft.has(id)
        ? { Leader: id === this.leader, Reachability, Addr: `${address}:2377` }
        : undefined,
    };
  }

  private updateNode(node, version, Spec) {
    if (version !== node.version) return refusal(500, "update out of sequence");
    if (node.Spec.Role === "manager" && Spec.Role === "worker") {
      if (this.raft.size === 1) return refusal(400, "attempting to demote the last manager of the swarm");
      if (!this.canRemove(node.id)) return refusal(400, "this would result in a loss of quorum");
    }
    node.Spec = Spec;
    node.version++;
    this.world.onNodeEvent(this);
    return answer();
  }

  private removeNode({ id }) {
    if (this.raft.has(id)) return refusal(400, `node ${id} is a member of the raft cluster`);
    this.nodes.delete(id);
    this.world.onNodeEvent(this);
    return answer();
  }

  private update(version, spec) {
    if (version !== this.version) return refusal(500, "update out of sequence");
    this.isRotating ||= spec.CAConfig.ForceRotate > (this.spec.CAConfig?.ForceRotate ?? 0);
    this.spec = spec;
    this.version++;
    this.renewTokens();
    return answer();
  }

  private tasksOn([node]) {
    return this.tasks
      .filter((task) => task.node === node)
      .map(({ id, service, stopAt, stopsIn }) => ({
        ID: id,
        ServiceID: service,
        DesiredState: stopAt ? "shutdown" : "running",
        Spec: { ContainerSpec: { StopGracePeriod: stopsIn * 1e6 } },
        Status: { State: "running" },
      }));
  }

  /** The leader's answer to a call that a manager has passed on. */
  answer(method, { pathname, searchParams }: URL, body) {
    const [, kind, id] = pathname.split("/");
    const version = Number(searchParams.get("version"));
    if (method !== "GET") this.writes++;
    if (pathname === "/swarm/update") return this.update(version, body);
    if (kind === "swarm")
      return answer({
        ID: this.id,
        CreatedAt: this.createdAt,
        Version: { Index: this.version },
        Spec: this.spec,
        JoinTokens: this.tokens,
        RootRotationInProgress: this.isRotating,
      });
    if (kind === "tasks") return answer(this.tasksOn(JSON.parse(searchParams.get("filters")).node));
    if (kind === "services") return answer({ Spec: { Name: id } });
    if (kind === "configs") return answer([...this.configs.add(body.Name)]);
    if (!id) return answer([...this.nodes.values()].map((node) => this.describe(node)));
    const node = this.nodes.get(id);
    if (!node) return refusal(404, `node ${id} not found`);
    if (method === "GET") return answer(this.describe(node));
    return method === "DELETE" ? this.removeNode(node) : this.updateNode(node, version, body);
  }
}
