/** The contract of a worker: a job that the controller does for each cluster, with no user asking for it. */
import type { Draft, State } from "../../model/state/state.ts";
import { pause } from "../../system/clock.ts";
import { throttle } from "../agents/throttle.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import type { Signals } from "../signals.ts";

/** One cluster, as one worker sees it. The worker is given the same object each time that it is started. */
export interface SupervisedCluster {
  readonly uuid: string;
  readonly state: State;
  readonly deps: Pick<Dependencies, "clock" | "store">;
  readonly signals: Pick<Signals, "listen">;
  /** A worker calls this whenever it has done its job once. That takes an earlier failure out of `why`. */
  reportSuccess(): void;
  /** Resolves when this cluster's worker of that name has ended for good. */
  endOf(worker: string): Promise<void>;
}

/** `Needs` lists the controller's services that the worker uses. */
export interface Worker<Needs = unknown> {
  readonly name: string;
  /** The workers below this one in the list start only when its first try has ended, well or badly. */
  readonly runsFirst?: boolean;
  /** Without this, the worker's `signal` aborts when the cluster is stopped, and it is run again when that is started. */
  readonly runsWhileStopped?: boolean;
  /**
   * Returns when nothing is left to do, or when `signal` aborts because the cluster has gone or the controller stops.
   * If it throws, it is called again after a delay.
   */
  readonly run: (cluster: SupervisedCluster & Needs, signal: AbortSignal) => Promise<void>;
}

/** Commits a change to the cluster in the controller's own name. */
export function write<T>({ deps, uuid }: SupervisedCluster, change: (draft: Draft) => T): Promise<T> {
  return deps.store.transact(uuid, controllerActor, change);
}

/** Does `round` now, and again `interval` milliseconds after each. */
export async function repeat(
  cluster: SupervisedCluster,
  signal: AbortSignal,
  interval: number,
  round: () => Promise<unknown>,
): Promise<void> {
  while (!signal.aborted) {
    await round();
    cluster.reportSuccess();
    await pause(cluster.deps.clock, interval, signal);
  }
}

/** Like `repeat`, but any change to the cluster also starts a round. */
export function repeatOnChange(
  cluster: SupervisedCluster,
  signal: AbortSignal,
  interval: number,
  round: () => Promise<unknown>,
): Promise<void> {
  const { clock } = cluster.deps;
  return cluster.signals.listen(cluster.uuid, async (notifier) => {
    while (!signal.aborted) {
      await round();
      cluster.reportSuccess();
      await notifier.wait(signal, { clock, milliseconds: interval });
      await throttle(clock, cluster.state, signal, 2);
    }
  });
}
