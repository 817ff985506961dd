import { describeError, KeelsonError } from "../../basics/errors.ts";
import { agentArtifacts } from "../../host/paths.ts";
import { electLeaders, eraseMachine } from "../../model/plan/lifecycle.ts";
import { architecturesOf, buildOf, isFetchedFor } from "../../model/state/builds.ts";
import type { Architecture, Blob, Fault, Machine } from "../../model/state/entities.ts";
import { holderOf } from "../../model/state/hosts.ts";
import type { Draft, State } from "../../model/state/state.ts";
import type { ClusterHandle, Provider } from "../../providers/provider.ts";
import { leftOnHost } from "../../providers/ssh/hosts/ownership.ts";
import type { Notifier } from "../../system/concurrency.ts";
import { addressInterval, recordAddress } from "./addresses.ts";
import type { Agents } from "../agents/agents.ts";
import { throttle } from "../agents/throttle.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import type { Logins } from "../identity/logins.ts";
import type { OperatorSite } from "../operators/site.ts";
import type { Signals } from "../signals.ts";
import type { Statuses } from "../status/statuses.ts";
import { handleOf } from "../machines/cluster-handle.ts";
import { Tasks } from "./tasks.ts";

/** After this many failures in a row, making something has failed for good. Destroying is never given up. */
const triesToMake = 3;
/** How often the provider is asked about a machine whose agent is not connected. */
const powerInterval = 3000;

/** One that refuses the login is asked less often, or it might ban this machine. */
const refusalInterval = 30_000;

const failedAs = (error: unknown, code: string): boolean => error instanceof KeelsonError && error.code === code;

export interface Services {
  readonly agents: Agents;
  readonly logins: Logins;
  readonly statuses: Statuses;
  readonly signals: Signals;
  readonly gateways: Map<string, string>;
}

/** Makes one cluster's machines match the store. It reads its intent from there, so after a crash it just carries on. */
export class Provisioner {
  private readonly uuid: string;
  private readonly provider: Provider;
  private readonly handle: ClusterHandle;
  private readonly tasks: Tasks;
  private readonly making = new AbortController();
  /** Where this cluster's machines reach the controller, once the provider has prepared. */
  private gateway?: { address: string; url: string };
  /** The architectures whose artifacts have been looked at since the controller started, as its own may have changed. */
  private readonly refreshed = new Set<Architecture>();
  private readonly seen = new Map<string, Machine>();

  constructor(
    private readonly deps: Dependencies,
    private readonly services: Services,
    private readonly state: State,
    private readonly notifier: Notifier,
    private readonly operators: Pick<OperatorSite, "dismantle">,
  ) {
    this.uuid = state.cluster.uuid;
    this.provider = deps.providers[state.cluster.spec.provider.type];
    this.handle = handleOf(deps, services.statuses, state, this.making.signal);
    this.tasks = new Tasks(deps.clock, () => notifier.notify());
  }

  async run(signal: AbortSignal): Promise<void> {
    for (let hadFault = false; !signal.aborted && this.state.exists; ) {
      // The user has mended something, or wants it tried again.
      const { fault } = this.state.cluster;
      if (hadFault && !fault) for (const key of ["prepare", "align", "fetch", "dismantle"]) this.tasks.wake(key, true);
      hadFault = fault !== undefined;
      if (this.state.cluster.life === "alive") this.build();
      else this.dismantle(signal);
      await throttle(this.deps.clock, this.state, signal, 0.1);
      await this.notifier.wait(signal, { clock: this.deps.clock, milliseconds: Math.min(60_000, this.tasks.nextDue) });
    }
    this.making.abort();
    // Before, to break off what is under way, and after, for what that has opened since.
    await this.provider.release?.(this.uuid);
    await this.tasks.finish();
    await this.provider.release?.(this.uuid);
  }

