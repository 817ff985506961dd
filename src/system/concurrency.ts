import type { Clock } from "./clock.ts";

/** Runs tasks one after another, in the order in which they arrive. */
export class Mutex {
  private tail: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.tail.then(task);
    this.tail = result.catch(() => undefined);
    return result;
  }
}

/** A mutex for each key, so that tasks under different keys never wait for one another. */
export class KeyedMutex {
  private readonly held = new Map<string, { readonly mutex: Mutex; tasks: number }>();

  async run<T>(key: string, task: () => Promise<T>): Promise<T> {
    const entry = this.held.get(key) ?? { mutex: new Mutex(), tasks: 0 };
    this.held.set(key, entry);
    entry.tasks++;
    try {
      return await entry.mutex.run(task);
    } finally {
      if (--entry.tasks === 0) this.held.delete(key);
    }
  }
}

/** Those who ask under a key while its task is running share that task's result. */
export class SharedTasks<T> {
  private readonly running = new Map<string, Promise<T>>();

  run(key: string, task: () => Promise<T>): Promise<T> {
    const shared = this.running.get(key) ?? task().finally(() => this.running.delete(key));
    this.running.set(key, shared);
    return shared;
  }
}

/** Runs at most so many tasks at once. */
export class Limit {
  private readonly waiting: (() => void)[] = [];

  constructor(private free: number) {}

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}

/** Wakes one waiting loop. A notification is kept while nobody waits, and many count as one. */
export class Notifier {
  private notified = false;
  private wake?: () => void;

  notify(): void {
    this.notified = true;
    this.wake?.();
  }

  async wait(signal: AbortSignal, limit?: { clock: Clock; milliseconds: number }): Promise<void> {
    if (!this.notified && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const finish = (): void => {
          cancel?.();
          signal.removeEventListener("abort", finish);
          this.wake = undefined;
          resolve();
        };
        const cancel = limit?.clock.after(limit.milliseconds, finish);
        signal.addEventListener("abort", finish);
        this.wake = finish;
      });
    }
    this.notified = false;
  }
}

/** Like `Promise.all`, but nothing is still running when it throws. */
export async function allDone<T extends readonly unknown[] | []>(
  tasks: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  await Promise.allSettled(tasks);
  return Promise.all(tasks);
}
