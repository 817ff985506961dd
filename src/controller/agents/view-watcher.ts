import { KeelsonError } from "../../basics/errors.ts";
import { diff, type Patch } from "../../basics/merge-patch.ts";
import { restOf } from "../../model/views/pace.ts";
import type { MachineView } from "../../model/views/view.ts";
import type { ViewDelta } from "../../rpc/agent-methods.ts";
import { heartbeatInterval } from "../../rpc/envelope.ts";
import type { Clock } from "../../system/clock.ts";
import { Notifier } from "../../system/concurrency.ts";
import { isLarge, type LargePatches } from "./large-patches.ts";

const hasLeader = ({ units }: MachineView): boolean => Object.values(units).some(({ term }) => term !== undefined);

/**
 * What one agent's connection has been told. It holds the last view sent and no queue, so a slow agent costs
 * nothing more, and gets all that it missed as one patch.
 */
export class ViewWatcher {
  /** The units of users' applications that were still at work when the agent last said that it was idle. */
  busy: readonly string[] = [];
  /** The agent has refused the view, as its machine has seen a higher watermark. */
  isAhead?: boolean;
  /** The agent has been told to ping this often. */
  heartbeat = heartbeatInterval;
  private serial = 0;
  private idleAt = -1;
  private sent: MachineView = { units: {} };
  private pending?: { view: MachineView; patch: Patch | undefined };
  private forced = false;
  private recheck = false;
  private waiting = false;
  private endRest?: () => void;
  private endTurn?: () => void;
  private readonly notifier = new Notifier();

  constructor(
    private readonly build: () => MachineView,
    private readonly clock: Clock,
    private readonly largePatches: LargePatches,
  ) {}

  /** Every other unit on the machine has run against the view as it stands in the store. */
  get isCurrent(): boolean {
    return this.idleAt === this.serial && !this.hasNews();
  }

  /** The agent has been told that one of its units leads. */
  get leads(): boolean {
    return hasLeader(this.sent);
  }

  invalidate(): void {
    this.pending = undefined;
    this.notifier.notify();
  }

  requestRecheck(): void {
    this.recheck = true;
    this.notifier.notify();
  }

  markIdle(serial: number, busy: readonly string[], isAhead?: boolean): void {
    this.isAhead = isAhead;
    this.busy = busy;
    this.idleAt = serial;
  }

  /** The number of the first view that shows the store as it is now. That view is then sent, come what may. */
  promise(): number {
    this.forced = this.hasNews();
    if (this.forced) this.endRest?.();
    return this.serial + Number(this.forced);
  }

  async next(held: number, closed: AbortSignal): Promise<ViewDelta> {
    if (this.waiting) throw new KeelsonError("invalid", "another call is already waiting for this view");
    // The agent asks for the next patch once it has the last.
    this.endTurn?.();
    const whole = held === 0 || held !== this.serial;
    if (whole) [this.sent, this.pending] = [{ units: {} }, undefined];
    this.waiting = true;
    if (!whole) await this.awaitNews(closed);
    this.endTurn = !closed.aborted && this.mustQueue() ? await this.largePatches.takeTurn() : undefined;
    this.waiting = false;
    if (closed.aborted) {
      this.endTurn?.();
      throw new KeelsonError("stopped", "watcher has been stopped");
    }
    const { view, patch = {} } = this.compare();
    const delta = { serial: ++this.serial, whole, patch, recheck: this.recheck };
    this.sent = view;
    this.pending = { view, patch: undefined };
    this.forced = false;
    this.recheck = false;
    return delta;
  }

  /** A large view is not built again at each change, unless its agent is waiting to see a commit of its own. */
  private async awaitNews(closed: AbortSignal): Promise<void> {
    const rest = Math.max(0, ...Object.values(this.sent.units).map(restOf));
    while (!closed.aborted) {
      if (rest > 0 && !this.forced) await this.rest(rest);
      if (this.hasNews()) return;
      await this.notifier.wait(closed);
    }
  }

  private rest(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.clock.after(milliseconds, resolve);
      this.endRest = () => {
        cancel();
        resolve();
      };
    });
  }

  /** Leaders are few, and all other units wait for them, so theirs go ahead. */
  private mustQueue(): boolean {
    const { view, patch } = this.compare();
    return isLarge(patch) && !hasLeader(view);
  }

  private compare(): { view: MachineView; patch: Patch | undefined } {
    if (!this.pending) {
      const view = this.build();
      this.pending = { view, patch: diff(this.sent, view) };
    }
    return this.pending;
  }

  private hasNews(): boolean {
    return this.forced || this.recheck || this.compare().patch !== undefined;
  }
}
