import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { bootIdOf } from "../../charms/machine/reboot.ts";
import { clip, clipAll } from "../../host/pass.ts";
import type { UnitStatus } from "../../model/state/entities.ts";
import type { Commit, UnitView, UserCharmView } from "../../model/views/view.ts";
import { backoff } from "../../system/clock.ts";
import { Mutex } from "../../system/concurrency.ts";
import type { Driver, Turn, TurnResult } from "../driver.ts";
import type { UnitRuntime } from "../unit-runtime/unit-runtime.ts";
import { dispatch, type Ending } from "./dispatch.ts";
import { type Errands, runAction, runCommand } from "./errands.ts";
import { runInContext } from "./exec/shell.ts";
import { HookContext, type Immediate } from "./hook-context.ts";
import { applicationStatusOf, newRecord, type UnitRecord, untoldRevisions } from "./record.ts";
import { isOwnersHook, isStillOwed, nextRotation, nextSecretHook, withRun } from "./secret-hooks.ts";
import { after, type Hook, nameOf, nextHook, type Seen } from "./sequence.ts";
import { detachments } from "./storage-hooks.ts";

const updateInterval = 5 * 60_000;
const retry = { first: 5000, longest: 5 * 60_000 } as const;
/** A hook that takes longer than this shows in the unit's status. */
const noticeable = 5000;

/** Runs a Juju charm's unit, one hook, action or command for each pass. */
export class JujuDriver implements Driver {
  private record: UnitRecord;
  private readonly boot: string | undefined;
  private updatedAt: number;
  /** The charm may be a new one that mends a failed hook, so that is tried at once. */
  private isFresh = true;
  private readonly writer = new Mutex();

  constructor(
    private readonly unitRuntime: UnitRuntime,
    private readonly execute = dispatch,
    private readonly shell = runInContext,
  ) {
    this.boot = bootIdOf(unitRuntime.system);
    const record = unitRuntime.directory.read<UnitRecord>("record") ?? newRecord;
    // Only a unit that had started is told of a reboot, and a record from an older release names no boot.
    this.record = record.seen.phase === "started" && record.boot ? record : { ...record, boot: this.boot };
    this.updatedAt = unitRuntime.system.clock.now();
  }

  async pass(turn: Turn): Promise<TurnResult> {
    const { unit } = turn;
    const { guest } = unit;
    if (!guest) throw new Error(`${unit.name} has no charm`);
    if (this.record.awaitsReboot && !guest.isRebooting) await this.save({ awaitsReboot: undefined });
    const isActionHeldBack = !!guest.action && !this.takesErrands;
    if (!this.record.awaitsReboot) await this.step(turn, guest);
    const { failed, seen, kept, awaitsReboot } = this.record;
    if (awaitsReboot) {
      const status = {
        kind: "maintenance",
        message: `waiting for the reboot of ${turn.surroundings.machine}`,
      } as const;
      return { commit: { unit: unit.name, status }, busy: true };
    }
    const busy = !failed && this.owedHook(unit) !== undefined;
    const flags = clipAll([
      ...kept.ports.map((port) => `port:${port}`),
      ...(kept.version ? [`version:${kept.version}`] : []),
    ]);
    const status: UnitStatus =
      !busy && !failed && unit.life !== "alive" ? { kind: "terminated", message: "" } : this.status(turn);
    // Nothing in the view changes when the unit has started, so nothing else would wake it for an action that has waited.
    const hasErrand = (isActionHeldBack && this.takesErrands) || !this.unitRuntime.commands.isEmpty;
    return {
      commit: {
        unit: unit.name,
        term: unit.term,
        status,
        applicationStatus: applicationStatusOf(this.record, unit),
        tracked: untoldRevisions(this.record, unit),
        flags,
        stores: detachments(unit, seen.stores, failed?.hook.store),
        healthy: status.kind === "active" || status.kind === "unknown",
      },
      busy,
      retryIn: busy || hasErrand ? 0 : this.timeToSecretHook(unit),
    };
  }

  /** Actions and commands wait until the unit has started, unless a failed hook keeps it from that. */
  private get takesErrands(): boolean {
    const { seen, failed } = this.record;
    return !!failed || !["new", "installed"].includes(seen.phase);
  }

  private async step(turn: Turn, guest: UserCharmView): Promise<void> {
    const { takesErrands } = this;
    if (takesErrands && guest.action) return runAction(this.errands(turn, guest), guest.action);
    const waiting = takesErrands ? this.unitRuntime.commands.take() : undefined;
    if (waiting) return waiting.answer(await runCommand(this.errands(turn, guest), waiting.command));
    const hook = await this.choose(turn, guest);
    if (hook) await this.runHook(turn, guest, hook);
  }

