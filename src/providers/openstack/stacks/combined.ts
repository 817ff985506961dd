/**
 * Earlier releases put many servers in one stack. Such a stack is never updated again, since Heat would then look every
 * server's image up. What is nested in it can be changed and deleted by itself, which touches nothing else.
 */
import { formatDuration } from "../../../basics/duration.ts";
import { KeelsonError } from "../../../basics/errors.ts";
import { allowedRangesOf, itemsOf } from "../../../spec/cloud-settings.ts";
import { providerOf } from "../../../spec/provider.ts";
import { controlGroupOf } from "../../../spec/rules.ts";
import type { ClusterHandle } from "../../provider.ts";
import { revisionOf, timeoutMinutesOf } from "../blueprint.ts";
import type { StackResource } from "../heat.ts";
import { foundationOf, stackRecordOf } from "../provider-state.ts";
import { Nova } from "../services/nova.ts";
import { outputOf } from "../template-definition.ts";
import { revision } from "../templates/parameters.ts";
import { type Held, type HeldStack, ofKind } from "./names.ts";
import type { Session } from "./session.ts";
import { failureOf, isBusy, isComplete } from "./stack-driver.ts";

const sharedResources = ["network", "node_security_group", "master_security_group", "balancer", "balancer_floating_ip"];

const idOf = (resources: readonly StackResource[], name: string): string | undefined =>
  resources.find(({ resource_name }) => resource_name === name)?.physical_resource_id || undefined;

function partOf(stacks: readonly HeldStack[], whole: HeldStack, name: string): Held<"part"> | undefined {
  return ofKind(stacks, "part").find(({ parent, part }) => parent === whole.id && part === name);
}

export class CombinedStacks {
  constructor(private readonly session: Session) {}

  /** An earlier release may have left Heat at work on one, and what is nested in it is not settled until that ends. */
  async awaitIdle(cluster: ClusterHandle, stacks: readonly HeldStack[]): Promise<void> {
    for (const { stack_name } of ofKind(stacks, "combined").filter(isBusy))
      await this.session.driverOf(cluster, stack_name).awaitIdle();
  }

  /**
   * Returns what the machines share, in the form in which the cluster's own stack reports that. It returns nothing if
   * some of it was never made, and so no server of the stack's was ever used.
   */
  async sharedIn(cluster: ClusterHandle, whole: HeldStack): Promise<object | undefined> {
    const heat = this.session.heat(cluster);
    const resources = await heat.resources(whole);
    const stacks = await this.session.stacks(cluster);
    const recorded = stackRecordOf(cluster, "")?.shared;
    const isMade = (name: string): boolean =>
      resources.some((each) => each.resource_name === name && /^(?!INIT)\w+_COMPLETE$/.test(each.resource_status));
    if (!recorded && !sharedResources.every(isMade)) {
      const isKnown = ({ machine }: Held<"machine">): boolean =>
        cluster.machines().some(({ name }) => name === machine);
      if (ofKind(stacks, "machine").every(isKnown)) return;
      throw failureOf(whole, resources);
    }
    const reported = recorded ?? outputOf((await heat.show(whole, true)) ?? {}, "shared");
    const balancer = partOf(stacks, whole, "balancer");
    return {
      ...(typeof reported === "object" && reported),
      master_security_group: idOf(resources, "master_security_group"),
      pool: balancer ? idOf(await heat.resources(balancer), "pool") : null,
    };
  }

  /** Gives the subnet and the balancer the file's settings. */
  async align(cluster: ClusterHandle, whole: HeldStack): Promise<void> {
    const { settings, fixedNetwork } = providerOf(cluster.spec, "openstack");
    if (!fixedNetwork)
      await this.setList(cluster, whole, "network", "dns_nameservers", itemsOf(settings.dns_nameserver));
    await this.setList(cluster, whole, "balancer", "allowed_cidrs", allowedRangesOf(settings));
  }

  /** Returns the id of the server group that a combined stack holds for this node group, if one does. */
  async serverGroupOf(cluster: ClusterHandle, group: string): Promise<string | undefined> {
    const isControl = group === controlGroupOf(cluster.spec);
    const home = isControl || group === foundationOf(cluster)?.firstGroup ? "" : group;
    const stack = ofKind(await this.session.stacks(cluster), "combined").find((each) => each.group === home);
    if (!stack || stack.stack_status.startsWith("DELETE_")) return;
    return idOf(await this.session.heat(cluster).resources(stack), `${isControl ? "master" : "worker"}_server_group`);
  }

  /** A nested stack detaches its volume before it deletes its server, and Nova refuses that while the host is down. */
  async deleteServerFirst(cluster: ClusterHandle, nested: HeldStack): Promise<void> {
    const { session } = this;
    const resources = await session.heat(cluster).resources(nested);
    const server = idOf(resources, "server");
    if (!server || !idOf(resources, "attachment")) return;
    const nova = new Nova(session.keystone(cluster), cluster.signal);
    await nova.deleteServer(server);
    const patience = timeoutMinutesOf(cluster.spec) * 60_000;
    for (
      const started = session.clock.now();
      (await nova.finishDeletion(server)) !== "gone";
      await session.rest(cluster)
    ) {
      if (session.clock.now() - started < patience) continue;
      const message = `Nova has not deleted the server ${server} after ${formatDuration(patience)}`;
      throw new KeelsonError("refused", message, "Ask the cloud's operator.");
    }
  }

  /** Updates a nested stack with the template and the parameters that Heat holds for it, but for this one. */
  private async setList(
    cluster: ClusterHandle,
    whole: HeldStack,
    part: string,
    name: string,
    items: readonly string[],
  ): Promise<void> {
    const heat = this.session.heat(cluster);
    const found = partOf(await this.session.stacks(cluster), whole, part);
    const stack = found && (await heat.show(found));
    if (!stack || (stack.parameters[name] === items.join() && isComplete(stack))) return;
    const template = await heat.template(stack);
    const held = Object.keys(template.parameters).map((key) => [key, stack.parameters[key]]);
    const request = {
      template: { ...template, parameters: { ...template.parameters, revision } },
      parameters: { ...Object.fromEntries(held), [name]: items, revision: revisionOf(items) },
      timeout_mins: timeoutMinutesOf(cluster.spec),
    };
    await this.session.driverOf(cluster, stack.stack_name, part).apply(async () => request);
  }
}
