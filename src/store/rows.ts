/** How entities, the change feed and events are kept in their tables. */
import type { Kind } from "../model/entities.ts";
import { type NewEvent, Snapshot, type Write } from "../model/state.ts";
import type { Database, Tables } from "./database.ts";
import type { Keyring } from "./keyring.ts";

/** A spec and an application's options may hold passwords too. Older stores have these two in the clear. */
const oncePlain: readonly string[] = ["cluster", "application"] satisfies Kind[];
const sealedKinds: readonly string[] = [
  ...oncePlain,
  ...(["bag", "authority", "memo", "settings", "secret", "action"] satisfies Kind[]),
];
/** The feed and the events are trimmed to these, every so many revisions. */
const retention = { revisions: 10_000, eventsPerCluster: 10_000, every: 500 } as const;
const rowsPerStatement = 500;

/** What one transaction does to a cluster, and on whose behalf. */
export interface Batch {
  readonly cluster: string;
  readonly at: number;
  readonly writes: readonly Write[];
  readonly changes: readonly Pick<Tables["changes"], "kind" | "id" | "actor">[];
  readonly events: readonly (NewEvent & Pick<Tables["events"], "id" | "actor">)[];
  readonly isGone: boolean;
}

export function* chunksOf<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += rowsPerStatement)
    yield items.slice(start, start + rowsPerStatement);
}

export async function loadSnapshots(database: Database, keyring: Keyring): Promise<Map<string, Snapshot>> {
  const snapshots = new Map<string, Snapshot>();
  for (const { cluster, kind, id, body } of await database.selectFrom("entities").selectAll().execute()) {
    const isSealed = sealedKinds.includes(kind) && !(oncePlain.includes(kind) && body.startsWith("{"));
    const snapshot = snapshots.get(cluster) ?? new Snapshot();
    snapshot.apply([
      { kind, id, value: JSON.parse(isSealed ? keyring.open(body, `${cluster}/${kind}/${id}`) : body) } as Write,
    ]);
    snapshots.set(cluster, snapshot);
  }
  return snapshots;
}

/** PostgreSQL's text cannot hold a NUL, and an event may quote anything. */
const storable = (text: string): string => text.replaceAll("\0", "\uFFFD");

export async function persist(transaction: Database, keyring: Keyring, revision: number, batch: Batch): Promise<void> {
  const { cluster, at, writes } = batch;
  const rows = writes.flatMap(({ kind, id, value }) => {
    if (value === undefined) return [];
    const json = JSON.stringify(value);
    return {
      cluster,
      kind,
      id,
      body: sealedKinds.includes(kind) ? keyring.seal(json, `${cluster}/${kind}/${id}`) : json,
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
  const removed = writes.filter(({ value }) => value === undefined);
  for (const kind of new Set(removed.map((write) => write.kind))) {
    for (const ids of chunksOf(removed.filter((write) => write.kind === kind).map(({ id }) => id)))
      await transaction
        .deleteFrom("entities")
        .where("cluster", "=", cluster)
        .where("kind", "=", kind)
        .where("id", "in", ids)
        .execute();
  }
  for (const chunk of chunksOf(batch.changes.map((change) => ({ ...change, revision, cluster, at }))))
    await transaction.insertInto("changes").values(chunk).execute();
  const events = batch.events.map((event) => ({
    ...event,
    subject: storable(event.subject),
    message: storable(event.message),
    cluster,
    at,
  }));
  for (const chunk of chunksOf(events)) await transaction.insertInto("events").values(chunk).execute();
  if (batch.isGone) await transaction.deleteFrom("events").where("cluster", "=", cluster).execute();
}

export async function trim(transaction: Database, revision: number, clusters: Iterable<string>): Promise<void> {
  if (revision % retention.every !== 0) return;
  await transaction
    .deleteFrom("changes")
    .where("revision", "<=", revision - retention.revisions)
    .execute();
  for (const cluster of clusters) {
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
