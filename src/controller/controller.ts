import { setMaxListeners } from "node:events";
import { describeError } from "../basics/errors.ts";
import type { State } from "../model/state/state.ts";
import { releaseOf } from "../spec/spec.ts";
import { pause } from "../system/clock.ts";
import { Agents } from "./agents/agents.ts";
import { Surveyor } from "./agents/surveyor.ts";
import { throttle } from "./agents/throttle.ts";
import { controllerActor, type Dependencies } from "./dependencies.ts";
import { sweepUploads } from "./edits/charm-uploads.ts";
import { Clusters } from "./edits/clusters.ts";
import { applySpec, clearFaults } from "./edits/edits.ts";
import { copyAccessList } from "./identity/access-lists.ts";
import { Logins } from "./identity/logins.ts";
import { Users } from "./identity/users.ts";
import { AutoRepair } from "./machines/auto-repair.ts";
import { checkHealth } from "./machines/health-check.ts";
import { Provisioner } from "./provisioner/provisioner.ts";
import { OperatorSite } from "./operators/site.ts";
import type { Services } from "./services.ts";
import { Signals } from "./signals.ts";
import { Statuses } from "./status/statuses.ts";
import { supervise } from "./supervise.ts";

const healthCheckInterval = 2000;
const repairInterval = 5000;

/** The services that the API calls, and the workers that run for each cluster. */
export class Controller implements Services {
  readonly signals = new Signals();
  readonly agents: Agents;
  readonly users: Users;
  readonly logins: Logins;
  readonly statuses: Statuses;
  readonly clusters: Clusters;
  /** The URL at which each cluster's machines reach the controller, once its provider has prepared. */
  readonly gateways = new Map<string, string>();
  private readonly surveyor: Surveyor;
  private readonly workers = new Map<string, Promise<unknown>>();

  constructor(readonly deps: Dependencies) {
    this.agents = new Agents(deps.store, deps.clock, this.signals);
    this.users = new Users(deps);
    this.logins = new Logins(deps, this.users);
    this.statuses = new Statuses(deps, this.agents, this.signals);
    this.surveyor = new Surveyor(this.agents, this.statuses);
    this.clusters = new Clusters(deps, this.agents, this.surveyor);
  }

  /** Runs until `signal` aborts and every worker has ended. */
  async run(signal: AbortSignal): Promise<void> {
    const { store } = this.deps;
    setMaxListeners(0, signal);
    const unsubscribe = store.subscribe((committed) => {
      this.agents.onCommit(committed);
      this.signals.notify(committed.cluster);
      const state = store.cluster(committed.cluster);
      if (state && !this.workers.has(committed.cluster)) this.adopt(state, signal);
    });
    for (const state of store.clusters()) this.adopt(state, signal);
    await sweepUploads(this.deps, signal);
    await Promise.all(this.workers.values());
    unsubscribe();
  }

  private adopt(state: State, signal: AbortSignal): void {
    const { uuid } = state.cluster;
    const workers = async (): Promise<void> => {
      // A newer release may expand the same spec differently.
      await this.tryTo(uuid, () =>
        this.deps.store.transact(uuid, controllerActor, (draft) => {
          clearFaults(draft);
          if (draft.cluster.life === "alive") applySpec(draft, draft.cluster.spec, "command");
        }),
      );
      const operators = new OperatorSite(this, state);
      const keep = (name: string, work: () => Promise<unknown>): Promise<void> =>
        supervise(this.deps, state, signal, name, work);
      await Promise.all([
        keep("operators", () => operators.run(signal)),
        this.signals.listen(uuid, (notifier) => {
          // The same one carries on, since it alone knows which of its tasks are still running.
          const provisioner = new Provisioner(this.deps, this, state, notifier, operators);
          return keep("provisioner", () => provisioner.run(signal));
        }),
        keep("watchdog", () => this.watch(state, signal)),
        keep("autoRepair", () => this.repair(state, signal)),
      ]);
      this.gateways.delete(uuid);
    };
    this.workers.set(
      uuid,
      this.tryTo(uuid, workers).finally(() => this.workers.delete(uuid)),
    );
  }

  private watch(state: State, signal: AbortSignal): Promise<void> {
    const { store, clock } = this.deps;
    const { uuid } = state.cluster;
    return this.signals.listen(uuid, async (notifier) => {
      while (!signal.aborted && state.exists) {
        await this.tryTo(uuid, () => copyAccessList(this, state));
        await this.tryTo(uuid, async () => {
          await store.transact(uuid, controllerActor, (draft) =>
            checkHealth(draft, (name) => this.agents.presenceOf(uuid, name)),
          );
          // So that reaching a version is recorded even if nobody asks.
          if (state.exists && state.cluster.readyVersion !== releaseOf(state.cluster.spec))
            await this.statuses.of(state);
        });
        await notifier.wait(signal, { clock, milliseconds: healthCheckInterval });
        await throttle(clock, state, signal, 2);
      }
    });
  }

  private async repair(state: State, signal: AbortSignal): Promise<void> {
    const autoRepair = new AutoRepair(this.deps, this.agents, this.surveyor, state);
    while (!signal.aborted && state.exists) {
      await autoRepair.look();
      await pause(this.deps.clock, repairInterval, signal);
    }
  }

  /** The store may be unable to write for a while, and the controller outlasts that. */
  private async tryTo(cluster: string, task: () => Promise<unknown>): Promise<void> {
    try {
      await task();
    } catch (error) {
      this.deps.logger.error({ cluster }, describeError(error));
    }
  }
}
