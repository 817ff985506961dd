import { KeelsonError } from "../../basics/errors.ts";
import { kindOf } from "../../engines/index.ts";
import { finishStart } from "../../model/plan/pause.ts";
import type { ClusterEvent, Machine, Unit } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { type PackedStatus, packStatus } from "../../model/status/packing.ts";
import { type ClusterGlance, type ClusterStatus, glanceAt, type WorkerFailure } from "../../model/status/status.ts";
import {
  awaitsOnlyInstaller,
  isReadyAsItIs,
  type Observations,
  type Parts,
  summarize,
  summarizeParts,
} from "../../model/status/summarize.ts";
import { operatedAt } from "../../model/views/placement.ts";
import { releaseOf } from "../../spec/spec.ts";
import { pause } from "../../system/clock.ts";
import { sha256 } from "../../system/digest.ts";
import type { Agents } from "../agents/agents.ts";
import { throttle } from "../agents/throttle.ts";
import { controllerActor, type Dependencies } from "../dependencies.ts";
import { anyCluster, type Signals } from "../signals.ts";

/** Changes come in bursts, and each look costs a whole summary. */
const burst = 80;
const mostPauses = 20;
/** Agents retry every two seconds, so this long after a start the controller has heard from all that are well. */
const reconnectionTime = 5000;

/** How clusters stand, now and as they change. */
export class Statuses {
  private readonly activities = new Map<string, Map<string, string>>();
  private readonly workerFailures = new Map<string, readonly WorkerFailure[]>();
  private readonly warnings = new Map<string, Map<string, string>>();
  /** A cluster's machines and units are summarized once for each change, however many look. */
  private readonly knownParts = new WeakMap<object, Parts>();
  private readonly reconnectedBy: number;

  constructor(
    private readonly deps: Pick<Dependencies, "store" | "clock">,
    private readonly agents: Agents,
    private readonly signals: Signals,
  ) {
    this.reconnectedBy = deps.clock.now() + reconnectionTime;
  }

  /** A command may have just started the controller, and must not be told that every agent is silent. */
  awaitAgents(state: State): Promise<void> {
    const { clock } = this.deps;
    const { uuid } = state.cluster;
    const isExpected = ({ name, node, lostAt, poweredOff }: Machine): boolean =>
      !!node && lostAt === undefined && !poweredOff && !this.agents.presenceOf(uuid, name).current;
    const isOperating = ({ name, machine }: Unit): boolean =>
      !!operatedAt(machine) && !!state.get("report", name) && !this.agents.presenceOf(uuid, machine).current;
    return this.signals.listen(uuid, async (notifier) => {
      while (
        clock.now() < this.reconnectedBy &&
        state.exists &&
        state.cluster.readyVersion &&
        state.cluster.pause?.stage !== "stopped" &&
        (state.all("machine").some(isExpected) || state.all("unit").some(isOperating))
      ) {
        await notifier.wait(new AbortController().signal, { clock, milliseconds: this.reconnectedBy - clock.now() });
      }
    });
  }

  /** What one of the controller's tasks is doing for a cluster. An empty activity says that it has finished. */
  setActivity(uuid: string, task: string, activity: string): void {
    const tasks = this.activities.get(uuid) ?? new Map<string, string>();
    if ((tasks.get(task) ?? "") === activity) return;
    if (activity) tasks.set(task, activity);
    else tasks.delete(task);
    if (tasks.size > 0) this.activities.set(uuid, tasks);
    else this.activities.delete(uuid);
    this.signals.notify(uuid);
  }

  /** Shows that one of a cluster's workers is failing, or with no failure that it has recovered. */
  setWorkerFailure(uuid: string, worker: string, failure: WorkerFailure | undefined): void {
    const others = (this.workerFailures.get(uuid) ?? []).filter(({ name }) => name !== worker);
    const failures = failure ? [...others, failure] : others;
    if (failures.length > 0) this.workerFailures.set(uuid, failures);
    else this.workerFailures.delete(uuid);
    this.signals.notify(uuid);
  }

  /** Shows a warning about a cluster that is not stored, or with no text takes back the one on this topic. */
  setWarning(uuid: string, topic: string, text: string | undefined): void {
    const topics = this.warnings.get(uuid) ?? new Map<string, string>();
    if (topics.get(topic) === text) return;
    if (text) topics.set(topic, text);
    else topics.delete(topic);
    if (topics.size > 0) this.warnings.set(uuid, topics);
    else this.warnings.delete(uuid);
    this.signals.notify(uuid);
  }

  private observe({ cluster: { uuid, spec } }: State): Observations {
    return {
      now: this.deps.clock.now(),
      presenceOf: (machine) => this.agents.presenceOf(uuid, machine),
      activity: [...(this.activities.get(uuid)?.values() ?? [])].join("; "),
      milestones: kindOf(spec).milestones(spec),
    };
  }

