import { Bell } from "../system/concurrency.ts";

export const anyCluster = "*";

/** Tells whoever is waiting that something about a cluster, stored or not, has changed. */
export class Signals {
  private readonly bells = new Map<string, Set<Bell>>();

  ring(uuid: string): void {
    for (const key of [uuid, anyCluster]) for (const bell of this.bells.get(key) ?? []) bell.ring();
  }

  /** Runs `task` with a bell that rings for every change to the cluster. */
  async listen<T>(uuid: string, task: (bell: Bell) => Promise<T>): Promise<T> {
    const [bell, bells] = [new Bell(), this.bells.get(uuid) ?? new Set<Bell>()];
    this.bells.set(uuid, bells.add(bell));
    try {
      return await task(bell);
    } finally {
      bells.delete(bell);
      if (bells.size === 0) this.bells.delete(uuid);
    }
  }
}
