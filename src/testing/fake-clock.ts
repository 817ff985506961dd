import type { Clock } from "../system/clock.ts";

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

/** Time that passes only when told to. Timers that are due together fire in the order in which they were set. */
export class FakeClock implements Clock {
  private time = Date.UTC(2030, 0, 1);
  /** The next to fire is the last, since most timers are short and that end is the cheap one to change. */
  private readonly timers: Timer[] = [];

  now(): number {
    return this.time;
  }

  after(milliseconds: number, callback: () => void): () => void {
    const timer = { at: this.time + Math.max(0, Math.ceil(milliseconds)), callback };
    this.timers.splice(this.timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.timers.lastIndexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  /** Runs timers until `isDone`, for at most `limit` of fake time. Returns whether it was done. */
  async runUntil(isDone: () => boolean | Promise<boolean>, limit: number): Promise<boolean> {
    const end = this.time + limit;
    for (await this.quiesce(); !(await isDone()); await this.quiesce()) {
      const next = this.timers.at(-1)?.at ?? Number.POSITIVE_INFINITY;
      this.time = Math.min(next, end);
      if (next > end) return false;
      while (this.timers.at(-1)?.at === next) this.timers.pop()?.callback();
    }
    return true;
  }

  async advance(milliseconds: number): Promise<void> {
    await this.runUntil(() => false, milliseconds);
  }

  /** Lets as much time pass as `promise` needs. */
  async settle<T>(promise: Promise<T>, limit = 3_600_000): Promise<T> {
    let settled = false;
    const mark = (): void => {
      settled = true;
    };
    promise.then(mark, mark);
    if (!(await this.runUntil(() => settled, limit))) throw new Error(`still pending after ${limit} ms of fake time`);
    return promise;
  }

  /** Lets every promise that can settle do so. */
  protected quiesce(): Promise<void> {
    return new Promise((resolve) => setImmediate(resolve));
  }
}
