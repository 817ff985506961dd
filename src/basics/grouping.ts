/** Entities by some key of theirs. It is kept up to date one entity at a time, so a write costs no rebuild. */
export class Grouping<T> {
  private readonly groups = new Map<string, Map<string, T>>();
  private readonly lists = new Map<string, readonly T[]>();

  constructor(
    private readonly keysOf: (item: T) => readonly string[],
    entries: Iterable<[id: string, item: T | undefined]>,
  ) {
    for (const [id, item] of entries) this.replace(id, undefined, item);
  }

  /** The entities that have this key, by their ids. */
  group(key: string): ReadonlyMap<string, T> {
    return this.groups.get(key) ?? new Map();
  }

  list(key: string): readonly T[] {
    const group = this.groups.get(key);
    if (!group) return [];
    const list = this.lists.get(key) ?? [...group.values()];
    this.lists.set(key, list);
    return list;
  }

  replace(id: string, before: T | undefined, after: T | undefined): void {
    const keys = after === undefined ? [] : this.keysOf(after);
    for (const key of before === undefined ? [] : this.keysOf(before)) {
      const group = keys.includes(key) ? undefined : this.groups.get(key);
      if (group?.delete(id) && group.size === 0) this.groups.delete(key);
      this.lists.delete(key);
    }
    for (const key of keys) {
      this.groups.set(key, (this.groups.get(key) ?? new Map<string, T>()).set(id, after as T));
      this.lists.delete(key);
    }
  }
}
