import { KeelsonError } from "../basics/errors.ts";
import { applyPatch } from "../basics/merge-patch.ts";
import type { Survey } from "../model/safety.ts";
import type { Commit, MachineView } from "../model/views/view.ts";
import type { RpcClient } from "../rpc/client.ts";
import { heartbeatInterval, lostAfter } from "../rpc/envelope.ts";
import { type Clock, pause } from "../system/clock.ts";

/** A leader stops this long before its lease can move, so that a pass which it has begun has time to end. */
const leaseMargin = 5000;

/** One connection to the controller, and the view that it has delivered. */
export class Session {
  view: MachineView = { units: {} };
  serial = 0;
  private heartbeat = heartbeatInterval;
  private lastIdle = "";
  private waiters: (() => void)[] = [];
  /** The controller is known to have had this connection at this time. */
  private confirmedAt: number;

  constructor(
    readonly client: RpcClient,
    private readonly clock: Clock,
  ) {
    client.closed.addEventListener("abort", () => this.release());
    this.confirmedAt = clock.now();
  }

  /** A connection can die in silence, and the controller then gives the leases in its last view to other units. */
  get mayHaveLostLeases(): boolean {
    return this.clock.now() - this.confirmedAt >= lostAfter - leaseMargin;
  }

  /** Follows the view until the connection ends, and then throws. No unit sees a view until `prepare` has ended for it. */
  async follow(
    onView: (recheck: boolean) => void,
    prepare?: (view: MachineView) => Promise<void> | undefined,
  ): Promise<never> {
    void this.beat();
    for (;;) {
      const { serial, whole, patch, recheck, heartbeat } = await this.client.call("MachineAgent.Next", {
        serial: this.serial,
      });
      const view = applyPatch<MachineView>(whole ? { units: {} } : this.view, patch);
      const preparing = prepare?.(view);
      if (preparing) await preparing;
      this.view = view;
      this.serial = serial;
      this.heartbeat = heartbeat ?? heartbeatInterval;
      onView(recheck);
      this.release();
    }
  }

  /** Returns once the view shows the commit, so that no pass acts on what an earlier one has already changed. */
  async commit(commit: Commit): Promise<void> {
    const { serial } = await this.client.call("MachineAgent.Commit", commit);
    while (this.serial < serial) {
      if (this.client.closed.aborted) throw new KeelsonError("unavailable", "lost the connection to the controller");
      await new Promise<void>((resolve) => this.waiters.push(resolve));
    }
  }

  /** Answers each request for a survey, until the connection ends. */
  async answerSurveys(take: () => Promise<Survey>): Promise<void> {
    try {
      let { serial } = await this.client.call("MachineAgent.Survey", { serial: 0 });
      for (;;) ({ serial } = await this.client.call("MachineAgent.Survey", { serial, survey: await take() }));
    } catch {
      this.client.close();
    }
  }

  reportIdle(busy: readonly string[], isAhead?: true): void {
    const report = { serial: this.serial, busy, isAhead };
    if (this.lastIdle === JSON.stringify(report)) return;
    this.lastIdle = JSON.stringify(report);
    this.client.call("MachineAgent.Idle", report).catch(() => this.client.close());
  }

  private release(): void {
    for (const wake of this.waiters.splice(0)) wake();
  }

  /** A connection that has died in silence shows only in an unanswered ping. */
  private async beat(): Promise<void> {
    const { client, clock } = this;
    while (!client.closed.aborted) {
      await pause(clock, this.heartbeat, client.closed);
      const cancel = clock.after(4 * heartbeatInterval, () => client.close());
      const sentAt = clock.now();
      try {
        await client.call("Pinger.Ping", {});
        this.confirmedAt = sentAt;
      } catch {
        client.close();
      }
      cancel();
    }
  }
}
