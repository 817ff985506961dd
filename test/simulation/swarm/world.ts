/** A world whose machines run Docker, with the promises that a swarm must keep and the faults that it can suffer. */
import { settingsFile, swarmState } from "../../../src/charms/swarm/node/state.ts";
import { limitOf } from "../../../src/model/plan/permits.ts";
import { World } from "../world.ts";
import { certificateFile, FakeDockerd, forwarding, logFile, refused } from "./dockerd.ts";
import { FakeSwarm } from "./swarm.ts";

const removeUnder = (files, directory) => {
  for (const path of [...files.keys()]) if (path.startsWith(`${directory}/`)) files.delete(path);
};

/** What can happen to a swarm directory. */
export const damages = {
  emptied: (files) => removeUnder(files, swarmState),
  "bad certificate": (files) => files.set(certificateFile, "garbage"),
  "bad settings": (files) => files.set(settingsFile, "garbage"),
  "no settings": (files) => files.delete(settingsFile),
  "no log": (files) => removeUnder(files, `${swarmState}/raft`),
  "bad log": (files) => files.set(logFile, "garbage"),
  "short log": (files) => files.set(logFile, "short"),
  "stunted log": (files) => files.set(logFile, "stunted"),
};

/** After the others, the log can still be used. */
export const fatalDamages = Object.keys(damages).filter((kind) => !kind.endsWith("settings"));

export class SwarmWorld extends World {
  /** The first is the cluster's. Any other is a fault, unless the test has founded it. */
  readonly swarms: FakeSwarm[] = [];
  /** The configs whose creation a manager has acknowledged. */
  readonly acknowledged: string[] = [];
  /** The volumes and containers that a plan has listed. */
  readonly listed = new Set<string>();
  private readonly dockerds = new WeakMap();
  private ids = 0;
  private isClosed = false;

  constructor(seed = 0) {
    super(seed);
    const { start, destroy } = this.provider;
    this.provider.start = async (cluster, record, agent) => {
      const node = await start(cluster, record, agent);
      if (!this.daemonOn(record.name)) this.installDocker(this.machines.get(record.name));
      return node;
    };
    this.provider.destroy = (cluster, record) => {
      this.beforeDestroy(this.daemonOn(record.name), record);
      return destroy(cluster, record);
    };
    this.tickSwarms();
  }

  get swarm() {
    return this.swarms[0];
  }

  get daemons(): FakeDockerd[] {
    return [...this.machines.values()].flatMap((machine) => this.dockerds.get(machine) ?? []);
  }

  daemonOn(name): FakeDockerd {
    return this.dockerds.get(this.machines.get(name));
  }

  daemonAt(address) {
    return this.daemons.find(({ machine }) => machine.address === address);
  }

  newId(kind) {
    return `${kind}-${++this.ids}`;
  }

  newSwarm(id) {
    if (this.swarm && !this.promises.excused) this.violate("a second swarm was founded");
    this.swarms.push(new FakeSwarm(this, id));
    return this.swarms.at(-1);
  }

  onNodeEvent(swarm) {
    for (const daemon of this.daemons) if (daemon.swarm === swarm) daemon.emit("node");
  }

  private installDocker(machine) {
    const daemon = new FakeDockerd(this, machine);
    this.dockerds.set(machine, daemon);
    const serving = ({ url, socket }) => {
      const other = socket ? daemon : this.daemonAt(new URL(url).hostname);
      return socket || other?.machine.runs("keelson-docker-api") ? other : undefined;
    };
    machine.system.outside = {
      run: (command) => daemon.run(command),
      request: (request) => serving(request)?.answer(request) ?? refused,
      stream: (request, onData, onEnd) =>
        serving(request)?.watch(request.url, onData, onEnd) ?? this.clock.after(1, onEnd),
    };
    const { onReboot } = machine.system.systemd;
    machine.system.systemd.onReboot = () => {
      const { swarm, nodeId } = daemon;
      if (swarm.tasks.some(({ node }) => node === nodeId)) this.violate(`${machine.name} was rebooted with no drain`);
      const others = [...swarm.raft].filter((id) => id !== nodeId && swarm.votes(id));
      if (swarm.raft.size >= 3 && swarm.votes(nodeId) && others.length <= swarm.raft.size / 2)
        this.violate(`rebooting ${machine.name} lost the quorum`);
      onReboot();
    };
    machine.system.systemd.onChange = (service) => {
      if (service !== "docker") return;
      if (machine.system.systemd.services.get(service).running) return daemon.start();
      this.onDockerStop(daemon);
      daemon.stop();
    };
  }

