import { backoff, type Clock } from "../../system/clock.ts";

/** Runs at most one task for each key, and holds a key back for a while after its task has failed. */
export class Tasks {
  private readonly running = new Map<string, Promise<void>>();
  private readonly held = new Map<string, { failures: number; until: number }>();

  constructor(
    private readonly clock: Clock,
    private readonly onDone: () => void,
  ) {}

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  /** How soon a key that is held back may run again. */
  get nextDue(): number {
    const now = this.clock.now();
    return Math.min(...[...this.held.values()].map(({ until }) => until - now).filter((wait) => wait > 0));
  }

  /** The task may return how long to hold its key back. `onFailure` is told how many tries in a row have failed. */
  launch(
    key: string,
    task: () => Promise<number | undefined>,
    onFailure: (error: unknown, failures: number) => Promise<void>,
  ): void {
    if (this.running.has(key) || (this.held.get(key)?.until ?? 0) > this.clock.now()) return;
    const run = async (): Promise<void> => {
      try {
        const rest = await task();
        if (rest) this.held.set(key, { failures: 0, until: this.clock.now() + rest });
        else this.held.delete(key);
      } catch (error) {
        const failures = (this.held.get(key)?.failures ?? 0) + 1;
        this.held.set(key, {
          failures,
          until: this.clock.now() + backoff(failures, 500, failures < 10 ? 15_000 : 300_000),
        });
        await onFailure(error, failures);
      }
    };
    const done = run().finally(() => {
      this.running.delete(key);
      this.onDone();
    });
    this.running.set(key, done);
  }

  /** Lets a key that is only resting run at once. With `pardon`, a key that has failed may run too. */
  wake(key: string, pardon: boolean): void {
    if (pardon || this.held.get(key)?.failures === 0) this.held.delete(key);
  }

  async finish(): Promise<void> {
    await Promise.all(this.running.values());
  }
}
