import { KeelsonError, messageOf, sqliteCodeOf } from "../basics/errors.ts";
import type { ClusterEvent } from "../model/state/entities.ts";
import { Draft, Snapshot, type State, type Write } from "../model/state/state.ts";
import type { Clock } from "../system/clock.ts";
import { Mutex } from "../system/concurrency.ts";
import { addToTrail, readTrail, type TrailEntry, type TrailEvent } from "./audit-trail.ts";
import { copyStore } from "./copy.ts";
import type { Database } from "./database.ts";
import { sourceOf, trimEvents } from "./events.ts";
import type { Keyring } from "./keyring.ts";
import { migrate } from "./migrations.ts";
import { type Batch, loadSnapshots, persist } from "./rows.ts";

export interface Committed {
  readonly cluster: string;
  readonly revision: number;
  readonly writes: readonly Write[];
}

/** Runs statements in a transaction of their own, which fails if another controller has taken over. */
export type Fence = (body: (transaction: Database) => Promise<unknown>) => Promise<void>;

export interface StoreOptions {
  /** The store awaits this before each transaction, so that the changes that arrive together share one, and its wait for the disk. */
  gather?(): Promise<unknown>;
  /** Stores elsewhere what these writes refer to. */
  beforeWrite?(cluster: string, writes: readonly Write[], fence: Fence): Promise<void>;
  afterWrite?(writes: readonly Write[], clusters: readonly State[], fence: Fence): Promise<void>;
  /** A store with this shares its database, and takes a new term. It calls this when its memory may be out of date. */
  onDeposed?(): void;
}

interface Queued {
  readonly actor: string;
  /** Returns what to do once its changes are safe. */
  change(draft: Draft): () => void;
  reject(error: unknown): void;
}

const mostInOneBatch = 200;

function writeFailure(error: unknown): KeelsonError {
  const full = /^SQLITE_(FULL|IOERR)/.test(sqliteCodeOf(error));
  const hint = full ? "Free some space on the disk that holds KEELSON_HOME, then try again." : "";
  return new KeelsonError(
    "failed",
    `the store could not be written, so nothing was changed: ${messageOf(error)}`,
    hint,
  );
}

/**
 * Every cluster's state, read from memory and written through to the database.
 * One controller writes at a time, so memory is never behind. It changes only after a commit has succeeded.
 */
export class Store {
  revision = 0;
  private term = 0;
  private lastEvent = 0;
  private snapshots = new Map<string, Snapshot>();
  private readonly queues = new Map<string, Queued[]>();
  private readonly listeners = new Set<(committed: Committed) => void>();
  private readonly writer = new Mutex();

