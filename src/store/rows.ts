/** How entities and events are kept in their tables. */
import type { Kind } from "../model/state/entities.ts";
import { type NewEvent, Snapshot, type Write } from "../model/state/state.ts";
import { retireEvents, storable } from "./audit-trail.ts";
import { DamagedStore, type Database, type Tables } from "./database.ts";
import { type Keyring, WrongKey } from "./keyring.ts";

/** Every kind says how it is kept, so that a new one cannot be in the clear by omission. A change needs a migration. */
const atRest: Readonly<Record<Kind, "sealed" | "plain">> = {
  // These hold keys, tokens, options, or whatever else a user or a charm puts there.
  action: "sealed",
  application: "sealed",
  applicationStatus: "sealed",
  authority: "sealed",
  bag: "sealed",
  cluster: "sealed",
  memo: "sealed",
  secret: "sealed",
  settings: "sealed",
  // These hold names, addresses, digests and states.
  access: "plain",
  artifact: "plain",
  charm: "plain",
  claims: "plain",
  departure: "plain",
  expiry: "plain",
  image: "plain",
  lease: "plain",
  machine: "plain",
  magnum: "plain",
  password: "plain",
  permit: "plain",
  relation: "plain",
  report: "plain",
  unit: "plain",
};
const isPlain = (kind: string): boolean => atRest[kind as Kind] === "plain";

const rowsPerStatement = 500;

/** What one transaction does to a cluster, and on whose behalf. */
export interface Batch {
  readonly cluster: string;
  readonly at: number;
  readonly writes: readonly Write[];
  readonly events: readonly (NewEvent & Pick<Tables["events"], "id" | "actor" | "source">)[];
  readonly isGone: boolean;
}

export function* chunksOf<T>(items: readonly T[]): Generator<T[]> {
  for (let start = 0; start < items.length; start += rowsPerStatement)
    yield items.slice(start, start + rowsPerStatement);
}

function entityOf({ cluster, kind, id, body }: Tables["entities"], keyring: Keyring): Write {
  const place = `${cluster}/${kind}/${id}`;
  try {
    return { kind, id, value: JSON.parse(isPlain(kind) ? body : keyring.open(body, place)) } as Write;
  } catch {
    throw new DamagedStore(`the row ${place} cannot be read`);
  }
}

/** If nothing opens, it is the key that is wrong. Otherwise a row that does not open is damaged. */
export async function checkKey(database: Database, keyring: Keyring): Promise<void> {
  const settings = await database.selectFrom("settings").selectAll().execute();
  const clusters = await database.selectFrom("entities").selectAll().where("kind", "=", "cluster").execute();
  const sealed = [...settings, ...clusters.map(({ cluster, body }) => ({ name: `${cluster}/cluster/`, value: body }))];
  const closed = sealed.filter(({ name, value }) => !keyring.opens(value, name));
  if (closed.length === 0) return;
  throw closed.length === sealed.length
    ? new WrongKey()
    : new DamagedStore(`the row ${closed[0]?.name} cannot be read`);
}

export async function loadSnapshots(database: Database, keyring: Keyring): Promise<Map<string, Snapshot>> {
  await checkKey(database, keyring);
  const snapshots = new Map<string, Snapshot>();
  for (const row of await database.selectFrom("entities").selectAll().execute()) {
    const snapshot = snapshots.get(row.cluster) ?? new Snapshot();
    snapshot.apply([entityOf(row, keyring)]);
    snapshots.set(row.cluster, snapshot);
  }
  return snapshots;
}

export async function persist(transaction: Database, keyring: Keyring, batch: Batch): Promise<void> {
  const { cluster, at, writes } = batch;
  const rows = writes.flatMap(({ kind, id, value }) => {
    if (value === undefined) return [];
    const json = JSON.stringify(value);
    return {
      cluster,
      kind,
      id,
      body: isPlain(kind) ? json : keyring.seal(json, `${cluster}/${kind}/${id}`),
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
  const events = batch.events.map((event) => ({
    ...event,
    subject: storable(event.subject),
    message: storable(event.message),
    cluster,
    at,
  }));
  for (const chunk of chunksOf(events)) await transaction.insertInto("events").values(chunk).execute();
  if (!batch.isGone) return;
  const name = writes.find((write) => write.kind === "cluster")?.before?.name;
  await retireEvents(transaction, cluster, name ?? cluster);
}
