import type { Generated, Kysely } from "kysely";

/** This says who caused an event. */
export type EventSource = "user" | "controller" | "agent";

/** What a database holds is not what was written to it. */
export class DamagedStore extends Error {}

export interface Tables {
  /** Every write first increments this one row, and only under its own term. So revision order is commit order. */
  revision: { value: number; term: Generated<number> };
  /** Settings belong to the controller and to no cluster. Their values are sealed. */
  settings: { name: string; value: string };
  /** `body` is JSON, or sealed JSON for the kinds that hold secrets. */
  entities: { cluster: string; kind: string; id: string; body: string };
  events: {
    id: number;
    cluster: string;
    at: number;
    actor: string;
    level: string;
    subject: string;
    message: string;
    source: EventSource;
  };
  /** On PostgreSQL this says where each controller can be reached, and when it last said so. */
  controllers: { url: string; seen: number };
  /** On PostgreSQL this holds the files that the entities name, in sealed parts. A file is whole once it has part 0. */
  blobs: { name: string; part: number; bytes: Buffer };
}

export type Database = Kysely<Tables>;
