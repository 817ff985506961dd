import { KeelsonError } from "../../basics/errors.ts";
import { controlGroupOf, groupsWithRole } from "../../spec/rules.ts";
import type { Clock } from "../../system/clock.ts";
import { allDone, Mutex } from "../../system/concurrency.ts";
import type { ClusterHandle } from "../provider.ts";
import { type Blueprint, blueprintOf, type StackInputs, sharedSchema, stackNameOf, tagOf } from "./blueprint.ts";
import { Heat } from "./heat.ts";
import { forgottenAmong, type Server, serversWanted } from "./held-servers.ts";
import { Keystone } from "./keystone.ts";
import {
  type Foundation,
  foundationKey,
  foundationOf,
  loginOf,
  type StackRecord,
  serversSchema,
  stackKey,
  stackRecordOf,
} from "./provider-state.ts";
import { generateSshKey } from "./server-login.ts";
import { StackDriver } from "./stack-driver.ts";
import { observe, outputOf } from "./template-definition.ts";

export const firstGroupOf = ({ spec }: Pick<ClusterHandle, "spec">): string =>
  groupsWithRole(spec, "worker")[0]?.[0] ?? "";

export async function placeOf(keystone: Keystone, signal: AbortSignal): Promise<string> {
  return `project ${(await keystone.project(signal)).id} in ${(await keystone.endpoint("orchestration", signal))?.region}`;
}

export async function cloudOf(
  keystone: Keystone,
  signal: AbortSignal,
  controllerUrl: string,
  publicKey: string,
): Promise<StackInputs["cloud"]> {
  const { ca = "", verify } = keystone.login;
  const hasOctavia = (await keystone.endpoint("load-balancer", signal)) !== undefined;
  return {
    controllerUrl,
    publicKey,
    hasOctavia,
    ca,
    verifyCa: verify,
    authUrl: (await keystone.endpoint("identity", signal))?.url ?? keystone.url,
  };
}

/** One cluster's stacks: its own, under the group "", and one for each further group. Heat is called only for a change. */
export class Stacks {
  private session?: Keystone;
  private readonly founding = new Mutex();
  private readonly updates = new Map<string, Promise<void>>();

  constructor(
    private readonly controllerUrl: string,
    private readonly clock: Clock,
  ) {}

  /** The group whose stack holds this group's machines. */
  async stackGroupOf(cluster: ClusterHandle, group: string): Promise<string> {
    return [controlGroupOf(cluster.spec), (await this.ensureFoundation(cluster)).firstGroup].includes(group)
      ? ""
      : group;
  }

  /** Makes a stack match the store, until what it reports `isEnough`. Callers that come together share one change. */
  async converge(
    cluster: ClusterHandle,
    group: string,
    isEnough: (record: StackRecord | undefined) => boolean = () => true,
  ): Promise<void> {
    const joined = this.updates.get(group);
    if (joined) {
      // The update under way may have read the store before the caller's change.
      await joined;
      if (isEnough(stackRecordOf(cluster, group))) return;
    }
    const update = this.updates.get(group) ?? this.applyStack(cluster, group).finally(() => this.updates.delete(group));
    this.updates.set(group, update);
    await update;
  }

  /** The groups' stacks are removed first, since they have ports on the cluster's network. */
  async removeAll(cluster: ClusterHandle): Promise<void> {
    if (!foundationOf(cluster)) return;
    const main = stackNameOf(cluster);
    const tagged = await this.heat(cluster).list({ tags: tagOf(cluster.uuid) });
    const further = tagged.map(({ stack_name }) => stack_name).filter((name) => name.startsWith(`${main}-`));
    await allDone(further.map((name) => this.driver(cluster, name).remove()));
    await this.driver(cluster, main).remove();
  }

  private keystone(cluster: ClusterHandle): Keystone {
    const login = loginOf(cluster);
    if (!login) throw new KeelsonError("refused", "the cluster has no cloud credentials", "Run `keelson set-cloud`.");
    if (!this.session || JSON.stringify(this.session.login) !== JSON.stringify(login))
      this.session = new Keystone(login, this.clock);
    return this.session;
  }

  private heat(cluster: ClusterHandle): Heat {
    return new Heat(this.keystone(cluster), cluster.signal);
  }

  private driver(cluster: ClusterHandle, name: string): StackDriver {
    return new StackDriver(name, () => this.heat(cluster), cluster, this.clock);
  }

  private ensureFoundation(cluster: ClusterHandle): Promise<Foundation> {
    return this.founding.run(async () => {
      const known = foundationOf(cluster);
      if (known) return known;
      const place = await placeOf(this.keystone(cluster), cluster.signal);
      const foundation = { firstGroup: firstGroupOf(cluster), place, ...(await generateSshKey()) };
      await cluster.remember(foundationKey, JSON.stringify(foundation));
      return foundation;
    });
  }

  /** A further group's stack goes with the last of its machines. */
  private async isObsolete(cluster: ClusterHandle, group: string, driver: StackDriver): Promise<boolean> {
    const isEmpty = (): boolean =>
      !cluster.machines().some((machine) => machine.group === group && machine.life !== "dead");
    if (!group || !isEmpty()) return false;
    return forgottenAmong(await driver.servers(), cluster.machines()).length === 0 && isEmpty();
  }

  private async applyStack(cluster: ClusterHandle, group: string): Promise<void> {
    const { firstGroup, publicKey } = await this.ensureFoundation(cluster);
    const driver = this.driver(cluster, stackNameOf(cluster, group));
    if (await this.isObsolete(cluster, group, driver)) {
      await driver.remove();
      return cluster.remember(stackKey(group), undefined);
    }
    if (group && !stackRecordOf(cluster, "")) await this.converge(cluster, "");
    const shared = stackRecordOf(cluster, "")?.shared;
    let latest: Blueprint | undefined;
    let held: Server[] = [];
    const stack = await driver.apply(async (existing) => {
      held = existing ? await this.heat(cluster).servers(existing) : [];
      const cloud = await cloudOf(this.keystone(cluster), cluster.signal, this.controllerUrl, publicKey);
      const further = group && shared ? { group, shared } : undefined;
      latest = blueprintOf({
        uuid: cluster.uuid,
        spec: cluster.spec,
        firstGroup,
        machines: serversWanted(cluster.machines(), held),
        cloud,
        further,
      });
      return latest;
    });
    for (const server of forgottenAmong(held, cluster.machines())) {
      const remedy = `Scale ${server.group} up until it has a machine of that name, which takes the server over`;
      await cluster.record(`kept the server of ${server.name}, which the store has no record of. ${remedy}`, "warning");
    }
    const servers = serversSchema.safeParse(outputOf(stack, "machines")).data;
    const own = sharedSchema.safeParse(outputOf(stack, "shared")).data;
    if (!servers || !latest || !(group || own)) {
      const errors = stack.outputs?.map(({ output_error }) => output_error).filter(Boolean) ?? [];
      throw new KeelsonError(
        "failed",
        `the stack ${stack.stack_name} is complete, but its outputs are not: ${errors[0] ?? "some are null"}`,
      );
    }
    const observed = observe(latest.cluster, stack, stackRecordOf(cluster, group) ?? { groups: {} }, latest.selected);
    await cluster.remember(
      stackKey(group),
      JSON.stringify({ ...observed, id: stack.id, servers, shared: own } satisfies StackRecord),
    );
  }
}
