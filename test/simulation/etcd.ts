/**
 * A model of etcd: its membership with the checks that the real one makes, each member's data on its machine's disk,
 * and a history of the writes that were acknowledged. No member that serves may lack one of those.
 */
import type { EtcdMember } from "../../src/charms/kubernetes/etcd/client.ts";
import {
  dropsFormerMembers,
  harmOfStart,
  hasCommand,
  hasV2Request,
  minorOf,
  refusalOfData,
  unknownFlag,
} from "./etcd-versions.ts";
import { parseUrl } from "./memoize.ts";

const memberDirectory = "/var/lib/etcd/data/member";
const walPath = `${memberDirectory}/wal/0.wal`;
const bootstrapPath = "/etc/keelson/etcd/bootstrap.env";
const refused = { status: 0, body: "connection refused" };
const refuse = (message) => ({ status: 400, body: JSON.stringify({ message }) });
const addressOf = (member) => parseUrl(member.peerURLs[0]).hostname;

/** What one founding began. As in the real one, a second founding from the same file has the same ids as the first. */
interface Cluster {
  readonly id: string;
  members: EtcdMember[];
  log: number[];
  /** The index of the raft log, which also counts the entries that change nothing. */
  index: number;
  /** The index of the last request to the v2 store. */
  lastV2Request: number;
  /** The minor of the cluster's version, and since when all members have run a later one. */
  minor: number;
  outgrownAt?: number;
  /** The value of the one key that Keelson writes itself. */
  generation?: string;
  /** A restore has put another in its place. */
  isReplaced?: boolean;
}

const emptyCluster = (id, members, minor): Cluster => ({ id, members, log: [], index: 0, lastV2Request: 0, minor });
/** The leader looks at the members' versions this often, and each member at its storage's. */
const versionInterval = 4000;
/** Here one request that changes nothing stands for this many. */
const emptyEntries = 100;

/** A member's data. The file on the machine's disk holds its index in `disks`. */
interface Disk {
  readonly cluster: Cluster;
  readonly ID: string;
  /** How much of the cluster's log it has. */
  length: number;
  damaged?: boolean;
  /** Its hash is not that of the others. */
  differs?: boolean;
  /** The last version that ran on it, the cluster's minor as it knows it, and when it came to know that. */
  version?: string;
  clusterMinor: number;
  toldAt?: number;
  /** The index of its last raft snapshot. */
  snapshotAt: number;
  hasV2Keys?: boolean;
  /** Its v3 store lists members that its v2 store does not, as after a restore by 3.4. */
  hasFormerMembers?: boolean;
  /** It was made from this snapshot, with this token, and no member has been started on it yet. */
  unstarted?: { token: string; snapshot: string };
}

export class FakeEtcd {
  /** The writes that a client was told had succeeded. */
  acknowledged: number[] = [];
  /** While this is set, every snapshot fails its check. */
  spoilsSnapshots = false;
  /** Set by a test, to hear that a member has been started on a snapshot. */
  onRestored?: (snapshot: string) => void;
  private cluster: Cluster = emptyCluster("", [], 0);
  private token?: string;
  private readonly disks: Disk[] = [];
  /** By machine: the data that its process has open, which outlasts the files. */
  private readonly opened = new Map<object, Disk>();
  /** The machines on which this model, and not a test, makes the service crash. */
  private readonly failing = new Set();
  private readonly cutOff = new Set();
  private lastId = 0;
  private lastWrite = 0;

  constructor(private readonly world) {}

  get members() {
    return this.cluster.members;
  }

  get voters() {
    return this.members.filter((member) => !member.isLearner);
  }

  hasQuorum(voters = this.voters, cluster = this.cluster) {
    const connected = voters.filter((voter) => this.isUp(voter, cluster, voters.length > 1));
    return connected.length > voters.length / 2;
  }

  memberOn(machine) {
    return this.members.find((member) => this.machineOf(member) === machine);
  }

  serves(machine) {
    const disk = this.processOn(machine);
    if (!disk) return false;
    const voters = disk.cluster.members.filter((member) => !member.isLearner);
    const self = voters.find(({ ID }) => ID === disk.ID);
    return Boolean(self && this.isUp(self, disk.cluster, voters.length > 1) && this.hasQuorum(voters, disk.cluster));
  }

