import { Notifier } from "../system/concurrency.ts";
import { Watcher } from "./agents/watchers.ts";

export const anyCluster = "*";

/** Tells whoever is waiting that something about a cluster, stored or not, has changed. */
export class Signals {
  private readonly listeners = new Map<string, Set<Notifier>>();
  private readonly marks = new Map<string, object>();

  /** Returns an object that stays the same until the next change to the cluster. */
  markOf(uuid: string): object {
    const mark = this.marks.get(uuid) ?? {};
    this.marks.set(uuid, mark);
    return mark;
  }

  notify(uuid: string): void {
    this.marks.delete(uuid);
    for (const key of [uuid, anyCluster]) for (const notifier of this.listeners.get(key) ?? []) notifier.notify();
  }

  /** Runs `task` with a notifier that fires for every change to the cluster. */
  async listen<T>(uuid: string, task: (notifier: Notifier) => Promise<T>): Promise<T> {
    const notifier = new Notifier();
    const notifiers = this.listeners.get(uuid) ?? new Set<Notifier>();
    this.listeners.set(uuid, notifiers.add(notifier));
    try {
      return await task(notifier);
    } finally {
      notifiers.delete(notifier);
      if (notifiers.size === 0) this.listeners.delete(uuid);
    }
  }

  /** Calls `look` after each change to the cluster, and tells which keys of its result have changed. */
  watch(uuid: string, look: () => ReadonlyMap<string, string>): Watcher {
    return new Watcher(this, uuid, look);
  }
}
