import { describeError } from "../basics/errors.ts";
import type { Survey } from "../model/safety.ts";
import { inWords } from "../model/status/status.ts";
import { restOf } from "../model/views/pace.ts";
import type { Commit, Surroundings, UnitView } from "../model/views/view.ts";
import { backoff, type Clock, pause } from "../system/clock.ts";
import { Notifier } from "../system/concurrency.ts";
import type { Logger } from "../system/logger.ts";
import type { Driver, Turn, TurnResult } from "./driver.ts";
import type { Session } from "./session.ts";

/** How often a charm runs with no change to prompt it, to repair drift. */
export const driftInterval = 30_000;
const leaseRecheckInterval = 1000;

export interface RunnerContext {
  readonly clock: Clock;
  readonly logger: Logger;
  /** The connection, while there is one with a view. */
  session(): Session | undefined;
  onPassed(): void;
}

interface Seen {
  readonly unit: UnitView;
  readonly surroundings: Surroundings;
  readonly checks: number;
}

/** Runs one unit's charm, one pass at a time: when its view changes, when a watch delivers, and now and then. */
export class UnitRunner {
  private readonly notifier = new Notifier();
  private readonly driver: Driver;
  private checks = 0;
  /** The number of those checks for which a pass has run to its end. */
  private checked = 0;
  private failures = 0;
  private started?: Seen;
  private finished?: Seen;
  private lastSent?: { session: Session; json: string };

  constructor(
    private readonly name: string,
    private readonly context: RunnerContext,
    makeDriver: (wake: () => void) => Driver,
  ) {
    this.driver = makeDriver(() => this.notifier.notify());
  }

  /** Whether the unit's last report was made against the view as it is now. */
  get isCurrent(): boolean {
    return this.matches(this.finished);
  }

  notice(recheck: boolean): void {
    if (recheck) this.checks++;
    if (!this.matches(this.started)) this.notifier.notify();
  }

  /** Another has reported for this unit, so the next pass must report even if it has nothing new to say. */
  forgetLastReport(): void {
    this.lastSent = undefined;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this.context;
    while (!signal.aborted) {
      const milliseconds = Math.min(driftInterval, (await this.pass(signal)) ?? driftInterval);
      const rest = this.started ? restOf(this.started.unit) : 0;
      if (rest > 0) await pause(clock, rest, signal);
      await this.notifier.wait(signal, { clock, milliseconds: Math.max(0, milliseconds - rest) });
    }
    this.driver.close();
  }

  /** A survey that fails knows nothing, and whoever asked then takes no risk on its word. */
  async survey(): Promise<Survey> {
    const session = this.context.session();
    const seen = this.look();
    if (!session || !seen) return {};
    try {
      return (await this.driver.survey?.(this.turnOf(session, seen, session.client.closed))) ?? {};
    } catch (error) {
      this.context.logger.warn({ unit: this.name }, `the survey failed: ${describeError(error)}`);
      return {};
    }
  }

  private turnOf(session: Session, { unit, surroundings, checks }: Seen, signal: AbortSignal): Turn {
    return {
      unit,
      surroundings,
      signal,
      afresh: checks !== this.checked,
      commit: (commit) => {
        if (this.failures > 0) this.markUnfinished();
        return this.send(session, commit);
      },
      sign: (profile, publicKey) => session.client.call("MachineAgent.Sign", { unit: unit.name, profile, publicKey }),
      statuses: async () => (await session.client.call("MachineAgent.Statuses", { unit: unit.name })).statuses,
    };
  }

  /** A unit that takes up its work again on the same view says so first, or its next status would pass for its last. */
  private markUnfinished(): void {
    if (!this.finished) return;
    this.finished = undefined;
    this.context.onPassed();
  }

  private look(): Seen | undefined {
    const view = this.context.session()?.view;
    const unit = view?.units[this.name];
    return unit && view.surroundings && { unit, surroundings: view.surroundings, checks: this.checks };
  }

  /** A patch leaves the parts that it does not touch as the same objects. */
  private matches(seen: Seen | undefined): boolean {
    const now = this.look();
    return seen?.unit === now?.unit && seen?.surroundings === now?.surroundings && seen?.checks === now?.checks;
  }

  private async send(session: Session, commit: Commit): Promise<void> {
    const json = JSON.stringify(commit);
    const isNews =
      commit.relations ||
      commit.settings ||
      commit.wantsReboot ||
      commit.events?.length ||
      this.lastSent?.session !== session ||
      this.lastSent.json !== json;
    if (!isNews) return;
    this.lastSent = undefined;
    await session.commit(commit);
    this.lastSent = { session, json };
    const { status, events = [] } = commit;
    for (const message of [...events, ...(status ? [inWords(status.kind, status.message)] : [])]) {
      this.context.logger.info({ unit: this.name }, message);
    }
  }

  /** Returns how soon to run again. */
  private async pass(signal: AbortSignal): Promise<number | undefined> {
    const { logger } = this.context;
    const session = this.context.session();
    const seen = this.look();
    if (!session || !seen) return;
    // The store refuses a former leader's writes, but nothing would refuse what it does to Kubernetes or to a swarm.
    if (seen.unit.term !== undefined && session.mayHaveLostLeases) return leaseRecheckInterval;
    this.started = seen;
    let outcome: TurnResult | undefined;
    try {
      outcome = await this.driver.pass(this.turnOf(session, seen, signal));
      if (signal.aborted) return;
      if (outcome.busy) this.markUnfinished();
      await this.send(session, outcome.commit);
      this.failures = outcome.commit.status?.kind === "error" ? this.failures + 1 : 0;
    } catch (error) {
      if (session.client.closed.aborted || signal.aborted) return;
      outcome = undefined;
      const message = describeError(error).slice(0, 2000);
      logger.error({ unit: this.name }, message);
      this.failures++;
      try {
        await this.send(session, { unit: this.name, status: { kind: "error", message } });
      } catch {
        // The controller holds a report that may be stale, so this pass does not count.
        return backoff(this.failures, 250, 10_000);
      }
    }
    this.checked = seen.checks;
    this.finished = outcome?.busy ? undefined : seen;
    this.context.onPassed();
    return this.failures > 0 ? backoff(this.failures, 250, 10_000) : outcome?.retryIn;
  }
}
