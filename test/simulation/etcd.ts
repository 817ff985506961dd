/** A model of etcd's membership, with the checks that the real one makes. */
import type { EtcdMember } from "../../src/charms/etcd/client.ts";

const refuse = (message) => ({ status: 400, body: JSON.stringify({ message }) });

export class FakeEtcd {
  members: EtcdMember[] = [];
  private lastId = 0;

  constructor(private readonly world) {}

  private machineOf(member) {
    return this.world.machineAt(new URL(member.peerURLs[0]).hostname);
  }

  private isUp = (member) => Boolean(member.name && this.machineOf(member)?.runs("etcd"));

  get voters() {
    return this.members.filter((member) => !member.isLearner);
  }

  hasQuorum(voters = this.voters) {
    return voters.filter(this.isUp).length > voters.length / 2;
  }

  memberOn(machine) {
    return this.members.find((member) => this.machineOf(member) === machine);
  }

  serves(machine) {
    const member = this.memberOn(machine);
    return Boolean(member && !member.isLearner && this.isUp(member) && this.hasQuorum());
  }

  /** A member's first start decides what it belongs to. After that its data does. */
  onStart(machine) {
    const bootstrap = machine.system.read("/etc/keelson/etcd/bootstrap.env") ?? "";
    if (machine.hasEtcdData) return;
    machine.hasEtcdData = true;
    if (bootstrap.includes("STATE=existing")) {
      const member = this.memberOn(machine);
      if (member) member.name = machine.name;
      else this.world.violate(`${machine.name} started etcd before it was added`);
    } else if (this.members.length > 0) this.world.violate(`${machine.name} founded a second etcd`);
    else
      this.members.push({ ID: `${++this.lastId}`, name: machine.name, peerURLs: [`https://${machine.address}:2380`] });
  }

  answer(machine, path, body) {
    if (!machine?.runs("etcd") || !this.memberOn(machine)) return { status: 0, body: "connection refused" };
    if (path === "/health") return { status: this.serves(machine) ? 200 : 503, body: "{}" };
    const verb = path.split("/").pop();
    const message = JSON.parse(body);
    const target = this.members.find(({ ID }) => ID === message.ID);
    if (verb !== "list" && !this.hasQuorum()) return refuse("request timed out");
    if (verb === "add") {
      if (this.members.some(({ peerURLs }) => peerURLs[0] === message.peerURLs[0]))
        return refuse("Peer URLs already exists");
      if (this.members.some(({ isLearner }) => isLearner)) return refuse("too many learner members in cluster");
      if (!this.voters.every(this.isUp)) return refuse("unhealthy cluster");
      if (!message.isLearner) this.world.violate("a member was added as a voter");
      this.members.push({ ID: `${++this.lastId}`, ...message });
    } else if (verb !== "list" && !target) return refuse("member not found");
    if (verb === "promote") {
      if (!this.isUp(target)) return refuse("can only promote a learner member which is in sync with leader");
      delete target.isLearner;
    }
    if (verb === "remove") {
      if (!this.hasQuorum(this.voters.filter((voter) => voter !== target)))
        this.world.violate(`removing ${target.name} would lose the quorum`);
      this.members = this.members.filter((member) => member !== target);
    }
    return { status: 200, body: JSON.stringify({ members: this.members }) };
  }
}