  private assertListed(machine, names) {
    for (const name of names) if (!this.listed.has(name)) this.violate(`${name} was lost with ${machine}, unlisted`);
  }

  private onDockerStop({ machine, swarm, nodeId, containers, hasLog }) {
    if (this.promises.excused || !swarm) return;
    // A plan says so when a node did not answer, and the user then confirms the loss of whatever runs there.
    if (!this.listed.has("*")) this.assertListed(machine.name, containers);
    if (swarm.tasks.some(({ node }) => node === nodeId))
      this.violate(`Docker stopped on ${machine.name} with no drain`);
    if (hasLog && swarm.raft.size >= 3 && !swarm.hasQuorum())
      this.violate(`stopping Docker on ${machine.name} lost the quorum`);
  }

  private beforeDestroy(daemon, { name, forced }) {
    if (!daemon) return;
    this.assertListed(name, daemon.volumes);
    // A forced removal is confirmed as the loss of all that runs there.
    if (!forced && !this.listed.has("*")) this.assertListed(name, daemon.containers);
    const { swarm } = this;
    if (!swarm?.raft.has(daemon.nodeId)) return;
    if (!forced) this.violate(`${name} was destroyed while it was a manager`);
    const others = [...swarm.raft].filter((id) => id !== daemon.nodeId && swarm.votes(id));
    if (others.length <= swarm.raft.size / 2) this.violate(`destroying ${name} lost the quorum`);
  }

  private tickSwarms() {
    for (const daemon of this.daemons) daemon.tick();
    for (const swarm of this.swarms) swarm.tick();
    this.checkDrains();
    if (!this.isClosed) this.clock.after(500, () => this.tickSwarms());
  }

  private checkDrains() {
    if (!this.state?.exists || !this.swarm || this.promises.excused) return;
    const drained = this.daemons.filter(({ nodeId }) => this.swarm.nodes.get(nodeId)?.Spec.Availability === "drain");
    for (const [name, group] of Object.entries(this.state.cluster.spec.nodeGroups)) {
      const count = drained.filter(({ machine }) => this.state.get("machine", machine.name)?.group === name).length;
      if (count > limitOf(group)) this.violate(`${count} nodes of ${name} were drained at once`);
    }
  }

  /** As a user's client would, through each manager whose API takes it. */
  write() {
    for (const daemon of this.daemons) {
      if (!daemon.machine.runs("keelson-docker-api") || !daemon.isInQuorum) continue;
      const Name = this.newId("config");
      daemon.answer({ url: "http://docker/configs/create", method: "POST", body: JSON.stringify({ Name }) });
      this.acknowledged.push(Name);
    }
  }

  /** Docker is stopped meanwhile, unless `isLive`, so that it finds the damage when it starts. */
  damage(name, kind: keyof typeof damages, isLive = false) {
    const { system } = this.machines.get(name);
    const { excused } = this.promises;
    this.promises.excused = true;
    if (!isLive) system.systemd.stop("docker");
    this.promises.excused = excused;
    damages[kind](system.files);
    if (!isLive) system.systemd.start("docker");
  }

  flushFirewall(name) {
    this.daemonOn(name).hasRules = false;
    this.machines.get(name).system.files.set(forwarding, "0\n");
  }

  /** The controller follows a worker's address, and this is the write by which it does. */
  async changeAddress(name, address) {
    const isFollowed = () => this.state.get("machine", name).node.address === address;
    this.machines.get(name).address = address;
    while (!isFollowed()) {
      const { node } = this.state.get("machine", name);
      const follow = (draft) => draft.update("machine", name, { node: { ...node, address } });
      if (this.controllerProcess.alive)
        void this.controller.deps.store.transact(this.state.cluster.uuid, "test", follow);
      await this.clock.advance(1000);
    }
  }

  async call(method, params, landed?) {
    const result = await super.call(method, params, landed);
    for (const { action, kind, name } of (params?.dryRun && result?.changes) || [])
      if (action === "remove" && (kind === "volume" || kind === "pod")) this.listed.add(name);
    return result;
  }

  close() {
    this.isClosed = true;
    super.close();
  }
}
