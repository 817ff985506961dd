import { KeelsonError } from "../../basics/errors.ts";
import type { Notifier } from "../../system/concurrency.ts";

interface ChangeSource {
  listen<T>(uuid: string, task: (notifier: Notifier) => Promise<T>): Promise<T>;
}

/** Tells which keys of a map have changed since it last told. It holds no queue, so an idle client costs nothing more. */
export class Watcher<T = string> {
  private readonly ending = new AbortController();
  private told: ReadonlyMap<string, T>;
  readonly initial: string[];

  constructor(
    private readonly signals: ChangeSource,
    private readonly uuid: string,
    private readonly look: () => ReadonlyMap<string, T>,
    /** The watcher awaits this before each look. */
    private readonly rest?: (signal: AbortSignal) => Promise<void>,
  ) {
    this.told = look();
    this.initial = [...this.told.keys()].sort();
  }

  next(): Promise<string[]> {
    const { signal } = this.ending;
    return this.signals.listen(this.uuid, async (notifier) => {
      for (; !signal.aborted; await notifier.wait(signal)) {
        await this.rest?.(signal);
        const before = this.told;
        const now = this.look();
        const changed = [...new Set([...before.keys(), ...now.keys()])].filter(
          (key) => before.get(key) !== now.get(key),
        );
        this.told = now;
        if (changed.length > 0) return changed.sort();
      }
      throw new KeelsonError("stopped", "watcher has been stopped");
    });
  }

  stop(): void {
    this.ending.abort();
  }
}
