import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { problemInResults } from "../../host/action.ts";
import { clip, clipAll } from "../../host/pass.ts";
import type { UnitStatus } from "../../model/state/entities.ts";
import type { Commit, UserCharmView } from "../../model/views/view.ts";
import { backoff } from "../../system/clock.ts";
import { Mutex } from "../../system/concurrency.ts";
import type { Driver, Turn, TurnResult } from "../driver.ts";
import type { UnitRuntime } from "../unit-runtime/unit-runtime.ts";
import { dispatch, type Ending } from "./dispatch.ts";
import { HookContext, type Immediate, type RunningAction } from "./hook-context.ts";
import { applicationStatusOf, newRecord, type UnitRecord } from "./record.ts";
import { after, type Hook, nameOf, nextHook } from "./sequence.ts";
import { detachments } from "./storage-hooks.ts";

const updateInterval = 5 * 60_000;
const retry = { first: 5000, longest: 5 * 60_000 } as const;
/** A hook that takes longer than this shows in the unit's status. */
const noticeable = 5000;

/** Runs a Juju charm's unit, one hook or action for each pass. */
export class JujuDriver implements Driver {
  private record: UnitRecord;
  private updatedAt: number;
  /** The charm may be a new one that mends a failed hook, so that is tried at once. */
  private isFresh = true;
  private readonly writer = new Mutex();

  constructor(
    private readonly unitRuntime: UnitRuntime,
    private readonly execute = dispatch,
  ) {
    this.record = unitRuntime.directory.read<UnitRecord>("record") ?? newRecord;
    this.updatedAt = unitRuntime.system.clock.now();
  }

  async pass(turn: Turn): Promise<TurnResult> {
    const { unit } = turn;
    const { guest } = unit;
    if (!guest) throw new Error(`${unit.name} has no charm`);
    const isSetUp = !["new", "installed"].includes(this.record.seen.phase);
    if (guest.action && (isSetUp || this.record.failed)) await this.runAction(turn, guest, guest.action);
    else {
      const hook = await this.choose(turn, guest);
      if (hook) await this.runHook(turn, guest, hook);
    }
    const { failed, seen, kept } = this.record;
    const busy = !failed && nextHook(seen, unit) !== undefined;
    const flags = clipAll([
      ...kept.ports.map((port) => `port:${port}`),
      ...(kept.version ? [`version:${kept.version}`] : []),
    ]);
    const status: UnitStatus =
      !busy && !failed && unit.life !== "alive" ? { kind: "terminated", message: "" } : this.status(turn);
    return {
      commit: {
        unit: unit.name,
        term: unit.term,
        status,
        applicationStatus: applicationStatusOf(this.record, unit),
        flags,
        stores: detachments(unit, seen.stores, failed?.hook.store),
        healthy: status.kind === "active" || status.kind === "unknown",
      },
      busy,
      retryIn: busy ? 0 : undefined,
    };
  }

  /** There is nothing to close, because a hook that is running ends by its turn's signal. */
  close(): void {}

  private status({ unit, surroundings }: Turn): UnitStatus {
    const { failed, workload, seen } = this.record;
    if (failed) {
      const hint = `It is tried again by itself. To try now, or to skip it: \`keelson resolve ${surroundings.cluster} ${unit.name} [--no-retry]\`.`;
      return { kind: "error", message: `hook failed: "${nameOf(failed.hook)}"`, hint, detail: failed.detail };
    }
    if (workload) return { kind: workload.status, message: workload.message };
    return seen.phase === "started"
      ? { kind: "unknown", message: "" }
      : { kind: "maintenance", message: "running its hooks" };
  }

  private save(changes: Partial<UnitRecord>): Promise<void> {
    this.record = { ...this.record, ...changes };
    return this.writer.run(() => this.unitRuntime.directory.write("record", this.record));
  }

  private async choose({ unit }: Turn, { resolution }: UserCharmView): Promise<Hook | undefined> {
    const now = this.unitRuntime.system.clock.now();
    const { failed, resolved, seen } = this.record;
    const order = resolution && resolution.serial > resolved ? resolution : undefined;
    const isFresh = this.isFresh;
    this.isFresh = false;
    if (order) {
      const skipped = failed && !order.retry ? { failed: undefined, seen: after(seen, failed.hook, unit) } : {};
      await this.save({ resolved: order.serial, ...skipped });
    }
    if (failed && this.record.failed) {
      // There is nothing to take down of a unit that was never installed.
      if (unit.life !== "alive" && seen.phase === "new") return void (await this.save({ failed: undefined }));
      const isDue = now >= failed.at + backoff(failed.tries, retry.first, retry.longest);
      return order || isFresh || isDue ? failed.hook : undefined;
    }
    const hook = nextHook(this.record.seen, unit);
    if (hook || unit.life !== "alive" || now < this.updatedAt + updateInterval) return hook;
    this.updatedAt = now;
    return { event: "update-status" };
  }