  /** As in Juju, `start` runs again after a reboot. An owner's hooks for its secrets come after all others. */
  private owedHook(unit: UnitView): Hook | undefined {
    const { seen, boot, secretHooks = {} } = this.record;
    const hook = nextHook(seen, unit);
    if (boot !== this.boot && unit.life === "alive" && hook?.event !== "upgrade-charm") return { event: "start" };
    const now = this.unitRuntime.system.clock.now();
    const ofSecret = nextSecretHook(secretHooks, unit, now);
    return hook ?? (ofSecret && ofSecret.at <= now ? ofSecret.hook : undefined);
  }

  private timeToSecretHook(unit: UnitView): number | undefined {
    const now = this.unitRuntime.system.clock.now();
    const next = nextSecretHook(this.record.secretHooks ?? {}, unit, now);
    return next && Math.max(0, next.at - now);
  }

  /** Returns what the record says once a hook has run, or has been skipped. */
  private past(hook: Hook, seen: Seen, unit: UnitView): Partial<UnitRecord> {
    const { secretHooks = {} } = this.record;
    return {
      seen: after(seen, hook, unit),
      failed: undefined,
      ...(hook.event === "start" && { boot: this.boot }),
      ...(isOwnersHook(hook) && { secretHooks: withRun(secretHooks, unit, hook, this.unitRuntime.system.clock.now()) }),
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
      const skipped = failed && !order.retry ? this.past(failed.hook, seen, unit) : {};
      await this.save({ resolved: order.serial, ...skipped });
    }
    if (failed && isOwnersHook(failed.hook) && !isStillOwed(unit, failed.hook)) await this.save({ failed: undefined });
    if (failed && this.record.failed) {
      // There is nothing to take down of a unit that was never installed.
      if (unit.life !== "alive" && seen.phase === "new") return void (await this.save({ failed: undefined }));
      const isDue = now >= failed.at + backoff(failed.tries, retry.first, retry.longest);
      return order || isFresh || isDue ? failed.hook : undefined;
    }
    const hook = this.owedHook(unit);
    if (hook || unit.life !== "alive" || now < this.updatedAt + updateInterval) return hook;
    this.updatedAt = now;
    return { event: "update-status" };
  }

  private immediate(turn: Turn): Immediate {
    return {
      record: () => this.record,
      time: () => this.unitRuntime.system.clock.now(),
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
      if (commit.relations || commit.secrets || commit.action || commit.stores || commit.wantsReboot)
        await context.turn.commit(commit);
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "unavailable") throw error;
      return messageOf(error);
    }
  }

  private keptBy({ kept, tracked, wantsReboot }: HookContext): Pick<UnitRecord, "kept" | "seen" | "awaitsReboot"> {
    const seen = { ...this.record.seen, secrets: Object.fromEntries(tracked) };
    return { kept, seen, awaitsReboot: wantsReboot || undefined };
  }

  private errands(turn: Turn, guest: UserCharmView): Errands {
    return {
      turn,
      contextFor: (action) => new HookContext(turn, guest, this.immediate(turn), undefined, action),
      dispatch: (context, path) => this.execute(this.unitRuntime, context, path),
      shell: (context, command) => this.shell(this.unitRuntime, context, command),
      keep: async (context, more) => {
        const refusal = await this.commit(context, more);
        if (refusal === undefined) await this.save(this.keptBy(context));
        return refusal;
      },
    };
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
    if (context.restart.signal.aborted) {
      // Nothing of the hook is kept but its request.
      const bare = new HookContext(turn, guest, context.now);
      const refusal = await this.commit(bare, { wantsReboot: true }).catch(postpone);
      return refusal ? fail([refusal]) : this.save({ failed: undefined, awaitsReboot: true });
    }
    if (ending?.failure) return fail([...context.errors, ...lastLines(ending), ending.failure]);
    if (hook.event === "secret-rotate") scheduleRotation(context, hook.secret ?? "", clock.now());
    const refusal = await this.commit(context).catch(postpone);
    if (refusal) return fail([refusal]);
    const kept = this.keptBy(context);
    await this.save({ ...kept, ...this.past(hook, kept.seen, turn.unit) });
  }
}

/** A rotation counts only if the hook has made a new revision. Its next is stored in the same commit. */
function scheduleRotation({ secrets, unit }: HookContext, id: string, now: number): void {
  const secret = secrets.get(id);
  if (secret && secret.revision !== unit.secrets?.[id]?.revision)
    secrets.edit(id, () => ({ rotatesAt: nextRotation(secret, now) }));
}

const lastLines = ({ stdout, stderr }: Ending): string[] => (stderr || stdout).split("\n").filter(Boolean).slice(-8);
