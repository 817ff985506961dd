/** Time, as a dependency, so that tests can own it. */
export interface Clock {
  now(): number;
  /** Calls back once after a delay. Returns the function that cancels it. */
  after(milliseconds: number, callback: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(milliseconds, callback) {
    const timer = setTimeout(callback, milliseconds);
    return () => clearTimeout(timer);
  },
};

/** Resolves after the delay, or as soon as `signal` aborts. */
export function pause(clock: Clock, milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(milliseconds, finish);
    signal?.addEventListener("abort", finish);
  });
}

/** The delay before try number `failures + 1`: it doubles from `first` up to `longest`. */
export function backoff(failures: number, first: number, longest: number): number {
  return Math.min(longest, first * 2 ** Math.max(0, failures - 1));
}

/** Says whether a moment lies less than `span` milliseconds back. A clock that has been put back makes nothing recent. */
export function isRecent(clock: Clock, moment: number | undefined, span: number): boolean {
  const age = clock.now() - (moment ?? Number.NEGATIVE_INFINITY);
  return age >= 0 && age < span;
}
