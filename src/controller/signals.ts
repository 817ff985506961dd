import { Notifier } from "../system/concurrency.ts";

export const anyCluster = "*";

/** Tells whoever is waiting that something about a cluster, stored or not, has changed. */
export class Signals {
  private readonly bells = new Map<string, Set<Notifier>>();

  ring(uuid: string): void {
    for (const key of [uuid, anyCluster]) for (const notifier of this.bells.get(key) ?? []) notifier.notify();
  }

  /** Runs `task` with a notifier that fires for every change to the cluster. */
  async listen<T>(uuid: string, task: (notifier: Notifier) => Promise<T>): Promise<T> {
    const notifier = new Notifier();
    const bells = this.bells.get(uuid) ?? new Set<Notifier>();
    this.bells.set(uuid, bells.add(notifier));
    try {
      return await task(notifier);
    } finally {
      bells.delete(notifier);
      if (bells.size === 0) this.bells.delete(uuid);
    }
  }
}
