/** Each node group's server groups. One is made for the first server that needs it, and goes with its last. */
import { allDone, Mutex, SharedTasks } from "../../../system/concurrency.ts";
import type { ClusterHandle, MachineRef } from "../../provider.ts";
import { type Site, serverGroupBlueprint } from "../blueprint.ts";
import { recall, serverGroupKey, stackKey } from "../provider-state.ts";
import { outputOf } from "../template-definition.ts";
import { lackingOutputs } from "./cluster-stack.ts";
import type { CombinedStacks } from "./combined.ts";
import { type HeldStack, ofKind, serverGroupStackPrefix } from "./names.ts";
import { capacityOf, chooseServerGroup } from "./placement.ts";
import type { Session } from "./session.ts";

/**
 * The number of the server group of each machine in a node group. Heat knows those that have a stack, even if the store
 * has forgotten them, and the store knows those that are about to have one.
 */
function membersOf(cluster: ClusterHandle, stacks: readonly HeldStack[], group: string): Map<string, number> {
  const expected = cluster
    .machines()
    .map(({ name, group }) => ({ machine: name, group, serverGroup: recall<number>(cluster, serverGroupKey(name)) }));
  const members = new Map<string, number>();
  for (const each of [...expected, ...ofKind(stacks, "machine")])
    if (each.group === group && each.serverGroup !== undefined) members.set(each.machine, each.serverGroup);
  return members;
}

export class ServerGroups {
  private readonly choosing = new Mutex();
  private readonly making = new SharedTasks<string>();

  constructor(
    private readonly session: Session,
    private readonly combined: CombinedStacks,
  ) {}

  /** Keeps a place for a machine that has no stack, and returns the server group in which that is. */
  async join(cluster: ClusterHandle, { name, group }: MachineRef): Promise<Site["serverGroup"]> {
    const capacity = capacityOf(cluster.spec);
    if (capacity === 0) return;
    const stacks = await this.session.stacks(cluster);
    const number = await this.choosing.run(async () => {
      const members = membersOf(cluster, stacks, group);
      const kept = members.get(name);
      if (kept !== undefined) return kept;
      const chosen = chooseServerGroup([...members.values()], capacity);
      await cluster.remember(serverGroupKey(name), JSON.stringify(chosen));
      return chosen;
    });
    return { number, id: await this.making.run(`${group}.${number}`, () => this.make(cluster, group, number)) };
  }

  /** Gives up the place of a machine whose stack has gone, and deletes the server groups that are left empty. */
  async leave(cluster: ClusterHandle, { name, group }: MachineRef): Promise<void> {
    const { session } = this;
    await cluster.remember(serverGroupKey(name), undefined);
    await session.awaitUnanswered(cluster, (stack) => stack.startsWith(serverGroupStackPrefix(cluster, group)));
    const stacks = await session.stacks(cluster);
    await this.choosing.run(async () => {
      const inUse = new Set(membersOf(cluster, stacks, group).values());
      // A further group's combined stack holds its first server group, and by now nothing else.
      const combined = ofKind(stacks, "combined").map((stack) => ({ ...stack, number: 0 }));
      const empty = [...ofKind(stacks, "server-group"), ...combined].filter(
        (stack) => stack.group === group && !inUse.has(stack.number),
      );
      await allDone(empty.map(({ stack_name }) => session.driverOf(cluster, stack_name, labelOf(group)).remove()));
      if (!inUse.has(0)) await session.revise(cluster, stackKey(group), () => undefined);
    });
  }

  private async make(cluster: ClusterHandle, group: string, number: number): Promise<string> {
    const inherited = number === 0 && (await this.combined.serverGroupOf(cluster, group));
    if (inherited) return inherited;
    const driver = this.session.driverOf(cluster, serverGroupStackPrefix(cluster, group) + number, labelOf(group));
    const stack = await driver.build(async () => serverGroupBlueprint(cluster));
    const id = outputOf(stack, "id");
    if (typeof id !== "string") throw lackingOutputs(stack);
    return id;
  }
}

export const labelOf = (group: string): string => `server group of ${group}`;
