/** Decides which events are kept. Each writer has a share of its own, so that none can push out another's record. */
import { sql } from "kysely";
import type { State } from "../model/state/state.ts";
import { removedPrefix } from "./audit-trail.ts";
import type { Database, EventSource } from "./database.ts";

export const eventLimits = {
  /** Each user has this many on each cluster, and so has the controller. The clusters that have been removed count as one. */
  perActor: 10_000,
  perUnit: 1000,
  allUnits: 10_000,
  /** The limits are enforced each time that this many more events have been stored. */
  slack: 1000,
} as const;

/** An agent acts under its machine's name. A group may be called `user`, so that is looked at first. */
export function sourceOf(state: State, actor: string): EventSource {
  if (state.unitsOn(actor).length > 0) return "agent";
  return actor.startsWith("user-") ? "user" : "controller";
}

async function keepLatest(
  transaction: Database,
  sources: readonly EventSource[],
  groupedBy: readonly string[],
  limit: number,
  clusterPrefix = "",
): Promise<void> {
  const group = sql.join(groupedBy.map((column) => sql.ref(column)));
  const ranked = transaction
    .selectFrom("events")
    .select(["id", sql<number>`row_number() over (partition by ${group} order by id desc)`.as("age")])
    .where("source", "in", sources)
    .where("cluster", "like", `${clusterPrefix}%`);
  const surplus = transaction.selectFrom(ranked.as("ranked")).select("id").where("age", ">", limit);
  await transaction.deleteFrom("events").where("id", "in", surplus).execute();
}

/** `added` are the events that this transaction has stored, in the order of their ids. */
export async function trimEvents(transaction: Database, added: readonly { readonly id: number }[]): Promise<void> {
  if (!added.some(({ id }) => id % eventLimits.slack === 0)) return;
  await keepLatest(transaction, ["user", "controller"], ["cluster", "actor"], eventLimits.perActor);
  await keepLatest(transaction, ["user"], ["actor"], eventLimits.perActor, removedPrefix);
  // Each unit is cut to its own limit first, or a noisy one would use up what they share.
  await keepLatest(transaction, ["agent"], ["cluster", "subject"], eventLimits.perUnit);
  await keepLatest(transaction, ["agent"], ["cluster"], eventLimits.allUnits);
}