  private build(): void {
    const { state } = this;
    const supplied = architecturesOf(state).filter((each) => this.refreshed.has(each) && isFetchedFor(state, each));
    if (!state.cluster.fault?.permanent) {
      if (!this.gateway) this.launch("prepare", undefined, triesToMake, () => this.prepare());
      else if (state.cluster.unaligned) this.launch("align", undefined, triesToMake, () => this.align());
      const lacking = architecturesOf(state).find((architecture) => !supplied.includes(architecture));
      // A download has already been tried several times when it fails.
      if (lacking) this.launch("fetch", undefined, 1, () => this.fetch(lacking));
    }
    for (const machine of state.all("machine")) {
      const { name, life, node, fault, architecture } = machine;
      const key = `machine ${name}`;
      const before = this.seen.get(name);
      if (before !== machine) this.tasks.wake(key, !!before?.fault && (!fault || before.forced !== machine.forced));
      this.seen.set(name, machine);
      if (life === "dead") this.launch(key, name, Number.POSITIVE_INFINITY, () => this.destroy(machine));
      else if ((fault?.permanent && !node) || holderOf(state, machine)) continue;
      else if (!architecture) this.launch(key, name, triesToMake, () => this.identify(machine));
      else if (!this.gateway) continue;
      else if (!node && supplied.includes(architecture)) this.launch(key, name, triesToMake, () => this.start(machine));
      else if (node && (machine.poweredOff || !this.services.agents.presenceOf(this.uuid, name).connected)) {
        this.launch(key, name, Number.POSITIVE_INFINITY, () => this.tend(machine));
      } else if (node && this.provider.addressChange) {
        // It has a key of its own, so that its long rest never delays the tending of an agent that has dropped.
        if (before !== machine) this.tasks.wake(`address ${name}`, true);
        this.launch(`address ${name}`, name, Number.POSITIVE_INFINITY, () => this.watchAddress(machine));
      }
    }
  }

  private dismantle(signal: AbortSignal): void {
    this.making.abort();
    if (!this.tasks.isIdle) return;
    this.launch("dismantle", undefined, Number.POSITIVE_INFINITY, async () => {
      const machines = this.state.all("machine");
      await this.operators.dismantle(signal);
      const url = this.gateway?.url;
      this.services.gateways.delete(this.uuid);
      // Existing clusters may share an address with one another, or with a local one.
      if (this.gateway && ![...this.services.gateways.values()].some((other) => other === url))
        await this.deps.gateway.close(this.gateway.address);
      await this.removing(machines, (touched) =>
        this.provider.tearDown(handleOf(this.deps, this.services.statuses, this.state, signal), touched),
      );
      await this.deps.clusterFiles.remove(this.uuid);
      await this.write((draft) => draft.deleteEverything());
      return undefined;
    });
  }

  /** Returns why something had to be left on a user's host. Only a forced removal puts up with that. */
  private async removing(machines: readonly Machine[], remove: (touched: Machine[]) => Promise<void>): Promise<string> {
    // Nothing is put on a host before its architecture is stored.
    const touched = machines.filter(({ host, architecture }) => !host || architecture);
    try {
      await remove(touched);
      return "";
    } catch (error) {
      if (!(error instanceof KeelsonError && touched.every(({ host, forced }) => host && forced))) throw error;
      return error.message;
    }
  }

  private write(change: (draft: Draft) => unknown): Promise<unknown> {
    return this.deps.store.transact(this.uuid, controllerActor, change);
  }

  private launch(
    key: string,
    machine: string | undefined,
    tries: number,
    task: () => Promise<number | undefined>,
  ): void {
    const [kind, id] = machine ? (["machine", machine] as const) : (["cluster", ""] as const);
    const run = async (): Promise<number | undefined> => {
      const rest = await task().finally(() => this.services.statuses.setActivity(this.uuid, key, ""));
      if (this.state.get(kind, id)?.fault?.permanent === false)
        await this.write((draft) => draft.update(kind, id, { fault: undefined }));
      return rest;
    };
    this.tasks.launch(key, run, async (error, failures) => {
      if (this.making.signal.aborted && key !== "dismantle") return;
      const message = describeError(error);
      this.deps.logger.warn({ cluster: this.uuid, task: key }, message);
      const record = (draft: Draft): void => {
        const earlier = draft.get(kind, id)?.fault;
        if (earlier?.permanent && !machine) return;
        const permanent = failures >= tries || (Number.isFinite(tries) && failedAs(error, "refused"));
        const fault: Fault = { message, since: earlier?.since ?? draft.now, permanent };
        if (draft.update(kind, id, { fault })) draft.record(machine ?? draft.cluster.name, message, "error");
      };
      await this.write(record).catch((failure: unknown) =>
        this.deps.logger.error({ cluster: this.uuid }, describeError(failure)),
      );
    });
  }

  private async align(): Promise<undefined> {
    const { spec } = this.state.cluster;
    await this.provider.align?.(this.handle);
    await this.write((draft) => draft.cluster.spec === spec && draft.update("cluster", "", { unaligned: undefined }));
  }

  private async prepare(): Promise<undefined> {
    const address = await this.provider.prepare(this.handle);
    this.gateway = { address, url: await this.deps.gateway.open(address) };
    this.services.gateways.set(this.uuid, this.gateway.url);
    this.services.signals.notify(this.uuid);
  }