  /** Deletes a member's data. `what` may also be `directory`, with the snapshots, or `everything`, with the bootstrap file too. */
  wipe(machine, { what = "data", stop = true } = {}) {
    this.write(machine);
    this.behindKeelsonsBack(machine, stop, () => {
      const directory = what === "data" ? "/var/lib/etcd/data/" : "/var/lib/etcd/";
      for (const path of machine.system.files.keys()) if (path.startsWith(directory)) machine.system.files.delete(path);
      if (what === "everything") machine.system.files.delete(bootstrapPath);
    });
  }

  /** Spoils a member's data, so that it crashes at each start. */
  damage(machine) {
    this.write(machine);
    this.behindKeelsonsBack(machine, true, () => Object.assign(this.diskOf(machine) ?? {}, { damaged: true }));
  }

  /** Changes a member's data as no client could. `changes` may set `differs`, `hasV2Keys` or `hasFormerMembers`. */
  alter(machine, changes) {
    Object.assign(this.diskOf(machine), changes);
  }

  /** Drops the traffic between this member and the others. Clients still reach it. */
  partition(machine) {
    this.write(machine);
    this.cutOff.add(machine);
  }

  heal() {
    this.cutOff.clear();
  }

  /** A client's write through one member. Returns whether it was acknowledged. */
  write(machine) {
    if (!this.serves(machine)) return false;
    const { cluster } = this.processOn(machine);
    if (cluster.isReplaced) this.world.violate(`etcd on ${machine.name} serves the cluster from before a restore`);
    const disks = cluster.members
      .filter((member) => this.isUp(member, cluster, cluster.members.length > 1))
      .map((member) => this.processOn(this.machineOf(member)));
    // The member with the longest log wins the election, and what none of these has is forgotten.
    cluster.log.length = Math.max(...disks.map(({ length }) => length), this.processOn(machine).length);
    if (cluster.log.length < this.acknowledged.length) {
      this.world.violate(`etcd on ${machine.name} serves without writes that were acknowledged`);
      return true;
    }
    cluster.log.push(++this.lastWrite);
    this.acknowledged.push(this.lastWrite);
    for (const disk of [...disks, this.processOn(machine)]) disk.length = cluster.log.length;
    this.advance(cluster);
    return true;
  }

  /** The acknowledged writes that some member that serves does not have. */
  lostWrites() {
    const serving = [...this.world.machines.values()].filter((machine) => this.serves(machine));
    const logs = serving.map((machine) => new Set(this.processOn(machine).cluster.log));
    return this.acknowledged.filter((write) => logs.some((log) => !log.has(write)));
  }

  /** With data a member goes on as what it was. With none, its environment decides. */
  onStart(machine) {
    const { crashing } = machine.system.systemd;
    this.opened.delete(machine);
    const version = machine.versionOf("etcd");
    const failure =
      this.refusalOfGuard(machine) ??
      this.lackOfAccess(machine) ??
      unknownFlag(version, machine.system.systemd.services.get("etcd").command.split(" ")) ??
      (this.diskOf(machine) ? this.startOnData(machine, version) : this.startEmpty(machine, version));
    const disk = this.diskOf(machine);
    const isRemoved = disk && !disk.cluster.members.some(({ ID }) => ID === disk.ID);
    const reason = failure ?? (disk.damaged ? "walpb: crc mismatch" : isRemoved && "the member has been removed");
    if (!reason) return void this.opened.set(machine, disk);
    crashing.set("etcd", reason);
    this.failing.add(machine);
    // As systemd would, it tries again each second.
    this.world.clock.after(1000, () => {
      if (!this.failing.delete(machine)) return;
      crashing.delete("etcd");
      if (machine.runs("etcd")) this.onStart(machine);
    });
  }

