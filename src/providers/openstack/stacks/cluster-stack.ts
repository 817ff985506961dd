/** The cluster's own stack, which holds what its machines share. */
import { KeelsonError } from "../../../basics/errors.ts";
import { groupsWithRole } from "../../../spec/rules.ts";
import { SharedTasks } from "../../../system/concurrency.ts";
import type { ClusterHandle } from "../../provider.ts";
import { clusterBlueprint, templateClusterOf } from "../blueprint.ts";
import { type Firewall, isOpen } from "../firewall/firewall.ts";
import type { Stack } from "../heat.ts";
import {
  type Foundation,
  foundationKey,
  foundationOf,
  type Shared,
  type StackRecord,
  sharedSchema,
  stackKey,
  stackRecordOf,
} from "../provider-state.ts";
import { generateSshKey } from "../server-login.ts";
import { observe, outputOf } from "../template-definition.ts";
import type { CombinedStacks } from "./combined.ts";
import { clusterStackName } from "./names.ts";
import { placeOf, type Session } from "./session.ts";

export function lackingOutputs(
  { stack_name, stack_status, outputs }: Omit<Stack, "parameters">,
  hint = "",
): KeelsonError {
  const reason =
    outputs?.find(({ output_error }) => output_error)?.output_error ??
    "one is null, or is no usable id or IPv4 address";
  return new KeelsonError("failed", `the stack ${stack_name} is ${stack_status}, and lacks outputs: ${reason}`, hint);
}

export class ClusterStack {
  private readonly preparing = new SharedTasks<Shared>();

  constructor(
    private readonly session: Session,
    private readonly combined: CombinedStacks,
    private readonly firewall: Firewall,
  ) {}

  /** Returns what the machines share, and makes it if need be. Once it is there, this makes no call. */
  prepare(cluster: ClusterHandle): Promise<Shared> {
    return this.preparing.run("", async () => {
      const shared = sharedSchema.safeParse(stackRecordOf(cluster, "")?.shared).data ?? (await this.apply(cluster));
      if (!isOpen(cluster)) await this.firewall.open(cluster, shared);
      return shared;
    });
  }

  /** Brings the stack in line with the file. It must have been prepared. */
  async align(cluster: ClusterHandle): Promise<void> {
    const stack = await this.session.driverOf(cluster, clusterStackName(cluster)).awaitIdle();
    await (stack?.kind === "combined" ? this.combined.align(cluster, stack) : this.apply(cluster));
  }

  private async apply(cluster: ClusterHandle): Promise<Shared> {
    const { session } = this;
    await this.ensureFoundation(cluster);
    const driver = session.driverOf(cluster, clusterStackName(cluster));
    const held = await driver.awaitIdle();
    if (held?.kind === "combined") {
      const reported = await this.combined.sharedIn(cluster, held);
      if (reported) return this.record(cluster, { ...held, parameters: {} }, reported);
      await driver.remove();
    }
    const stack = await driver.apply(async () => clusterBlueprint(cluster, await session.facts(cluster)));
    return this.record(cluster, stack, outputOf(stack, "shared"));
  }

  private async record(cluster: ClusterHandle, stack: Stack, reported: unknown): Promise<Shared> {
    const shared = sharedSchema.safeParse(reported).data;
    if (!shared) throw lackingOutputs(stack);
    await this.session.revise<StackRecord>(cluster, stackKey(""), (old) => ({
      ...observe(templateClusterOf(cluster), stack, old ?? { groups: {} }),
      id: stack.id,
      servers: old?.servers ?? {},
      shared,
    }));
    return shared;
  }

  private async ensureFoundation(cluster: ClusterHandle): Promise<void> {
    if (foundationOf(cluster)) return;
    const foundation: Foundation = {
      firstGroup: groupsWithRole(cluster.spec, "worker")[0]?.[0] ?? "",
      place: await placeOf(this.session.keystone(cluster), cluster.signal),
      ...(await generateSshKey()),
    };
    await cluster.remember(foundationKey, JSON.stringify(foundation));
  }
}
