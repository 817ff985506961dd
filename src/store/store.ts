import type { ClusterEvent, Kind } from "../model/entities.ts";
import { errnoOf, KeelsonError, messageOf } from "../model/errors.ts";
import { Draft, Snapshot, type State, type Write } from "../model/state.ts";
import type { Clock } from "../system/clock.ts";
import { Mutex } from "../system/concurrency.ts";
import type { Database } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { migrate } from "./migrations.ts";

/** A spec and an application's options may hold passwords too. Older stores have these two in the clear. */
const oncePlain: readonly string[] = ["cluster", "application"] satisfies Kind[];
const sealedKinds: readonly string[] = [
  "cluster",
  "application",
  "bag",
  "authority",
  "memo",
  "settings",
  "secret",
  "action",
] satisfies Kind[];
/** The feed and the events are trimmed to these, every so many revisions. */
const retention = { revisions: 10_000, eventsPerCluster: 10_000, every: 500 } as const;
const rowsPerStatement = 500;

export interface Committed {
  readonly cluster: string;
  readonly revision: number;
  readonly writes: readonly Write[];
}

function* chunksOf<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += rowsPerStatement)
    yield items.slice(start, start + rowsPerStatement);
}

function writeFailure(error: unknown): KeelsonError {
  const full = /^SQLITE_(FULL|IOERR)/.test(errnoOf(error) ?? "");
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
  private lastEvent = 0;
  private readonly snapshots = new Map<string, Snapshot>();
  private readonly listeners = new Set<(committed: Committed) => void>();
  private readonly writer = new Mutex();

  private constructor(
    private readonly database: Database,
    private readonly keyring: Keyring,
    private readonly clock: Clock,
  ) {}

  static async open(database: Database, keyring: Keyring, clock: Clock): Promise<Store> {
    await migrate(database);
    const store = new Store(database, keyring, clock);
    await store.load();
    return store;
  }

  cluster(uuid: string): State | undefined {
    return this.snapshots.get(uuid);
  }

  clusters(): State[] {
    return [...this.snapshots.values()];
  }

  /** The change feed. The listener is called after each commit, in commit order. Returns its removal. */
  subscribe(listener: (committed: Committed) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** A draft that is never committed. */
  dryRun(uuid: string): Draft {
    return new Draft(this.snapshots.get(uuid) ?? new Snapshot(), this.clock.now());
  }

  /** Commits all that `change` does to the draft, or none of it. A draft with no changes costs no write. */
  transact<T>(uuid: string, actor: string, change: (draft: Draft) => T): Promise<T> {
    return this.writer.run(async () => {
      const snapshot = this.snapshots.get(uuid) ?? new Snapshot();
      const draft = new Draft(snapshot, this.clock.now());
      const result = change(draft);
      const writes = draft.writes();
      if (writes.length === 0 && draft.events.length === 0) return result;
      await this.write((transaction, revision) =>
        this.persist(transaction, { cluster: uuid, revision, writes }, draft, actor),
      );
      this.lastEvent += draft.events.length;
      snapshot.apply(writes);
      if (snapshot.exists) this.snapshots.set(uuid, snapshot);
      else this.snapshots.delete(uuid);
      for (const listener of [...this.listeners]) listener({ cluster: uuid, revision: this.revision, writes });
      return result;
    });
  }

  /** The first events after `after`, or with no cursor the latest. Oldest first. */
  async events(uuid: string, limit: number, after?: number): Promise<ClusterEvent[]> {
    const rows = await this.database
      .selectFrom("events")
      .select(["id", "at", "actor", "level", "subject", "message"])
      .where("cluster", "=", uuid)
      .where("id", ">", after ?? 0)
      .orderBy("id", after === undefined ? "desc" : "asc")
      .limit(limit)
      .execute();
    return (rows as ClusterEvent[]).sort((a, b) => a.id - b.id);
  }

  /** A setting of the controller's own, made on first use and kept. */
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

  /** The settings whose names start so, by the rest of their names. */
  async settings<T>(prefix: string): Promise<Map<string, T>> {
    const rows = await this.database.selectFrom("settings").selectAll().execute();
    const found = rows.filter(({ name }) => name.startsWith(prefix));
    return new Map(
      found.map(({ name, value }) => [name.slice(prefix.length), JSON.parse(this.keyring.open(value, name)) as T]),
    );
  }

  /** With no value, it is removed. */
  putSetting(name: string, content: unknown): Promise<void> {
    return this.writer.run(() =>
      this.write(async (transaction) => {
        await transaction.deleteFrom("settings").where("name", "=", name).execute();
        if (content === undefined) return;
        const value = this.keyring.seal(JSON.stringify(content), name);
        await transaction.insertInto("settings").values({ name, value }).execute();
      }),
    );
  }

  close(): Promise<void> {
    return this.writer.run(() => this.database.destroy());
  }

  private async load(): Promise<void> {
    const { database } = this;
    this.revision = (await database.selectFrom("revision").select("value").executeTakeFirstOrThrow()).value;
    this.lastEvent =
      (await database.selectFrom("events").select("id").orderBy("id", "desc").limit(1).executeTakeFirst())?.id ?? 0;
    for (const { cluster, kind, id, body } of await database.selectFrom("entities").selectAll().execute()) {
      const isSealed = sealedKinds.includes(kind) && !(oncePlain.includes(kind) && body.startsWith("{"));
      const json = isSealed ? this.keyring.open(body, `${cluster}/${kind}/${id}`) : body;
      const snapshot = this.snapshots.get(cluster) ?? new Snapshot();
      snapshot.apply([{ kind, id, value: JSON.parse(json) } as Write]);
      this.snapshots.set(cluster, snapshot);
    }
  }

  private async write(body: (transaction: Database, revision: number) => Promise<unknown>): Promise<void> {
    const commit = async (transaction: Database): Promise<number> => {
      const { value } = await transaction
        .updateTable("revision")
        .set((row) => ({ value: row("value", "+", 1) }))
        .returning("value")
        .executeTakeFirstOrThrow();
      await body(transaction, value);
      return value;
    };
    try {
      this.revision = await this.database.transaction().execute(commit);
    } catch (error) {
      throw writeFailure(error);
    }
  }

  private async persist(
    transaction: Database,
    { cluster, revision, writes }: Committed,
    draft: Draft,
    actor: string,
  ): Promise<void> {
    const at = draft.now;
    const rows = writes.flatMap(({ kind, id, value }) => {
      if (value === undefined) return [];
      const json = JSON.stringify(value);
      return {
        cluster,
        kind,
        id,
        body: sealedKinds.includes(kind) ? this.keyring.seal(json, `${cluster}/${kind}/${id}`) : json,
      };
    });
    for (const chunk of chunksOf(rows)) {
      await transaction
        .insertInto("entities")
        .values(chunk)
        .onConflict((conflict) =>
          conflict.columns(["cluster", "kind", "id"]).doUpdateSet((row) => ({ body: row.ref("excluded.body") })),
        )
        .execute();
    }
    for (const { kind, id } of writes.filter(({ value }) => value === undefined)) {
      await transaction
        .deleteFrom("entities")
        .where("cluster", "=", cluster)
        .where("kind", "=", kind)
        .where("id", "=", id)
        .execute();
    }
    for (const chunk of chunksOf(writes.map(({ kind, id }) => ({ revision, cluster, kind, id, actor, at })))) {
      await transaction.insertInto("changes").values(chunk).execute();
    }
    for (const chunk of chunksOf(
      draft.events.map((event, index) => ({ ...event, id: this.lastEvent + index + 1, cluster, actor, at })),
    )) {
      await transaction.insertInto("events").values(chunk).execute();
    }
    if (!draft.exists) await transaction.deleteFrom("events").where("cluster", "=", cluster).execute();
    if (revision % retention.every === 0) await this.trim(transaction, revision);
  }

  private async trim(transaction: Database, revision: number): Promise<void> {
    await transaction
      .deleteFrom("changes")
      .where("revision", "<=", revision - retention.revisions)
      .execute();
    for (const cluster of this.snapshots.keys()) {
      const oldest = transaction
        .selectFrom("events")
        .select("id")
        .where("cluster", "=", cluster)
        .orderBy("id", "desc")
        .limit(1)
        .offset(retention.eventsPerCluster);
      await transaction.deleteFrom("events").where("cluster", "=", cluster).where("id", "<=", oldest).execute();
    }
  }
}
