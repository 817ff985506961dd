/**
 * The trail of what users have done. It is those of the events whose source is a user. What concerns no living cluster
 * is filed under a name in the place of a cluster's UUID, and so has a share of its own.
 */
import type { ClusterEvent } from "../model/state/entities.ts";
import type { Database } from "./database.ts";

/** Logins are many, so they are kept apart from the changes to users, and cannot push those out. */
export type Ledger = "users" | "logins";

export interface TrailEntry extends Pick<ClusterEvent, "actor" | "subject" | "message"> {
  readonly ledger: Ledger;
  readonly level?: ClusterEvent["level"];
}

export interface TrailEvent extends ClusterEvent {
  /** It names the cluster that the event is about, if there is one. */
  readonly cluster?: string;
}

const ownPrefix = "controller:";
export const removedPrefix = "removed:";

/** PostgreSQL's text cannot hold a NUL, and an event may quote anything. */
export const storable = (text: string): string => text.replaceAll("\0", "\uFFFD");

export async function addToTrail(transaction: Database, id: number, at: number, entry: TrailEntry): Promise<void> {
  const { ledger, actor, subject, message, level = "info" } = entry;
  const texts = { subject: storable(subject), message: storable(message) };
  await transaction
    .insertInto("events")
    .values({ id, at, actor, level, ...texts, cluster: ownPrefix + ledger, source: "user" })
    .execute();
}

/** A cluster's events go with it, but for what users did, which includes removing it. */
export async function retireEvents(transaction: Database, uuid: string, name: string): Promise<void> {
  await transaction
    .updateTable("events")
    .set({ cluster: removedPrefix + name })
    .where("cluster", "=", uuid)
    .where("source", "=", "user")
    .execute();
  await transaction.deleteFrom("events").where("cluster", "=", uuid).execute();
}

/** Returns the first events after `after`, oldest first. `nameOf` gives a living cluster's name for its UUID. */
export async function readTrail(
  database: Database,
  { after, limit }: { after: number; limit: number },
  nameOf: (uuid: string) => string | undefined,
): Promise<TrailEvent[]> {
  const rows = await database
    .selectFrom("events")
    .select(["id", "at", "actor", "level", "cluster", "subject", "message"])
    .where("source", "=", "user")
    .where("id", ">", after)
    .orderBy("id")
    .limit(limit)
    .execute();
  return rows.map((row) => {
    const cluster = row.cluster.startsWith(removedPrefix)
      ? row.cluster.slice(removedPrefix.length)
      : nameOf(row.cluster);
    return { ...row, cluster } as TrailEvent;
  });
}
