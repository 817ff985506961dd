import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../basics/errors.ts";
import { Grouping } from "../../basics/grouping.ts";
import { byName } from "../../basics/names.ts";
import { quote, suggestion } from "../../basics/suggest.ts";
import type { Bag, Cluster, ClusterEvent, Entities, Kind, Relation, Unit } from "./entities.ts";

/** A write changes one entity. Without `value` it removes the entity. */
export type Write = {
  [K in Kind]: { readonly kind: K; readonly id: string; readonly value?: Entities[K]; readonly before?: Entities[K] };
}[Kind];

export type NewEvent = Pick<ClusterEvent, "level" | "subject" | "message">;

type Table = Map<string, unknown>;

type KeysOf<K extends Kind> = (item: Entities[K]) => readonly string[];

/** A state holds one cluster's entities. They are never changed in place, so equal references mean equal values. */
export abstract class State {
  /** In a draft this holds only what has changed. */
  protected readonly tables = new Map<Kind, Table>();
  private readonly groupings = new Map<Kind, Map<string, Grouping<unknown>>>();

  abstract get<K extends Kind>(kind: K, id: string): Entities[K] | undefined;
  abstract entries<K extends Kind>(kind: K): [string, Entities[K]][];

  all<K extends Kind>(kind: K): Entities[K][] {
    return this.entries(kind).map(([, value]) => value);
  }

  /** Returns the entity that a user named, or throws an error that offers the likely one. */
  require<K extends Kind>(kind: K, id: string): Entities[K] {
    const found = this.get(kind, id);
    if (found) return found;
    const known = this.entries(kind).map(([name]) => name);
    throw new KeelsonError("not-found", `${kind} ${quote(id)} not found`, suggestion(id, known.sort(byName)));
  }

  get exists(): boolean {
    return this.get("cluster", "") !== undefined;
  }

  get cluster(): Cluster {
    const cluster = this.get("cluster", "");
    if (!cluster) throw new KeelsonError("not-found", "the cluster has been removed");
    return cluster;
  }

  isUserApplication(application: string): boolean {
    return this.get("application", application)?.guest === true;
  }

  get machineCount(): number {
    return this.groupOf("machine", "all", () => [""], "").size;
  }

  unitsOf(application: string): readonly Unit[] {
    return this.lookUp("unit", "application", (unit) => [unit.application], application);
  }

  unitsOn(machine: string): readonly Unit[] {
    return this.lookUp("unit", "machine", (unit) => [unit.machine], machine);
  }

  relationsOf(application: string): readonly Relation[] {
    return this.lookUp("relation", "application", ({ ends }) => ends.map((end) => end.application), application);
  }

  /** Returns the bags that `name`, a unit or an application, owns or is sent. */
  bagsOf(name: string): readonly Bag[] {
    return this.lookUp("bag", "party", ({ owner, audience }) => (audience ? [owner, audience] : [owner]), name);
  }

  /** Returns the entities with this key. `by` names `keysOf`, so that its index is kept. */
  abstract lookUp<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>, key: string): readonly Entities[K][];

  abstract groupOf<K extends Kind>(
    kind: K,
    by: string,
    keysOf: KeysOf<K>,
    key: string,
  ): ReadonlyMap<string, Entities[K]>;

  kinds(): Kind[] {
    return [...this.tables.keys()];
  }

  protected grouping<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>): Grouping<Entities[K]> {
    const groupings = this.groupings.get(kind) ?? new Map<string, Grouping<unknown>>();
    const known = groupings.get(by);
    if (known) return known as Grouping<Entities[K]>;
    const grouping = new Grouping(keysOf as (item: unknown) => string[], this.tables.get(kind) ?? []);
    this.groupings.set(kind, groupings.set(by, grouping));
    return grouping as Grouping<Entities[K]>;
  }

  protected store(kind: Kind, id: string, value: unknown): void {
    const table = this.tables.get(kind) ?? new Map<string, unknown>();
    for (const grouping of this.groupings.get(kind)?.values() ?? []) grouping.replace(id, table.get(id), value);
    this.tables.set(kind, table.set(id, value));
  }
}

/** This state holds what has been committed. */
export class Snapshot extends State {
  get<K extends Kind>(kind: K, id: string): Entities[K] | undefined {
    return this.tables.get(kind)?.get(id) as Entities[K] | undefined;
  }

  entries<K extends Kind>(kind: K): [string, Entities[K]][] {
    return [...(this.tables.get(kind) ?? [])] as [string, Entities[K]][];
  }

