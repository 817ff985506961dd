import { messageOf } from "../basics/errors.ts";
import { Machine } from "../host/host.ts";
import type { System } from "../host/system.ts";
import { isAheadOf, keepWatermark } from "../host/watermark.ts";
import { mostHoldings, type Survey } from "../model/safety.ts";
import type { MachineView, Surroundings } from "../model/views/view.ts";
import type { RpcClient } from "../rpc/client.ts";
import type { Charm } from "../sdk/charm.ts";
import { backoff, pause } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import { builtInDriver, type Driver } from "./driver.ts";
import { operatingSystemOf } from "./os-release.ts";
import { Session } from "./session.ts";
import { type RunnerContext, UnitRunner } from "./unit-runner.ts";
import type { UserCharms } from "./user-charms/user-charms.ts";

export interface AgentOptions {
  readonly system: System;
  readonly charms: ReadonlyMap<string, Charm>;
  /** Runs users' charms. */
  readonly userCharms?: UserCharms;
  readonly logger: Logger;
  connect(): Promise<RpcClient>;
  /** Returns a number from 0 to 1, which spreads the reconnections of many agents. */
  random(): number;
  /** Returns true if this program is being replaced by the controller's version, and so must not act on the view. */
  isOutdated?(surroundings: Surroundings): boolean;
  onSurroundings?(surroundings: Surroundings): void;
}

/** A machine's agent: one connection out to the controller, and a runner for each unit in its view. */
export class Agent {
  /** This is the connection, whether or not the agent may act on its view. */
  private connection?: Session;
  private session?: Session;
  private readonly runners = new Map<string, { runner: UnitRunner; stop: AbortController; done: Promise<void> }>();
  private readonly machine: Machine;
  private readonly context: RunnerContext;

  constructor(private readonly options: AgentOptions) {
    const { system, logger } = options;
    this.machine = new Machine(system);
    this.context = {
      clock: system.clock,
      logger,
      session: () => this.session,
      onPassed: () => this.reportIfIdle(),
    };
  }

  async run(signal: AbortSignal): Promise<void> {
    const { system, logger, random } = this.options;
    let lastFailure = "";
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await this.follow(signal, () => {
          failures = 1;
          lastFailure = "";
        });
      } catch (error) {
        if (messageOf(error) !== lastFailure) logger.warn({}, messageOf(error));
        lastFailure = messageOf(error);
      }
      await pause(system.clock, backoff(failures, 100, 2000) * (0.5 + random() / 2), signal);
    }
    for (const { stop } of this.runners.values()) stop.abort();
    await Promise.all([...this.runners.values()].map(({ done }) => done));
  }

  /** An outdated agent runs no charm, so each built-in unit says why in its charm's place. */
  reportFailedUpdate(reason: string): void {
    const message = `the agent cannot be updated: ${reason}`.slice(0, 2000);
    const hint = "Workloads carry on. Mend that on the machine, and the agent tries again within a minute.";
    this.options.logger.error({}, message);
    const { connection } = this;
    for (const { name, guest } of Object.values(connection?.view.units ?? {})) {
      if (guest) continue;
      this.runners.get(name)?.runner.forgetLastReport();
      // The next try says this again, so a failure here can be let pass.
      connection?.commit({ unit: name, status: { kind: "blocked", message, hint } }).catch(() => undefined);
    }
  }

  private async follow(signal: AbortSignal, onView: () => void): Promise<void> {
    const client = await this.options.connect();
    const close = (): void => client.close();
    signal.addEventListener("abort", close);
    try {
      signal.throwIfAborted();
      this.options.logger.info({}, "connected to the controller");
      const system = operatingSystemOf(this.options.system);
      // The agent says this again at the next connection, so a failure here can be let pass.
      if (system) client.call("MachineAgent.Describe", { system }).catch(() => undefined);
      const session = new Session(client, this.options.system.clock);
      this.connection = session;
      let isSurveyed = false;
      const takeView = (recheck: boolean): void => {
        onView();
        const { surroundings } = session.view;
        // This is asked first, since an older record may also name an older agent, which would not ask.
        const isAhead = !!surroundings && isAheadOf(this.options.system, surroundings);
        const isOutdated = !isAhead && !!surroundings && !!this.options.isOutdated?.(surroundings);
        this.session = isAhead || isOutdated ? undefined : session;
        if (this.session) this.distribute(session, recheck);
        if (isAhead) session.reportIdle([], true);
        // An agent that is about to be replaced leaves surveys to its successor. One that is ahead gives empty ones.
        if (!isOutdated && !isSurveyed) void session.answerSurveys(() => this.survey());
        isSurveyed ||= !isOutdated;
      };
      await session.follow(takeView, (view) => this.noteWatermark(view));
    } finally {
      this.connection = undefined;
      this.session = undefined;
      signal.removeEventListener("abort", close);
      close();
    }
  }

  /** A full disk must not cost the machine its agent, so a failure is only logged, and the next view tries again. */
  private noteWatermark({ surroundings }: MachineView): Promise<void> | undefined {
    const { system, logger } = this.options;
    const writing = surroundings && keepWatermark(system, surroundings);
    return writing?.catch((error: unknown) => logger.warn({}, `cannot keep the watermark: ${messageOf(error)}`));
  }

  private distribute({ view, client }: Session, recheck: boolean): void {
    for (const [name, { runner, stop }] of this.runners) {
      if (view.units[name]) runner.notice(recheck);
      else {
        stop.abort();
        this.runners.delete(name);
      }
    }
    const { charms, userCharms } = this.options;
    for (const { name, charm, guest } of Object.values(view.units).filter((unit) => !this.runners.has(unit.name))) {
      const makeDriver = (wake: () => void): Driver =>
        guest && userCharms ? userCharms.driverFor(name, wake) : builtInDriver(charms.get(charm), this.machine, wake);
      const runner = new UnitRunner(name, this.context, makeDriver);
      const stop = new AbortController();
      this.runners.set(name, { runner, stop, done: runner.run(stop.signal) });
    }
    if (view.action)
      userCharms?.runCommand(view.action, (action) => client.call("MachineAgent.ReportCommand", { action }));
    if (view.surroundings) {
      userCharms?.sweep();
      const tell = (stores: string[]): Promise<unknown> => client.call("MachineAgent.Erased", { stores });
      userCharms?.stores.release(view.surroundings.releasedStores, tell);
      this.options.onSurroundings?.(view.surroundings);
    }
    this.reportIfIdle();
  }

  /** What this machine's units see, as one survey. */
  private async survey(): Promise<Survey> {
    const surveys = await Promise.all([...this.runners.values()].map(({ runner }) => runner.survey()));
    const lists = surveys.flatMap(({ holdings }) => (holdings ? [holdings] : []));
    const holdings = lists.flat();
    return {
      quorum: surveys.find(({ quorum }) => quorum)?.quorum,
      nodes: surveys.find(({ nodes }) => nodes)?.nodes,
      // A list that had to be cut short would pass for a whole one.
      holdings: lists.length > 0 && holdings.length <= mostHoldings ? holdings : undefined,
    };
  }

  private reportIfIdle(): void {
    const busy = [...this.runners].filter(([, { runner }]) => !runner.isCurrent).map(([name]) => name);
    if (busy.every((name) => this.session?.view.units[name]?.guest)) this.session?.reportIdle(busy);
  }
}
