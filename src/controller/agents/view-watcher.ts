import { KeelsonError } from "../../basics/errors.ts";
import { diff, type Patch } from "../../basics/merge-patch.ts";
import type { MachineView } from "../../model/views/view.ts";
import type { ViewDelta } from "../../rpc/agent-methods.ts";
import { Notifier } from "../../system/concurrency.ts";

/**
 * What one agent's connection has been told. It holds the last view sent and no queue, so a slow agent costs
 * nothing more, and gets all that it missed as one patch.
 */
export class ViewWatcher {
  /** The units of users' applications that were still at work when the agent last said that it was idle. */
  busy: readonly string[] = [];
  /** The agent has refused the view, as its machine has seen a higher watermark. */
  isAhead?: boolean;
  private serial = 0;
  private idleAt = -1;
  private sent: MachineView = { units: {} };
  private pending?: { view: MachineView; patch: Patch | undefined };
  private forced = false;
  private recheck = false;
  private waiting = false;
  private readonly notifier = new Notifier();

  constructor(private readonly build: () => MachineView) {}

  /** Every other unit on the machine has run against the view as it stands in the store. */
  get isCurrent(): boolean {
    return this.idleAt === this.serial && !this.hasNews();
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
    return this.serial + Number(this.forced);
  }

  async next(held: number, closed: AbortSignal): Promise<ViewDelta> {
    if (this.waiting) throw new KeelsonError("invalid", "another call is already waiting for this view");
    const whole = held === 0 || held !== this.serial;
    if (whole) [this.sent, this.pending] = [{ units: {} }, undefined];
    this.waiting = true;
    while (!whole && !closed.aborted && !this.hasNews()) await this.notifier.wait(closed);
    this.waiting = false;
    if (closed.aborted) throw new KeelsonError("stopped", "watcher has been stopped");
    const { view, patch = {} } = this.compare();
    const delta = { serial: ++this.serial, whole, patch, recheck: this.recheck };
    this.sent = view;
    this.pending = { view, patch: undefined };
    this.forced = false;
    this.recheck = false;
    return delta;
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