  /** The commands that touch etcd's files. */
  run(machine, command) {
    const { files, systemd } = machine.system;
    const flag = (name) => command.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3);
    const line = command.join(" ");
    if (command[0] === "mv" && command.at(-1).startsWith("/var/lib/etcd/")) {
      const [from, to] = command.slice(-2);
      for (const [path, content] of [...files].filter(([path]) => `${path}/`.startsWith(`${from}/`))) {
        files.delete(path);
        files.set(to + path.slice(from.length), content);
      }
    }
    const tool = /\/etcd(ctl|utl)$/.test(command[0]) && this.programBehind(machine, command[0]);
    if (tool === undefined) return { code: 127, stderr: `${command[0]}: not found` };
    if (tool && !hasCommand(tool, line)) return { code: 1, stderr: `unknown command for ${tool}` };
    if (line.includes("check v2store")) {
      if (this.diskOf(machine)?.hasV2Keys) return { code: 1, stderr: "Error: detected custom content in v2store" };
      if (hasV2Request(this.diskOf(machine)))
        return { code: 1, stderr: "Error: detected custom v2 content in WAL records" };
    }
    if (line.includes("snapshot status")) {
      if (this.spoilsSnapshots) return { code: 1, stderr: "snapshot file integrity check failed" };
      return { stdout: JSON.stringify({ revision: this.lastWrite }) };
    }
    if (line.includes("snapshot save")) {
      if (!this.processOn(machine)) return { code: 1, stderr: "connection refused" };
      files.set(command.at(-1), "snapshot");
    }
    if (line.includes("snapshot restore")) {
      const unstarted = { token: flag("initial-cluster-token"), snapshot: files.get(command[3]) };
      const disk = this.founderDisk(machine, tool.split("@")[1], unstarted.token);
      this.keep(machine, `${flag("data-dir")}/member/wal/0.wal`, { ...disk, unstarted });
    }
    if (flag("data-dir") !== "/var/lib/etcd/trial") return;
    const hasBadSetting = [...systemd.badSettings.keys()].some((text) => line.includes(text));
    return { code: hasBadSetting || (systemd.crashing.has("etcd") && !this.failing.has(machine)) ? 1 : 124 };
  }

  /** A request from one machine to the port on which another's member replicates. */
  answerPeer(from, to) {
    return this.processOn(to) && !this.cutOff.has(from) && !this.cutOff.has(to) ? { status: 200, body: "{}" } : refused;
  }

  answer(machine, path, body) {
    const disk = this.processOn(machine);
    if (!disk) return refused;
    const { cluster } = disk;
    const self = cluster.members.find(({ ID }) => ID === disk.ID);
    if (!self) return refused;
    const reply = (more = {}) => ({
      status: 200,
      body: JSON.stringify({ header: { cluster_id: cluster.id, member_id: disk.ID }, ...more }),
    });
    if (path === "/version") return reply(this.versionsOf(disk));
    if (path.endsWith("/status")) return reply({ raftIndex: `${cluster.index}` });
    if (self.isLearner) return refuse("rpc not supported for learner");
    if (path.endsWith("/list")) return reply({ members: cluster.members });
    if (body?.includes('"serializable"')) return reply({ kvs: cluster.generation && [{ value: cluster.generation }] });
    if (path.endsWith("/put") && this.serves(machine)) cluster.generation = JSON.parse(body).value;
    if (path.endsWith("/deleterange") && this.serves(machine)) cluster.index += emptyEntries;
    // The API server writes all the time. Here each request that needs a quorum stands for that.
    if (!this.write(machine)) return { status: 503, body: JSON.stringify({ message: "etcdserver: no leader" }) };
    if (!path.startsWith("/v3/cluster/")) return reply();
    return this.changeMembers(cluster, path.split("/").pop(), JSON.parse(body)) ?? reply({ members: cluster.members });
  }

  /** Adds an entry to the raft log. The members that get it take their raft snapshots, and learn the cluster's version. */
  private advance(cluster: Cluster) {
    const now = this.world.clock.now();
    const machines = cluster.members
      .filter((member) => this.isUp(member, cluster, cluster.members.length > 1))
      .map((member) => this.machineOf(member));
    const lowest = Math.min(...machines.map((machine) => minorOf(this.processOn(machine).version)));
    const isOutgrown = machines.length === cluster.members.length && lowest > cluster.minor;
    cluster.outgrownAt = isOutgrown ? (cluster.outgrownAt ?? now) : undefined;
    if (now - cluster.outgrownAt >= versionInterval) cluster.minor = lowest;
    cluster.index++;
    // Keelson's first release asked for `/health`, which 3.4 answers with a request to the v2 store.
    if (lowest === 4) cluster.lastV2Request = cluster.index;
    for (const machine of machines) {
      const disk = this.processOn(machine);
      if (disk.clusterMinor !== cluster.minor) Object.assign(disk, { clusterMinor: cluster.minor, toldAt: now });
      if (cluster.index - disk.snapshotAt <= 10_000) continue;
      disk.snapshotAt = cluster.index;
      const name = `0000000000000002-${cluster.index.toString(16).padStart(16, "0")}.snap`;
      if (this.diskOf(machine)) machine.system.files.set(`${memberDirectory}/snap/${name}`, "");
    }
  }

  private versionsOf({ version, clusterMinor, toldAt }: Disk) {
    const isMigrating = this.world.clock.now() - toldAt < versionInterval;
    const storage = minorOf(version) < 6 ? undefined : `3.${clusterMinor - Number(isMigrating)}.0`;
    return { etcdserver: version, etcdcluster: `3.${clusterMinor}.0`, storage };
  }

  /** The artifact that a program is, or that a wrapper runs. */
  private programBehind({ system }, path) {
    const wrapped = /^exec (\S+)/m.exec(system.read(path) ?? "")?.[1];
    return this.world.programs.get(system.read(wrapped ?? path));
  }

  /** As the script before each start does, this asks the members that the script names for their generation. */
  private refusalOfGuard(machine) {
    const { system } = machine;
    const script = /^ExecStartPre=\+\/bin\/sh (\S+)$/m.exec(system.read("/etc/systemd/system/etcd.service"))?.[1];
    if (!script || !this.diskOf(machine)) return;
    const others = [...system.read(script).matchAll(/https:\/\/([\d.]+):2379/g)].map(([, address]) =>
      this.processOn(this.world.machineAt(address)),
    );
    const own = Number(system.read(`${memberDirectory}/generation`) ?? 0);
    if (others.some((disk) => Number(atob(disk?.cluster.generation ?? "")) > own))
      system.files.set(`${memberDirectory}/replaced`, "");
    if (system.files.has(`${memberDirectory}/replaced`)) return "The cluster has been restored since";
  }

  /** Says what the service's user cannot have, if anything. */
  private lackOfAccess({ system }) {
    const { command, files } = system.systemd.services.get("etcd");
    const user = /^User=(.*)$/m.exec(files.get("/etc/systemd/system/etcd.service"))?.[1];
    if (!user) return;
    if (!system.users.has(user)) return "Failed to determine user credentials";
    if (system.modeOf(command.split(" ")[0]) !== 0o755) return "Failed to execute: Permission denied";
    const key = /--key-file=(\S+)/.exec(command)[1];
    if (system.ownerOf(key) !== system.users.get(user)) return `open ${key}: permission denied`;
  }

  /** Returns why it exits, if it does. */
  private startOnData(machine, version) {
    const disk = this.diskOf(machine);
    const harm = harmOfStart(version, disk);
    if (harm) this.world.violate(`${harm}, on ${machine.name}`);
    const refusal = refusalOfData(version, disk);
    if (refusal) return refusal;
    const peers = [...this.world.machines.values()].map((other) => this.processOn(other));
    const isChecked = /initial-?corrupt-?check/i.test(machine.system.systemd.services.get("etcd").command);
    if (isChecked && peers.some((peer) => peer?.cluster === disk.cluster && peer.differs !== disk.differs))
      return `${disk.ID} found data inconsistency with peers`;
    disk.version = version;
    if (disk.unstarted) {
      this.cluster.isReplaced = true;
      this.adopt(machine, disk.cluster, disk.unstarted.token);
      this.onRestored?.(disk.unstarted.snapshot);
      disk.unstarted = undefined;
    }
    if (dropsFormerMembers(version)) disk.hasFormerMembers = false;
  }

  private changeMembers(cluster, verb, message) {
    const voters = cluster.members.filter((member) => !member.isLearner);
    const isConnected = (member) => this.isUp(member, cluster, cluster.members.length > 1);
    const target = cluster.members.find(({ ID }) => ID === message.ID);
    if (verb === "add") {
      if (cluster.members.some(({ peerURLs }) => peerURLs[0] === message.peerURLs[0]))
        return refuse("Peer URLs already exists");
      if (cluster.members.some(({ isLearner }) => isLearner)) return refuse("too many learner members in cluster");
      if (!voters.every(isConnected)) return refuse("unhealthy cluster");
      if (!message.isLearner) this.world.violate("a member was added as a voter");
      cluster.members.push({ ID: `${++this.lastId}`, ...message });
    } else if (!target) return refuse("member not found");
    if (verb === "promote") {
      if (!isConnected(target)) return refuse("can only promote a learner member which is in sync with leader");
      delete target.isLearner;
    }
    if (verb === "remove") {
      const staying = voters.filter((voter) => voter !== target);
      if (!this.hasQuorum(staying, cluster)) this.world.violate(`removing ${target.name} would lose the quorum`);
      cluster.members = cluster.members.filter((member) => member !== target);
    }
  }

  /** Returns why it exits, if it does. */
  private startEmpty(machine, version) {
    const unit = machine.system.systemd.services.get("etcd").files.get("/etc/systemd/system/etcd.service");
    const environment = `${machine.system.read(bootstrapPath) ?? ""}\n${unit}`;
    const variable = (name) => new RegExp(`ETCD_INITIAL_${name}=(\\S+)`).exec(environment)?.[1];
    if (variable("CLUSTER_STATE") !== "existing")
      return void this.found(machine, version, variable("CLUSTER_TOKEN"), walPath);

    const urls = (variable("CLUSTER") ?? "").split(",").map((entry) => entry.split("=")[1]);
    const peers = urls.filter(Boolean).map((url) => this.world.machineAt(new URL(url).hostname));
    const peer = peers.find((each) => each !== machine && this.answerPeer(machine, each).status === 200);
    if (!peer) return "cannot fetch cluster info from peer urls";
    const { cluster, snapshotAt, hasV2Keys } = this.processOn(peer);
    if (minorOf(version) < cluster.minor) return "incompatible with current running cluster";
    const listed = cluster.members.map(({ peerURLs }) => peerURLs[0]);
    if (listed.sort().join() !== urls.sort().join()) return "error validating peerURLs: member count is unequal";
    const member = cluster.members.find((each) => addressOf(each) === machine.address);
    if (member.name && !member.isLearner)
      this.world.violate(`${machine.name} came back as the same etcd member, without its data`);
    member.name = machine.name;
    // A peer that has taken a raft snapshot sends its present state, and otherwise its whole log.
    const disk = { cluster, ID: member.ID, length: 0, version, clusterMinor: cluster.minor, hasV2Keys };
    this.keep(machine, walPath, { ...disk, snapshotAt: snapshotAt > 0 ? cluster.index : 0 });
    return this.startOnData(machine, version);
  }

  private founderDisk(machine, version, token): Disk {
    const ID = `founder at ${machine.address}`;
    const members = [{ ID, name: machine.name, peerURLs: [`https://${machine.address}:2380`] }];
    const cluster = emptyCluster(`${token} ${ID}`, members, minorOf(version));
    return { cluster, ID, length: 0, version, clusterMinor: cluster.minor, snapshotAt: 0 };
  }

  private found(machine, version, token, path) {
    const disk = this.founderDisk(machine, version, token);
    this.adopt(machine, disk.cluster, token);
    this.keep(machine, path, disk);
  }

  private adopt(machine, cluster, token) {
    // Another token is another of Keelson's clusters, or a restore. Until a write has been made, nothing can be lost.
    const isAnother = token !== undefined && token !== this.token;
    if (isAnother || this.acknowledged.length === 0) {
      this.cluster = cluster;
      this.token = token;
      this.acknowledged = [];
    } else this.world.violate(`${machine.name} founded a second etcd`);
  }

  private keep(machine, path, disk: Disk) {
    machine.system.files.set(path, `${this.disks.push(disk) - 1}`);
  }

  /** As a user or a bad disk would do it. systemd then starts the service again, with or without the agent. */
  private behindKeelsonsBack(machine, stop, harm) {
    harm();
    if (stop && machine.runs("etcd")) this.onStart(machine);
  }

  private machineOf(member) {
    return this.world.machineAt(addressOf(member));
  }

  private diskOf(machine): Disk | undefined {
    return this.disks[machine.system.read(walPath)];
  }

  private processOn(machine): Disk | undefined {
    return machine?.runs("etcd") ? this.opened.get(machine) : undefined;
  }

  private isUp(member, cluster, needsPeers) {
    const machine = this.machineOf(member);
    const disk = this.processOn(machine);
    return disk?.cluster === cluster && disk.ID === member.ID && !(needsPeers && this.cutOff.has(machine));
  }
}