  /** A program with a version keeps the blob that it has. Keelson's own parts follow the controller. */
  private async fetch(architecture: Architecture): Promise<undefined> {
    const { artifacts } = this.deps;
    const ids = this.state.entries("artifact").flatMap(([id, artifact]) => {
      const blob = buildOf(artifact, architecture);
      return !artifact.application && (!blob || !id.includes("@") || !artifacts.blobs.has(blob)) ? [id] : [];
    });
    const blobs = await artifacts.fetch(ids, architecture, {
      signal: this.making.signal,
      report: (activity) => this.handle.report("fetch", activity),
    });
    await this.write((draft) => {
      for (const [id, blob] of blobs)
        draft.update("artifact", id, { builds: { ...draft.get("artifact", id)?.builds, [architecture]: blob } });
    });
    this.refreshed.add(architecture);
  }

  private async identify(machine: Machine): Promise<undefined> {
    const architecture = await this.provider.architectureOf(this.handle, machine);
    await this.write((draft) => draft.update("machine", machine.name, { architecture }));
  }

  private async start(machine: Machine): Promise<number> {
    const { name } = machine;
    const blobOf = (id: string): Blob | undefined => buildOf(this.state.get("artifact", id), machine.architecture);
    const [runtime, bundle] = [agentArtifacts.runtime, agentArtifacts.bundle].map(blobOf);
    if (!runtime || !bundle || !this.gateway) throw new Error("the agent has not been fetched");
    const credentials = {
      url: this.gateway.url,
      ca: this.deps.gateway.ca,
      model: this.uuid,
      ...this.services.logins.ofMachine(this.uuid, machine),
    };
    const { hostname, ...made } = await this.provider.start(this.handle, machine, {
      credentials,
      runtime,
      bundle,
      blobOf,
    });
    this.services.agents.notePower(this.uuid, name, "running", true);
    await this.write((draft) => {
      draft.record(
        name,
        machine.node
          ? "powered on"
          : `${machine.host ? `installed on ${machine.host}` : "created"}, at ${made.address}`,
      );
      if (!machine.node && draft.update("machine", name, { node: { name: hostname.toLowerCase(), ...made } }))
        electLeaders(draft);
    });
    return powerInterval;
  }

  /** Looks after a machine whose agent is not connected. Being out of reach is no fault of the controller's. */
  private async tend(machine: Machine): Promise<number> {
    try {
      return await this.tendPower(machine);
    } catch (error) {
      if (!failedAs(error, "unavailable") && !failedAs(error, "refused")) throw error;
      this.services.agents.noteUnreachable(this.uuid, machine.name, describeError(error));
      return failedAs(error, "refused") ? refusalInterval : powerInterval;
    }
  }

  /** One that is missing is not made again: it would come back with its identity and none of its data. */
  private async tendPower(machine: Machine): Promise<number> {
    const { cluster } = this.state;
    const mayStart = cluster.fault || (machine.architecture && this.refreshed.has(machine.architecture));
    let power = await this.provider.power(this.handle, machine);
    if (power === "stopped" && !machine.poweredOff && mayStart) return this.start(machine);
    if (power === "running" && machine.poweredOff) {
      await this.provider.stop?.(this.handle, machine);
      power = "stopped";
    }
    if (power === "running") await this.followAddress(machine);
    if (power === "running" && this.gateway) await this.provider.tunnel?.(this.handle, machine, this.gateway.url);
    this.services.agents.notePower(this.uuid, machine.name, power);
    return machine.poweredOff || power === "missing" ? refusalInterval : powerInterval;
  }

  /** An agent stays connected when its tunnel runs over another card than the one whose address has changed. */
  private async watchAddress(machine: Machine): Promise<number> {
    try {
      await this.followAddress(machine);
    } catch (error) {
      // Its agent will drop too, and `tend` reports that.
      if (!failedAs(error, "unavailable") && !failedAs(error, "refused")) throw error;
    }
    return machine.fault ? powerInterval : addressInterval(this.state.all("machine").length);
  }

  private async followAddress(machine: Machine): Promise<void> {
    if (!this.provider.addressChange) return;
    const change = await this.provider.addressChange(this.handle, machine);
    if (change || machine.fault?.permanent) await this.write((draft) => recordAddress(draft, machine.name, change));
  }

  private async destroy(machine: Machine): Promise<undefined> {
    const { name, host } = machine;
    const left = await this.removing([machine], async ([touched]) => {
      if (touched) await this.provider.destroy(this.handle, touched);
    });
    await this.write((draft) => {
      eraseMachine(draft, name);
      if (left) draft.record(name, `${left}. ${leftOnHost}`, "warning");
      else draft.record(name, host ? `left ${host}` : "destroyed");
    });
    this.seen.delete(name);
    this.tasks.wake(`address ${name}`, true);
  }
}
