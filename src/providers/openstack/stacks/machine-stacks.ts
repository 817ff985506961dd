/**
 * Each machine's own stack, which is made once and then only deleted. The store may have lost its last commits, as when
 * PostgreSQL fails over. So a stack is deleted only for a machine that the store knows, and never for being unknown.
 */
import { KeelsonError } from "../../../basics/errors.ts";
import type { Machine } from "../../../model/state/entities.ts";
import { providerOf } from "../../../spec/provider.ts";
import { allDone, SharedTasks } from "../../../system/concurrency.ts";
import type { ClusterHandle, MachineRef } from "../../provider.ts";
import type { ServerShape } from "../../provider-traits.ts";
import {
  type Blueprint,
  machineBlueprint,
  securityGroupsOf,
  templateClusterOf,
  templateGroupOf,
} from "../blueprint.ts";
import type { Firewall } from "../firewall/firewall.ts";
import {
  machineKey,
  recordKeysOf,
  type Server,
  type Shared,
  type StackRecord,
  serverSchema,
} from "../provider-state.ts";
import { Cinder } from "../services/cinder.ts";
import { Neutron } from "../services/neutron.ts";
import { observe, outputOf } from "../template-definition.ts";
import { lackingOutputs } from "./cluster-stack.ts";
import type { CombinedStacks } from "./combined.ts";
import { digestOf, type Held, machineStackName, ofKind } from "./names.ts";
import type { ServerGroups } from "./server-groups.ts";
import type { Session } from "./session.ts";
import type { StackDriver } from "./stack-driver.ts";

/** How long a new server waits for those of its group that are being deleted. */
const roomPatience = 300_000;

type ShapedMachine = Machine & { readonly shape: ServerShape };

/** The file may have been mended since the caller read the store. */
function latestOf(cluster: ClusterHandle, name: string): ShapedMachine {
  const machine = cluster.machines().find((each) => each.name === name);
  if (!machine?.shape) throw new KeelsonError("failed", `${name} is not a server of this cluster`);
  return { ...machine, shape: machine.shape };
}

/**
 * Until a server has come up, a mistake in its shape can still be mended. A server that was made for another machine of
 * the same name is taken over as it is, since it may hold data.
 */
function isMistaken(stack: Held<"machine">, { architecture, createdAt, shape }: ShapedMachine): boolean {
  return !architecture && stack.createdAt === createdAt && stack.shape !== digestOf(shape);
}

export class MachineStacks {
  private readonly reported = new Set<string>();
  private readonly askingNeutron = new SharedTasks<boolean>();
  private readonly askingCinder = new SharedTasks<string[]>();

  constructor(
    private readonly session: Session,
    private readonly combined: CombinedStacks,
    private readonly serverGroups: ServerGroups,
    private readonly firewall: Firewall,
  ) {}

  async make(cluster: ClusterHandle, shared: Shared, { name }: MachineRef): Promise<Server> {
    await this.awaitRoom(cluster, latestOf(cluster, name));
    await this.survey(cluster);
    const stack = await this.driver(cluster, name).build(
      () => this.blueprintOf(cluster, shared, name),
      (held) => isMistaken(held, latestOf(cluster, name)),
    );
    const facts = serverSchema.keyof().options.map((key) => [key, outputOf(stack, key)]);
    const server = serverSchema.safeParse(Object.fromEntries(facts)).data;
    if (!server) throw lackingOutputs(stack, "Replace the machine, with `keelson remove-machine --force --replace`.");
    const machine = latestOf(cluster, name);
    const group = templateGroupOf(cluster.spec, machine);
    const observed = observe(templateClusterOf(cluster), stack, { groups: {} }, [group]);
    const record: StackRecord = { ...observed, id: stack.id, servers: { [name]: server } };
    await cluster.remember(machineKey(name), JSON.stringify(record));
    // A change of the file that came while Heat was at work has passed this server by.
    if (stack.parameters.security_groups !== securityGroupsOf(cluster.spec, shared, group.role === "master").join())
      await this.firewall.alignPorts(cluster, shared, [machine]);
    return server;
  }