  /** A cluster is not ready while a machine is away or at work, and that is far cheaper to see than a whole status. */
  mayBeReady(state: State): boolean {
    const { uuid } = state.cluster;
    return state.all("machine").every(({ name }) => this.agents.presenceOf(uuid, name).current);
  }

  /** Tells whether the cluster would be ready if no step of an upgrade were left. */
  isReadyAsItIs(state: State): boolean {
    return this.mayBeReady(state) && isReadyAsItIs(state, this.observe(state));
  }

  look(state: State): ClusterStatus {
    const { uuid } = state.cluster;
    const seen = this.observe(state);
    const mark = this.signals.markOf(uuid);
    const parts = this.knownParts.get(mark) ?? summarizeParts(state, seen);
    this.knownParts.set(mark, parts);
    const summary = summarize(state, seen, parts);
    const status = { ...summary, warnings: [...summary.warnings, ...(this.warnings.get(uuid)?.values() ?? [])] };
    const failingWorkers = this.workerFailures.get(uuid);
    return failingWorkers ? { ...status, failingWorkers } : status;
  }

  /** That a version has been reached is stored before anyone is told, so that nothing is written after "ready". */
  async of(state: State): Promise<ClusterStatus> {
    const { uuid, name, spec, readyVersion, pause } = state.cluster;
    const status = this.look(state);
    if (pause && status.platformReady) {
      await this.deps.store.transact(uuid, controllerActor, (draft) => finishStart(draft, true));
      return state.exists ? this.of(state) : status;
    }
    // Snapshots and repairs begin once a cluster has come up, and must not wait for a chart that never does.
    const isUp = status.platformReady || (!readyVersion && awaitsOnlyInstaller(state, this.observe(state)));
    if (!isUp || readyVersion === releaseOf(spec)) return status;
    const word = status.platformReady ? "ready" : "running";
    await this.deps.store.transact(uuid, controllerActor, (draft) => {
      if (draft.update("cluster", "", { readyVersion: releaseOf(spec) }))
        draft.record(name, spec.version ? `${word} at version ${spec.version}` : word);
    });
    return status;
  }

  /** Waits until the status differs from the one stamped `after`. */
  changed(
    uuid: string,
    after: string | undefined,
    closed: AbortSignal,
  ): Promise<{ stamp: string; status: ClusterStatus | null; packed?: PackedStatus }> {
    return this.signals.listen(uuid, async (notifier) => {
      for (;;) {
        if (after) await this.awaitLull(uuid, closed);
        if (closed.aborted) throw new KeelsonError("stopped", "the connection has ended");
        const state = this.deps.store.cluster(uuid);
        const status = state ? await this.of(state) : null;
        const packed = status ? packStatus(status) : undefined;
        const stamp = sha256(JSON.stringify(packed ?? null));
        if (stamp !== after) return { stamp, status, packed };
        await notifier.wait(closed);
        await pause(this.deps.clock, burst, closed);
      }
    });
  }

  /** A large cluster is looked at seldom while its agents work, and soon after they have finished. */
  private async awaitLull(uuid: string, closed: AbortSignal): Promise<void> {
    const { clock, store } = this.deps;
    let pauses = 0;
    do await throttle(clock, store.cluster(uuid), closed, 0.1);
    while (++pauses < mostPauses && this.agents.areAtWork(uuid));
  }

  /** Waits until the overview of the clusters that `visible` gives differs from the one stamped `after`. */
  overview(
    visible: () => readonly State[],
    after: string | undefined,
    closed: AbortSignal,
  ): Promise<{ stamp: string; clusters: ClusterGlance[] }> {
    return this.signals.listen(anyCluster, async (notifier) => {
      for (;;) {
        for (const state of after ? visible() : []) await throttle(this.deps.clock, state, closed, 1);
        const clusters = visible().map((state) => glanceAt(this.look(state)));
        const stamp = sha256(JSON.stringify(clusters));
        if (stamp !== after || closed.aborted) return { stamp, clusters };
        await notifier.wait(closed);
        await pause(this.deps.clock, 3 * burst, closed);
      }
    });
  }

  events(
    uuid: string,
    query: { limit: number; after?: number; wait: boolean; users?: boolean },
    closed: AbortSignal,
  ): Promise<ClusterEvent[]> {
    return this.signals.listen(uuid, async (notifier) => {
      for (;;) {
        const events = await this.deps.store.events(uuid, query.limit, query.after, query.users);
        if (events.length > 0 || !query.wait || closed.aborted || !this.deps.store.cluster(uuid)) return events;
        await notifier.wait(closed);
      }
    });
  }
}
