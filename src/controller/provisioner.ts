import type { Effort } from "../artifacts/download.ts";
import { agentArtifacts } from "../host/paths.ts";
import type { Fault, Machine } from "../model/entities.ts";
import { describeError } from "../model/errors.ts";
import { eraseMachine, settle } from "../model/lifecycle.ts";
import type { Draft, State } from "../model/state.ts";
import type { Provider } from "../providers/provider.ts";
import type { Bell } from "../system/concurrency.ts";
import type { Agents } from "./agents.ts";
import { controllerActor, type Dependencies } from "./dependencies.ts";
import type { Logins } from "./logins.ts";
import type { Statuses } from "./statuses.ts";
import { Tasks } from "./tasks.ts";

/** After this many failures in a row, making something has failed for good. Destroying is never given up. */
const triesToMake = 3;
/** How often the provider is asked about a machine whose agent is not connected. */
const powerInterval = 3000;

export interface Services {
  readonly agents: Agents;
  readonly logins: Logins;
  readonly statuses: Statuses;
}

/** Makes one cluster's machines match the store. It reads its intent from there, so after a crash it just carries on. */
export class Provisioner {
  private readonly uuid: string;
  private readonly provider: Provider;
  private readonly tasks: Tasks;
  private readonly making = new AbortController();
  /** Where this cluster's machines reach the controller, once the provider has prepared. */
  private gateway?: { address: string; url: string };
  /** Whether the artifacts have been looked at since the controller started, as its own may have changed. */
  private refreshed = false;
  private readonly seen = new Map<string, Machine>();

  constructor(
    private readonly deps: Dependencies,
    private readonly services: Services,
    private readonly state: State,
    private readonly bell: Bell,
  ) {
    this.uuid = state.cluster.uuid;
    this.provider = deps.providers[state.cluster.spec.provider.type];
    this.tasks = new Tasks(deps.clock, () => bell.ring());
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && this.state.exists) {
      if (this.state.cluster.life === "alive") this.build();
      else this.dismantle();
      await this.bell.wait(signal, { clock: this.deps.clock, milliseconds: Math.min(60_000, this.tasks.nextDue) });
    }
    this.making.abort();
    await this.tasks.finish();
  }

  private build(): void {
    const { state } = this;
    const fetched = state.all("artifact").every(({ blob }) => blob);
    if (!state.cluster.fault?.permanent) {
      if (!this.gateway) this.launch("prepare", undefined, triesToMake, () => this.prepare());
      // A download has already been tried several times when it fails.
      if (!fetched || !this.refreshed) this.launch("fetch", undefined, 1, () => this.fetch());
    }
    for (const machine of state.all("machine")) {
      const { name, life, node, fault } = machine;
      const key = `machine ${name}`;
      if (this.seen.get(name) !== machine) this.tasks.wake(key);
      this.seen.set(name, machine);
      if (life === "dead") this.launch(key, name, Number.POSITIVE_INFINITY, () => this.destroy(name));
      else if (!this.gateway || fault?.permanent) continue;
      else if (!node && fetched && this.refreshed) this.launch(key, name, triesToMake, () => this.start(machine));
      else if (node && (machine.poweredOff || !this.services.agents.presenceOf(this.uuid, name).connected)) {
        this.launch(key, name, Number.POSITIVE_INFINITY, () => this.tendPower(machine));
      }
    }
  }

  private dismantle(): void {
    this.making.abort();
    if (!this.tasks.isIdle) return;
    this.launch("dismantle", undefined, Number.POSITIVE_INFINITY, async () => {
      if (this.gateway) await this.deps.gateway.close(this.gateway.address);
      await this.provider.tearDown(this.state.cluster);
      await this.deps.clusterFiles.remove(this.uuid);
      await this.write((draft) => draft.deleteEverything());
      return undefined;
    });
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
        const fault: Fault = { message, since: earlier?.since ?? draft.now, permanent: failures >= tries };
        if (draft.update(kind, id, { fault })) draft.record(machine ?? draft.cluster.name, message, "error");
      };
      await this.write(record).catch((failure: unknown) =>
        this.deps.logger.error({ cluster: this.uuid }, describeError(failure)),
      );
    });
  }

  private effort(task: string): Effort {
    return {
      signal: this.making.signal,
      report: (activity) => this.services.statuses.setActivity(this.uuid, task, activity),
    };
  }

  private async prepare(): Promise<undefined> {
    const { cluster } = this.state;
    const notify = async (message: string): Promise<void> =>
      void (await this.write((draft) => draft.record(cluster.name, message, "warning")));
    const address = await this.provider.prepare(cluster, { ...this.effort("prepare"), notify });
    this.gateway = { address, url: await this.deps.gateway.open(address) };
  }

  /** A program with a version keeps the blob that it has. Keelson's own parts follow the controller. */
  private async fetch(): Promise<undefined> {
    const { artifacts } = this.deps;
    const ids = this.state
      .entries("artifact")
      .filter(
        ([id, { blob, application }]) => !application && (!blob || !id.includes("@") || !artifacts.blobs.has(blob)),
      )
      .map(([id]) => id);
    const blobs = await artifacts.fetch(ids, this.effort("fetch"));
    await this.write((draft) => {
      for (const [id, blob] of blobs) draft.update("artifact", id, { blob });
    });
    this.refreshed = true;
  }

  private async start(machine: Machine): Promise<number> {
    const { name } = machine;
    const [runtime, bundle] = [agentArtifacts.runtime, agentArtifacts.bundle].map(
      (id) => this.state.get("artifact", id)?.blob,
    );
    if (!runtime || !bundle || !this.gateway) throw new Error("the agent has not been fetched");
    const credentials = {
      url: this.gateway.url,
      ca: this.deps.gateway.ca,
      model: this.uuid,
      ...this.services.logins.ofMachine(this.uuid, machine),
    };
    const { hostname, address } = await this.provider.start(this.state.cluster, name, { credentials, runtime, bundle });
    this.services.agents.notePower(this.uuid, name, "running", true);
    await this.write((draft) => {
      draft.record(name, machine.node ? "powered on" : `created, at ${address}`);
      if (!machine.node && draft.update("machine", name, { node: { name: hostname.toLowerCase(), address } }))
        settle(draft);
    });
    return powerInterval;
  }

  /** One that is missing is not made again: it would come back with its identity and none of its data. */
  private async tendPower(machine: Machine): Promise<number> {
    const { cluster } = this.state;
    let power = await this.provider.power(cluster, machine.name);
    if (power === "stopped" && !machine.poweredOff && (this.refreshed || cluster.fault)) return this.start(machine);
    if (power === "running" && machine.poweredOff) {
      await this.provider.stop(cluster, machine.name);
      power = "stopped";
    }
    this.services.agents.notePower(this.uuid, machine.name, power);
    return machine.poweredOff ? 10 * powerInterval : powerInterval;
  }

  private async destroy(name: string): Promise<undefined> {
    await this.provider.destroy(this.state.cluster, name);
    await this.write((draft) => {
      eraseMachine(draft, name);
      draft.record(name, "destroyed");
    });
    this.seen.delete(name);
  }
}