  private immediate(turn: Turn): Immediate {
    return {
      record: () => this.record,
      log: (line) => this.unitRuntime.log.write(line),
      fetchResource: (name, filename, blob) => this.unitRuntime.directory.fetchResource(name, filename, blob),
      setStatus: async ({ status, message: text }, ofApplication) => {
        const { name: unit, term } = turn.unit;
        const workload = { status, message: clip(text) };
        await this.save(ofApplication ? { applicationWorkload: { ...workload, term } } : { workload });
        const said = { kind: status, message: workload.message };
        // If this does not arrive, the end of the pass tells it.
        await turn
          .commit(ofApplication ? { unit, term, applicationStatus: said } : { unit, status: said })
          .catch(() => undefined);
      },
    };
  }

  /** Returns why the controller refused, if it did. */
  private async commit(context: HookContext, more: Partial<Commit> = {}): Promise<string | undefined> {
    const commit = { ...context.commit(), ...more };
    try {
      if (commit.relations || commit.secrets || commit.action || commit.stores) await context.turn.commit(commit);
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "unavailable") throw error;
      return messageOf(error);
    }
  }

  private keptBy({ kept, tracked }: HookContext): Pick<UnitRecord, "kept" | "seen"> {
    return { kept, seen: { ...this.record.seen, secrets: Object.fromEntries(tracked) } };
  }

  private async runHook(turn: Turn, guest: UserCharmView, hook: Hook): Promise<void> {
    const { clock } = this.unitRuntime.system;
    const name = nameOf(hook);
    const before = this.record.failed;
    const fail = (detail: string[]): Promise<void> =>
      this.save({ failed: { hook, tries: (before?.tries ?? 0) + 1, at: clock.now(), detail: clipAll(detail) } });
    await fail(["it was cut short"]);
    const context = new HookContext(turn, guest, this.immediate(turn), hook);
    const { workload } = this.record;
    const cancel = clock.after(noticeable, () => {
      const status = { kind: "maintenance", message: `running the ${name} hook` } as const;
      if (this.record.workload === workload) turn.commit({ unit: turn.unit.name, status }).catch(() => undefined);
    });
    const ending = await this.execute(this.unitRuntime, context, `hooks/${name}`).finally(cancel);
    // A lost connection is no fault of the hook's. It runs again once there is another.
    const postpone = async (error: unknown): Promise<never> => {
      await this.save({ failed: before });
      throw error;
    };
    if (context.interruption) return postpone(context.interruption);
    if (ending?.failure) return fail([...context.errors, ...lastLines(ending), ending.failure]);
    const refusal = await this.commit(context).catch(postpone);
    if (refusal) return fail([refusal]);
    const { kept, seen } = this.keptBy(context);
    await this.save({ kept, seen: after(seen, hook, turn.unit), failed: undefined });
  }

  private async runAction(
    turn: Turn,
    guest: UserCharmView,
    { id, name, params }: NonNullable<UserCharmView["action"]>,
  ): Promise<void> {
    const unit = turn.unit.name;
    await turn.commit({ unit, action: { id, state: "running" } });
    const action: RunningAction = { params: JSON.parse(params), results: {}, log: [] };
    const context = new HookContext(turn, guest, this.immediate(turn), undefined, action);
    const ending = await this.execute(this.unitRuntime, context, `actions/${name}`);
    const output = { stdout: ending?.stdout || undefined, stderr: ending?.stderr || undefined };
    const whole = JSON.stringify({ ...action.results, ...output, "return-code": ending?.code });
    const excess = problemInResults(whole);
    const results = excess ? undefined : whole;
    const crash = ending ? (ending.failure ?? excess) : `the charm has no program for ${name}`;
    const outcome = (failure: string | undefined): Commit["action"] => ({
      id,
      results,
      log: clipAll(action.log),
      message: failure && clip(failure),
      state: failure === undefined ? "completed" : "failed",
    });
    const failure = crash ?? (await this.commit(context, { action: outcome(action.failure) }));
    if (failure === undefined) await this.save(this.keptBy(context));
    else await turn.commit({ unit, action: outcome(action.failure ?? failure) });
  }
}

const lastLines = ({ stdout, stderr }: Ending): string[] => (stderr || stdout).split("\n").filter(Boolean).slice(-8);
