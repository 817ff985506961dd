import { describeError } from "../../../basics/errors.ts";
import type { Clock } from "../../../system/clock.ts";
import { allDone } from "../../../system/concurrency.ts";
import type { ClusterHandle, MachineRef } from "../../provider.ts";
import { Firewall, isOpen } from "../firewall/firewall.ts";
import { foundationOf, type Server, stackRecordOf } from "../provider-state.ts";
import { Neutron } from "../services/neutron.ts";
import { ClusterStack } from "./cluster-stack.ts";
import { CombinedStacks } from "./combined.ts";
import { MachineStacks } from "./machine-stacks.ts";
import { clusterStackName, ofKind } from "./names.ts";
import { labelOf, ServerGroups } from "./server-groups.ts";
import { Session } from "./session.ts";

/** All that one cluster has in its cloud. The cloud is called only for a change. */
export class Stacks {
  private readonly session: Session;
  private readonly firewall: Firewall;
  private readonly own: ClusterStack;
  private readonly machines: MachineStacks;

  constructor(controllerUrl: string, clock: Clock) {
    const session = new Session(controllerUrl, clock);
    const combined = new CombinedStacks(session);
    this.session = session;
    this.firewall = new Firewall((cluster) => new Neutron(session.keystone(cluster), cluster.signal));
    this.own = new ClusterStack(session, combined, this.firewall);
    this.machines = new MachineStacks(session, combined, new ServerGroups(session, combined), this.firewall);
  }

  async makeServer(cluster: ClusterHandle, machine: MachineRef): Promise<Server> {
    return this.machines.make(cluster, await this.own.prepare(cluster), machine);
  }

  async removeServer(cluster: ClusterHandle, machine: MachineRef): Promise<void> {
    if (foundationOf(cluster)) await this.machines.remove(cluster, machine);
  }

  /** The firewall comes first, so that no trouble with a stack keeps open what the file has shut. */
  async align(cluster: ClusterHandle): Promise<void> {
    const shared = await this.own.prepare(cluster);
    await this.firewall.alignRules(cluster, shared);
    await this.firewall.alignPorts(cluster, shared);
    await this.machines.survey(cluster);
    await this.own.align(cluster);
  }

  /** Lets in what this release needs and an earlier one did not. The cluster runs without that, so a failure only warns. */
  async catchUp(cluster: ClusterHandle): Promise<void> {
    if (!stackRecordOf(cluster, "") || isOpen(cluster)) return;
    try {
      await this.own.prepare(cluster);
    } catch (error) {
      if (cluster.signal.aborted) return;
      await cluster.record(
        `the security groups' rules could not be brought up to date: ${describeError(error)}`,
        "warning",
      );
    }
  }

  /** Servers go first, since they have ports on the network, and places in the groups and the balancer's pool. */
  async removeAll(cluster: ClusterHandle): Promise<void> {
    if (!foundationOf(cluster)) return;
    const { session } = this;
    await session.awaitUnanswered(cluster, () => true);
    await this.machines.removeAll(cluster);
    const stacks = await session.stacks(cluster);
    const ofGroups = [...ofKind(stacks, "server-group"), ...ofKind(stacks, "combined")].filter(({ group }) => group);
    await allDone([
      ...ofGroups.map(({ stack_name, group }) => session.driverOf(cluster, stack_name, labelOf(group)).remove()),
      session.driverOf(cluster, clusterStackName(cluster)).remove(),
    ]);
  }
}