  override all<K extends Kind>(kind: K): Entities[K][] {
    return [...(this.tables.get(kind)?.values() ?? [])] as Entities[K][];
  }

  lookUp<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>, key: string): readonly Entities[K][] {
    return this.grouping(kind, by, keysOf).list(key);
  }

  groupOf<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>, key: string): ReadonlyMap<string, Entities[K]> {
    return this.grouping(kind, by, keysOf).group(key);
  }

  apply(writes: readonly Write[]): void {
    for (const { kind, id, value } of writes) {
      this.store(kind, id, value);
      if (value === undefined) this.tables.get(kind)?.delete(id);
    }
  }
}

/** A draft holds changes on top of another state. Dropping it is a dry run, and committing it is one transaction. */
export class Draft extends State {
  readonly events: NewEvent[] = [];
  /** A survey has just found that these machines do not work, which is sooner than the store learns it. */
  ailing: ReadonlySet<string> = new Set();

  constructor(
    /** This is the state without the draft's changes. */
    readonly before: State,
    readonly now: number,
  ) {
    super();
  }

  get<K extends Kind>(kind: K, id: string): Entities[K] | undefined {
    const table = this.tables.get(kind);
    return table?.has(id) ? (table.get(id) as Entities[K] | undefined) : this.before.get(kind, id);
  }

  entries<K extends Kind>(kind: K): [string, Entities[K]][] {
    const table = this.tables.get(kind);
    if (!table) return this.before.entries(kind);
    const merged = new Map<string, unknown>([...this.before.entries(kind), ...table]);
    return [...merged].filter(([, value]) => value !== undefined) as [string, Entities[K]][];
  }

  lookUp<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>, key: string): readonly Entities[K][] {
    if (!this.tables.has(kind)) return this.before.lookUp(kind, by, keysOf, key);
    return [...this.groupOf(kind, by, keysOf, key).values()];
  }

  groupOf<K extends Kind>(kind: K, by: string, keysOf: KeysOf<K>, key: string): ReadonlyMap<string, Entities[K]> {
    const below = this.before.groupOf(kind, by, keysOf, key);
    const changed = this.tables.get(kind);
    if (!changed) return below;
    const own = this.grouping(kind, by, keysOf).group(key);
    return new Map([...[...below].filter(([id]) => !changed.has(id) || own.has(id)), ...own]);
  }

  override kinds(): Kind[] {
    return [...new Set([...this.before.kinds(), ...super.kinds()])];
  }

  /** Takes over the writes of a draft that was made on top of this one. */
  apply(writes: readonly Write[]): void {
    for (const { kind, id, value } of writes) this.store(kind, id, value);
  }

  /** Writing what is already there is no write. Returns whether anything changed. */
  put<K extends Kind>(kind: K, id: string, value: Entities[K]): boolean {
    // The value goes through JSON, so that memory holds exactly what the database will give back.
    return this.set(kind, id, JSON.parse(JSON.stringify(value)));
  }

  update<K extends Kind>(kind: K, id: string, fields: Partial<Entities[K]>): boolean {
    const current = this.get(kind, id);
    if (current === undefined) return false;
    // Only the new fields go through JSON. The others keep their identity, which matters for a spec of many hosts.
    const copies: object = JSON.parse(JSON.stringify(fields));
    const kept = Object.entries({ ...current, ...copies }).filter(([key]) => key in copies || !(key in fields));
    return this.set(kind, id, Object.fromEntries(kept));
  }

  delete(kind: Kind, id: string): boolean {
    return this.set(kind, id, undefined);
  }

  deleteEverything(): void {
    for (const kind of this.kinds()) for (const [id] of this.entries(kind)) this.delete(kind, id);
  }

  /** Takes the next number of a sequence. */
  next(sequence: string): number {
    const { sequences } = this.cluster;
    const number = sequences[sequence] ?? 0;
    this.update("cluster", "", { sequences: { ...sequences, [sequence]: number + 1 } });
    return number;
  }

  record(subject: string, message: string, level: NewEvent["level"] = "info"): void {
    this.events.push({ subject, message, level });
  }

  writes(): Write[] {
    return [...this.tables]
      .flatMap(([kind, table]) =>
        [...table].map(([id, value]) => ({ kind, id, value, before: this.before.get(kind, id) })),
      )
      .filter(({ value, before }) => !isDeepStrictEqual(value, before)) as Write[];
  }

  private set(kind: Kind, id: string, value: unknown): boolean {
    if (isDeepStrictEqual(this.get(kind, id), value)) return false;
    this.store(kind, id, value);
    return true;
  }
}
