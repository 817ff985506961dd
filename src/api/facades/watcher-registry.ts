import { KeelsonError } from "../../basics/errors.ts";

const mostWatchers = 100;

export interface Watching {
  /** The facade that serves it. */
  readonly facade: string;
  next(): Promise<object>;
  stop(): void;
}

/** The watchers that one connection has started. */
export class WatcherRegistry {
  private readonly watchers = new Map<string, Watching>();
  private lastId = 0;

  constructor(closed: AbortSignal) {
    closed.addEventListener("abort", () => {
      for (const watcher of this.watchers.values()) watcher.stop();
    });
  }

  add(watcher: Watching): string {
    if (this.watchers.size >= mostWatchers)
      throw new KeelsonError("refused", `a connection may have ${mostWatchers} watchers`);
    this.watchers.set(`${++this.lastId}`, watcher);
    return `${this.lastId}`;
  }

  get(facade: string, id: string): Watching {
    const watcher = this.watchers.get(id);
    if (watcher?.facade !== facade) throw new KeelsonError("not-found", "unknown watcher id");
    return watcher;
  }

  stop(facade: string, id: string): Record<string, never> {
    this.get(facade, id).stop();
    this.watchers.delete(id);
    return {};
  }
}
