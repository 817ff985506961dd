import { setMaxListeners } from "node:events";
import { describeError, KeelsonError, messageOf } from "../../basics/errors.ts";
import { isHalted } from "../../model/plan/pause.ts";
import type { State } from "../../model/state/state.ts";
import type { WorkerFailure } from "../../model/status/status.ts";
import { backoff, pause } from "../../system/clock.ts";
import type { Dependencies } from "../dependencies.ts";
import type { Signals } from "../signals.ts";
import type { Statuses } from "../status/statuses.ts";
import type { SupervisedCluster, Worker } from "./worker.ts";

const firstDelay = 500;
/** This is short, because lost agents go unnoticed for as long as the health check waits after the store is back. */
const longestDelay = 10_000;

interface SupervisorNeeds {
  readonly deps: Pick<Dependencies, "clock" | "store" | "logger">;
  readonly signals: Pick<Signals, "listen">;
  readonly statuses: Pick<Statuses, "setWorkerFailure">;
}

/** Runs every worker for one cluster. It shares nothing with another cluster's, so no failure or hang can spread. */
export class Supervisor<Services extends SupervisorNeeds> {
  private readonly uuid: string;
  private readonly clusterName: string;
  private readonly stopping = new AbortController();
  /** This aborts when the cluster is stopped, and is replaced when it is started. */
  private awake = new AbortController();
  private sleepers: (() => void)[] = [];
  private readonly endings = new Map<string, Promise<void>>();

  constructor(
    private readonly services: Services,
    private readonly state: State,
  ) {
    this.uuid = state.cluster.uuid;
    this.clusterName = state.cluster.name;
    // With a limit of 0, Node.js 20 lets no `fetch` take the signal.
    setMaxListeners(Number.POSITIVE_INFINITY, this.stopping.signal, this.awake.signal);
    this.notice();
  }

  /** The controller calls this after each change to the cluster. */
  notice(): void {
    if (this.stopping.signal.aborted) return;
    if (this.state.exists && isHalted(this.state.cluster)) this.awake.abort();
    else if (this.awake.signal.aborted) {
      this.awake = new AbortController();
      setMaxListeners(Number.POSITIVE_INFINITY, this.awake.signal);
      this.wakeSleepers();
    }
  }

  /** Resolves when every worker has ended. It never rejects. */
  async run(workers: readonly Worker<Services>[]): Promise<void> {
    for (const worker of workers) {
      const firstTry = new Promise<void>((resolve) => {
        this.endings.set(worker.name, this.keepRunning(worker, resolve).then(resolve));
      });
      if (worker.runsFirst) await firstTry;
    }
    await Promise.all(this.endings.values());
  }

  stop(): void {
    this.stopping.abort();
    this.awake.abort();
    this.wakeSleepers();
  }

  private wakeSleepers(): void {
    for (const wake of this.sleepers.splice(0)) wake();
  }

  private async keepRunning(worker: Worker<Services>, onFailure: () => void): Promise<void> {
    const { uuid, state, services } = this;
    const { clock, logger } = services.deps;
    let failures = 0;
    let shown: WorkerFailure | undefined;
    const forgetFailures = (): void => {
      if (shown) services.statuses.setWorkerFailure(uuid, worker.name, undefined);
      shown = undefined;
      failures = 0;
    };
    const cluster: Services & SupervisedCluster = {
      ...services,
      uuid,
      state,
      reportSuccess: forgetFailures,
      endOf: async (name) => this.endings.get(name),
    };
    while (!this.stopping.signal.aborted) {
      const { signal } = worker.runsWhileStopped ? this.stopping : this.awake;
      if (signal.aborted) {
        forgetFailures();
        await new Promise<void>((resolve) => this.sleepers.push(resolve));
        continue;
      }
      try {
        await worker.run(cluster, signal);
        if (signal.aborted) continue;
        break;
      } catch (error) {
        // A stop breaks off whatever the worker was doing, and that is no failure.
        if (signal.aborted && !this.stopping.signal.aborted) continue;
        const failure = this.describe(worker.name, error, shown?.since ?? new Date(clock.now()).toISOString());
        // A failure that lasts for days must not fill the log.
        if (failure.message !== shown?.message) {
          logger.error({ cluster: uuid, worker: worker.name }, describeError(error));
          services.statuses.setWorkerFailure(uuid, worker.name, failure);
          shown = failure;
        }
        onFailure();
      }
      await pause(clock, backoff(++failures, firstDelay, longestDelay), signal);
    }
    forgetFailures();
  }

  private describe(name: string, error: unknown, since: string): WorkerFailure {
    const ownHint = error instanceof KeelsonError ? error.hint : "";
    const usualHint = `The controller keeps trying. If this lasts, \`keelson report ${this.clusterName}\` gathers what a bug report needs.`;
    return { name, message: messageOf(error), hint: ownHint || usualHint, since };
  }
}
