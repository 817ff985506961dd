import { describeError } from "../../basics/errors.ts";
import { isHalted } from "../../model/plan/pause.ts";
import { isControlPlane } from "../../model/plan/situation.ts";
import { architecturesOf, isFetchedFor } from "../../model/state/builds.ts";
import type { Architecture, Fault, Machine } from "../../model/state/entities.ts";
import { holderOf } from "../../model/state/hosts.ts";
import type { Draft } from "../../model/state/state.ts";
import { type Provider, providerNamed } from "../../providers/provider.ts";
import type { Notifier } from "../../system/concurrency.ts";
import { memoize } from "../../system/memoize.ts";
import { throttle } from "../agents/throttle.ts";
import { handleOf } from "../machines/cluster-handle.ts";
import { type Worker, write } from "../supervision/worker.ts";
import { ClusterSteps } from "./cluster-steps.ts";
import { HaltSteps } from "./halt.ts";
import { Intake } from "./intake.ts";
import { failedAs, MachineSteps } from "./machine-steps.ts";
import type { ProvisionedCluster, ProvisionerNeeds } from "./needs.ts";
import { portRoutesOf } from "./port-routes.ts";
import { Tasks } from "./tasks.ts";

/** After this many failures in a row, making something has failed for good. */
const triesToMake = 3;
/** Destroying and tending are never given up. */
const endlessTries = Number.POSITIVE_INFINITY;
/** How often the provider is asked to see that the published ports are still served. */
const portsInterval = 30_000;
/** How often the provisioner looks whether there is room for machines that are waiting to be started. */
const intakeInterval = 1000;

/**
 * Makes one cluster's machines match the store, by choosing which steps to take and recording those that fail.
 * It reads its intent from the store, so after a crash it just carries on.
 */
export class Provisioner {
  private readonly provider: Provider;
  private readonly clusterSteps: ClusterSteps;
  private readonly machineSteps: MachineSteps;
  private readonly haltSteps: HaltSteps;
  private readonly tasks: Tasks;
  private readonly intake: Intake;
  private readonly making = new AbortController();
  private readonly seen = new Map<string, Machine>();
  private seenPorts = "";
  private notifier?: Notifier;

  constructor(private readonly cluster: ProvisionedCluster) {
    const { deps, statuses, state } = cluster;
    const handle = handleOf(deps, statuses, state, this.making.signal);
    this.provider = providerNamed(deps.providers, state.cluster.spec.provider.type);
    this.clusterSteps = new ClusterSteps(cluster, this.provider, handle);
    this.machineSteps = new MachineSteps(cluster, this.provider, handle, this.clusterSteps);
    this.haltSteps = new HaltSteps(cluster, this.provider, handle);
    this.intake = new Intake(deps.clock);
    this.tasks = new Tasks(deps.clock, () => this.notifier?.notify());
  }

  async run(signal: AbortSignal): Promise<void> {
    const { uuid, signals, gateways } = this.cluster;
    await signals.listen(uuid, (notifier) => this.follow(notifier, signal));
    this.making.abort();
    // The first release breaks off what is under way, and the second closes what those tasks have opened since.
    await this.provider.release?.(uuid);
    await this.tasks.finish();
    await this.provider.release?.(uuid);
    gateways.delete(uuid);
  }

  private async follow(notifier: Notifier, signal: AbortSignal): Promise<void> {
    const { uuid, state, agents } = this.cluster;
    const { clock } = this.cluster.deps;
    this.notifier = notifier;
    let hadFault = false;
    while (!signal.aborted) {
      const { fault, life } = state.cluster;
      // When a fault has been cleared, the user has mended something or wants it tried again.
      if (hadFault && !fault) for (const key of ["prepare", "align", "fetch", "dismantle"]) this.tasks.wake(key, true);
      hadFault = fault !== undefined;
      this.intake.review((machine) => agents.presenceOf(uuid, machine).current);
      if (life !== "alive") this.dismantle(signal);
      else if (isHalted(state.cluster)) this.halt();
      else this.build();
      this.cluster.reportSuccess();
      await throttle(clock, state, signal, 0.2);
      const longest = this.intake.hasQueue ? intakeInterval : 60_000;
      await notifier.wait(signal, { clock, milliseconds: Math.min(longest, this.tasks.nextDue) });
    }
  }

  private build(): void {
    const { state } = this.cluster;
    const steps = this.clusterSteps;
    const architectures = architecturesOf(state);
    const supplied = architectures.filter((each) => steps.refreshed.has(each) && isFetchedFor(state, each));
    if (!state.cluster.fault?.permanent) {
      if (!steps.gateway) this.launch("prepare", undefined, triesToMake, () => steps.prepare());
      else this.align(supplied.length > 0);
      const lacking = architectures.find((architecture) => !supplied.includes(architecture));
      // A download has already been tried several times when it fails.
      if (lacking) this.launch("fetch", undefined, 1, () => steps.fetch(lacking));
    }
    if (state.cluster.pause?.isFrozen) this.launch("thaw", undefined, endlessTries, () => this.haltSteps.thaw());
    else for (const machine of state.all("machine")) this.advance(machine, supplied);
  }