  private constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly clock: Clock,
    private readonly options: StoreOptions,
  ) {}

  static async open(database: Database, keyring: Keyring, clock: Clock, options: StoreOptions = {}): Promise<Store> {
    await migrate(database, keyring);
    const store = new Store(database, keyring, clock, options);
    await store.load();
    return store;
  }

  cluster(uuid: string): State | undefined {
    return this.snapshots.get(uuid);
  }

  clusters(): State[] {
    return [...this.snapshots.values()];
  }

  /** Calls the listener after each commit, in commit order, until the function that this returns is called. */
  subscribe(listener: (committed: Committed) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Returns a draft that is never committed. */
  dryRun(uuid: string): Draft {
    return new Draft(this.snapshots.get(uuid) ?? new Snapshot(), this.clock.now());
  }

  /** Commits all that `change` does to the draft, or none of it. A draft with no changes costs no write. */
  transact<T>(uuid: string, actor: string, change: (draft: Draft) => T): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const run = (draft: Draft): (() => void) => {
        const result = change(draft);
        return () => resolve(result);
      };
      const queue = this.queues.get(uuid) ?? [];
      this.queues.set(uuid, queue);
      const length = queue.push({ actor, change: run, reject });
      if (length === 1) void this.writer.run(() => this.flush(uuid, queue));
      if (length === mostInOneBatch) this.queues.delete(uuid);
    });
  }

  /** Returns the first events after `after`, or with no cursor the latest. The oldest comes first. */
  async events(uuid: string, limit: number, after?: number, usersOnly = false): Promise<ClusterEvent[]> {
    const rows = await this.database
      .selectFrom("events")
      .select(["id", "at", "actor", "level", "subject", "message"])
      .where("cluster", "=", uuid)
      .where("id", ">", after ?? 0)
      .$if(usersOnly, (query) => query.where("source", "=", "user"))
      .orderBy("id", after === undefined ? "desc" : "asc")
      .limit(limit)
      .execute();
    return (rows as ClusterEvent[]).sort((a, b) => a.id - b.id);
  }

  /** Returns the next part of the trail of what users have done, on any cluster or none. */
  trail(query: { after: number; limit: number }): Promise<TrailEvent[]> {
    // Between writes, every event's cluster is either in memory or filed as removed.
    return this.writer.run(() => readTrail(this.database, query, (uuid) => this.cluster(uuid)?.cluster.name));
  }

  /** Adds to the trail something that changed no setting. */
  note(entry: TrailEntry): Promise<void> {
    return this.writeWithEntry(entry, async () => undefined);
  }

  /** Returns a setting of the controller's own, which is made on first use and then kept. */
  setting<T>(name: string, create: () => T | Promise<T>): Promise<T> {
    return this.writer.run(async () => {
      const row = await this.database
        .selectFrom("settings")
        .select("value")
        .where("name", "=", name)
        .executeTakeFirst();
      if (row) return JSON.parse(this.keyring.open(row.value, name)) as T;
      const created = await create();
      const value = this.keyring.seal(JSON.stringify(created), name);
      await this.write((transaction) => transaction.insertInto("settings").values({ name, value }).execute());
      return created;
    });
  }

  /** Returns the settings whose names start with the prefix, by the rest of their names. */
  async settings<T>(prefix: string): Promise<Map<string, T>> {
    const rows = await this.database.selectFrom("settings").selectAll().execute();
    const found = rows.filter(({ name }) => name.startsWith(prefix));
    return new Map(
      found.map(({ name, value }) => [name.slice(prefix.length), JSON.parse(this.keyring.open(value, name)) as T]),
    );
  }

  /** Stores a setting, or removes it if the content is undefined. An `entry` joins the trail in the same transaction. */
  putSetting(name: string, content: unknown, entry?: TrailEntry): Promise<void> {
    return this.writeWithEntry(entry, async (transaction) => {
      await transaction.deleteFrom("settings").where("name", "=", name).execute();
      if (content === undefined) return;
      const value = this.keyring.seal(JSON.stringify(content), name);
      await transaction.insertInto("settings").values({ name, value }).execute();
    });
  }

  /** Copies the store into an empty database of the same format. Writes wait meanwhile, so it is of one moment. */
  copyInto(database: Database): Promise<void> {
    return this.writer.run(() => copyStore(this.database, database));
  }

  close(): Promise<void> {
    return this.writer.run(() => this.database.destroy());
  }

  private async load(): Promise<void> {
    const { database } = this;
    // Taking a term waits for a write that is under way, and no later write of the old term can succeed.
    if (this.options.onDeposed)
      await database
        .updateTable("revision")
        .set((row) => ({ term: row("term", "+", 1) }))
        .execute();
    ({ value: this.revision, term: this.term } = await database
      .selectFrom("revision")
      .selectAll()
      .executeTakeFirstOrThrow());
    this.lastEvent =
      (await database.selectFrom("events").select("id").orderBy("id", "desc").limit(1).executeTakeFirst())?.id ?? 0;
    this.snapshots = await loadSnapshots(database, this.keyring);
  }

  /** Each change sees those before it, and one that throws is left out alone. */
  private async flush(cluster: string, queue: readonly Queued[]): Promise<void> {
    await this.options.gather?.();
    if (this.queues.get(cluster) === queue) this.queues.delete(cluster);
    const snapshot = this.snapshots.get(cluster) ?? new Snapshot();
    const all = new Draft(snapshot, this.clock.now());
    const events: Batch["events"][number][] = [];
    const finishes: (() => void)[] = [];
    for (const { actor, change, reject } of queue) {
      try {
        const source = sourceOf(all, actor);
        const draft = new Draft(all, all.now);
        finishes.push(change(draft));
        all.apply(draft.writes());
        for (const event of draft.events)
          events.push({ ...event, actor, source, id: this.lastEvent + events.length + 1 });
      } catch (error) {
        reject(error);
      }
    }
    try {
      const writes = all.writes();
      if (writes.length + events.length > 0)
        await this.commit(snapshot, { cluster, at: all.now, writes, events, isGone: !all.exists });
      for (const finish of finishes) finish();
    } catch (error) {
      for (const { reject } of queue) reject(error);
    }
  }

  private async commit(snapshot: Snapshot, batch: Batch): Promise<void> {
    const { cluster, writes } = batch;
    const fence: Fence = (body) => this.write(body, 0);
    await this.options.beforeWrite?.(cluster, writes, fence);
    await this.write(async (transaction) => {
      await persist(transaction, this.keyring, batch);
      await trimEvents(transaction, batch.events);
    });
    this.lastEvent += batch.events.length;
    snapshot.apply(writes);
    if (snapshot.exists) this.snapshots.set(cluster, snapshot);
    else this.snapshots.delete(cluster);
    for (const listener of [...this.listeners]) listener({ cluster, revision: this.revision, writes });
    await this.options.afterWrite?.(writes, this.clusters(), fence);
  }

  private writeWithEntry(entry: TrailEntry | undefined, body: (transaction: Database) => Promise<void>): Promise<void> {
    return this.writer.run(async () => {
      const id = this.lastEvent + 1;
      await this.write(async (transaction) => {
        await body(transaction);
        if (!entry) return;
        await addToTrail(transaction, id, this.clock.now(), entry);
        await trimEvents(transaction, [{ id }]);
      });
      if (entry) this.lastEvent = id;
    });
  }

  /** With a `step` of 0 the counter's row is locked and checked, and the revision stays as it is. */
  private async write(body: (transaction: Database) => Promise<unknown>, step = 1): Promise<void> {
    let inDoubt = false;
    const commit = async (transaction: Database): Promise<number> => {
      const counted = await transaction
        .updateTable("revision")
        .set((row) => ({ value: row("value", "+", step) }))
        .where("term", "=", this.term)
        .where("value", "=", this.revision)
        .returning("value")
        .executeTakeFirst();
      inDoubt = !counted;
      if (!counted) throw new Error("another controller has taken over");
      await body(transaction);
      // Should the answer to the commit be lost, it may have happened all the same.
      inDoubt = true;
      return counted.value;
    };
    try {
      this.revision = await this.database.transaction().execute(commit);
    } catch (error) {
      if (!inDoubt || !this.options.onDeposed) throw writeFailure(error);
      this.options.onDeposed();
      throw new KeelsonError("unavailable", `this controller is no longer the active one: ${messageOf(error)}`);
    }
  }
}
