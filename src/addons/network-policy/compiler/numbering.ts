/** Numbers things in the order in which they are first asked for, and makes each only once. */
export class Numbering<T> {
  readonly items: T[] = [];
  private readonly indexes = new Map<string, number>();

  indexOf(key: string, make: () => T): number {
    const index = this.indexes.get(key) ?? this.items.push(make()) - 1;
    this.indexes.set(key, index);
    return index;
  }
}