  /** Both steps publish the ports, so they share a key and never run at once. */
  private align(hasPrograms: boolean): void {
    const { state } = this.cluster;
    const { unaligned } = state.cluster;
    const routes = portRoutesOf(state);
    const ports = JSON.stringify(routes);
    if (unaligned || ports !== this.seenPorts) this.tasks.wake("align", false);
    if (unaligned) this.launch("align", undefined, triesToMake, () => this.clusterSteps.align());
    else if (routes.length > 0 && hasPrograms) {
      this.launch("align", undefined, triesToMake, async () => {
        this.seenPorts = ports;
        await this.clusterSteps.publish(routes);
        return portsInterval;
      });
    }
  }

  /** What is under way ends first, so that no machine boots behind the stop's back. No step rests when the cluster starts. */
  private halt(): void {
    if (this.cluster.state.cluster.pause?.stage !== "stopping" || !this.tasks.isIdle) return;
    this.seen.clear();
    this.seenPorts = "";
    this.launch("halt", undefined, endlessTries, async () => {
      // A stopped cluster gives its ports back, so that another can have them meanwhile.
      await this.clusterSteps.publish([]);
      return this.haltSteps.halt();
    });
  }

  /** Launches the machine's next step, if it has one. `supplied` lists the architectures whose programs are fetched. */
  private advance(machine: Machine, supplied: readonly Architecture[]): void {
    const { uuid, state, agents } = this.cluster;
    const steps = this.machineSteps;
    const { name, life, node, fault, architecture } = machine;
    const key = `machine ${name}`;
    const before = this.seen.get(name);
    if (before !== machine) this.tasks.wake(key, !!before?.fault && (!fault || before.forced !== machine.forced));
    this.seen.set(name, machine);
    if (life === "dead") this.launch(key, name, endlessTries, () => this.destroy(machine));
    else if ((fault?.permanent && !node) || holderOf(state, machine)) return;
    else if (!architecture) this.launch(key, name, triesToMake, () => steps.identify(machine));
    else if (!this.clusterSteps.gateway) return;
    else if (!node && supplied.includes(architecture)) {
      if (isControlPlane(state, machine) || this.intake.admits(name))
        this.launch(key, name, triesToMake, () => steps.start(machine));
    } else if (node && (machine.poweredOff || !agents.presenceOf(uuid, name).connected)) {
      this.launch(key, name, endlessTries, () => steps.tend(machine));
    } else if (node && this.provider.addressChange) {
      // This step has a key of its own, so that its long rest never delays the tending of an agent that has dropped.
      if (before !== machine) this.tasks.wake(`address ${name}`, true);
      this.launch(`address ${name}`, name, endlessTries, () => steps.watchAddress(machine));
    }
  }

  private async destroy(machine: Machine): Promise<undefined> {
    await this.machineSteps.destroy(machine);
    this.seen.delete(machine.name);
    this.intake.forget(machine.name);
    this.tasks.wake(`address ${machine.name}`, true);
  }

  private dismantle(signal: AbortSignal): void {
    this.making.abort();
    if (this.tasks.isIdle) this.launch("dismantle", undefined, endlessTries, () => this.clusterSteps.dismantle(signal));
  }

  /** Runs a step in the background. Its failure is stored as a fault of the machine, or with none of the cluster. */
  private launch(
    key: string,
    machine: string | undefined,
    tries: number,
    step: () => Promise<number | undefined>,
  ): void {
    const { cluster } = this;
    const { uuid, state, statuses, deps } = cluster;
    const kind = machine ? "machine" : "cluster";
    const id = machine ?? "";
    const run = async (): Promise<number | undefined> => {
      const rest = await step().finally(() => statuses.setActivity(uuid, key, ""));
      if (state.get(kind, id)?.fault?.permanent === false)
        await write(cluster, (draft) => draft.update(kind, id, { fault: undefined }));
      return rest;
    };
    this.tasks.launch(key, run, async (error, failures) => {
      if (this.making.signal.aborted && key !== "dismantle") return;
      const message = describeError(error);
      deps.logger.warn({ cluster: uuid, task: key }, message);
      const record = (draft: Draft): void => {
        const earlier = draft.get(kind, id)?.fault;
        if (earlier?.permanent && !machine) return;
        const permanent = failures >= tries || (tries !== endlessTries && failedAs(error, "refused"));
        const fault: Fault = { message, since: earlier?.since ?? draft.now, permanent };
        if (draft.update(kind, id, { fault })) draft.record(machine ?? draft.cluster.name, message, "error");
      };
      await write(cluster, record).catch((failure: unknown) =>
        deps.logger.error({ cluster: uuid }, describeError(failure)),
      );
    });
  }
}

/** After a failure the same provisioner carries on, since it alone knows which of its tasks are still running. */
const provisionerOf = memoize((cluster: ProvisionedCluster) => new Provisioner(cluster));

export const provisioner: Worker<ProvisionerNeeds> = {
  name: "provisioner",
  runsWhileStopped: true,
  run: (cluster, signal) => provisionerOf(cluster).run(signal),
};