  async remove(cluster: ClusterHandle, machine: MachineRef): Promise<void> {
    const { name } = machine;
    await this.session.awaitUnanswered(cluster, (stack) => stack === machineStackName(cluster, name));
    await this.survey(cluster);
    await this.driver(cluster, name).remove();
    for (const key of recordKeysOf(machine))
      await this.session.revise<StackRecord>(cluster, key, (record) => {
        if (!record || key === machineKey(name)) return;
        const { [name]: _, ...servers } = record.servers;
        return { ...record, servers };
      });
    await this.serverGroups.leave(cluster, machine);
  }

  /** This is for a cluster that is being taken down, so it includes the servers that the store has forgotten. */
  async removeAll(cluster: ClusterHandle): Promise<void> {
    const stacks = await this.session.stacks(cluster);
    await this.combined.awaitIdle(cluster, stacks);
    const names = new Set(ofKind(stacks, "machine").map(({ machine }) => machine));
    await allDone([...names].map((name) => this.driver(cluster, name).remove()));
  }

  /** Looks at what Heat holds before a change, and tells the user once of each server that the store has no record of. */
  async survey(cluster: ClusterHandle): Promise<void> {
    const stacks = await this.session.awaitStacks(cluster);
    const known = new Set(cluster.machines().map(({ name }) => name));
    for (const { machine, group } of ofKind(stacks, "machine")) {
      if (known.has(machine) || this.reported.has(machine)) continue;
      this.reported.add(machine);
      const remedy = `Scale ${group} up until it has a machine of that name, which takes the server over`;
      await cluster.record(`kept the server of ${machine}, which the store has no record of. ${remedy}`, "warning");
    }
    await this.combined.awaitIdle(cluster, stacks);
  }

  /** A replacement takes its predecessor's place in the server group and in the project's quotas, if that goes soon. */
  private async awaitRoom(cluster: ClusterHandle, { group }: Machine): Promise<void> {
    const { clock } = this.session;
    const isLeaving = (other: Machine): boolean => other.group === group && other.life === "dead" && !other.fault;
    for (const deadline = clock.now() + roomPatience; cluster.machines().some(isLeaving) && clock.now() < deadline; ) {
      await this.session.rest(cluster);
      cluster.signal.throwIfAborted();
    }
  }

  private driver(cluster: ClusterHandle, name: string): StackDriver<Held<"machine">> {
    const beforeDeletion = async (stack: Held<"machine">): Promise<void> => {
      if (stack.parent) await this.combined.deleteServerFirst(cluster, stack);
    };
    return this.session.driver(
      cluster,
      { name: machineStackName(cluster, name), label: name, beforeDeletion },
      (stacks) => ofKind(stacks, "machine").find(({ machine }) => machine === name),
    );
  }

  private async blueprintOf(cluster: ClusterHandle, shared: Shared, name: string): Promise<Blueprint> {
    const machine = latestOf(cluster, name);
    const [cloud, lacksPortSecurity, volumeZone, serverGroup] = await allDone([
      this.session.facts(cluster),
      this.lacksPortSecurity(cluster),
      this.volumeZoneOf(cluster, machine.shape),
      this.serverGroups.join(cluster, machine),
    ]);
    return machineBlueprint(cluster, cloud, machine, { shared, serverGroup, volumeZone, lacksPortSecurity });
  }

  private async lacksPortSecurity(cluster: ClusterHandle): Promise<boolean> {
    const { fixedNetwork } = providerOf(cluster.spec, "openstack");
    const neutron = new Neutron(this.session.keystone(cluster), cluster.signal);
    return !!fixedNetwork && this.askingNeutron.run("", () => neutron.lacksPortSecurity(fixedNetwork));
  }

  /** Some clouds attach a volume only within its zone, and others have Nova's zones and none of them in Cinder. */
  private async volumeZoneOf(cluster: ClusterHandle, shape: ServerShape): Promise<string> {
    const { volumeZone, zone, volumeSize, bootVolumeSize } = shape;
    if (volumeZone !== undefined || !zone || !(volumeSize || bootVolumeSize)) return volumeZone ?? "";
    const cinder = new Cinder(this.session.keystone(cluster), cluster.signal);
    return (await this.askingCinder.run("", () => cinder.zones())).includes(zone) ? zone : "";
  }
}
