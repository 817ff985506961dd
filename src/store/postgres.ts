/** The store on PostgreSQL, and the lock that makes one of its controllers the active one. */
import { existsSync } from "node:fs";
import { Kysely, PostgresDialect, sql } from "kysely";
import pg from "pg";
import { KeelsonError, messageOf } from "../basics/errors.ts";
import { type Clock, pause } from "../system/clock.ts";
import type { Database, Tables } from "./database.ts";

/** The server ends a session that is silent for this long, which frees the locks of a controller that hangs or is cut off. */
const silence = 10_000;
const beat = 1000;
/** This is "keelson", as a number. */
const lockKey = "30229308793057134";
const int8 = 20;
const tlsHint =
  "A database on another machine needs TLS, with a certificate for its name. Add ?sslrootcert=/path/to/ca.pem to the URL for a CA of your own, or ?sslmode=disable to do without.";

/**
 * Has the modes that ask for TLS say in full that they verify it. The driver means that by them today, with a warning,
 * and is to verify nothing under them from its next major version on.
 */
function withStrictTls(url: string): string {
  if (url.includes("uselibpqcompat=true")) return url;
  return url.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/g, "verify-full");
}

/** libpq takes the authority from the environment where the URL names none. The driver does not. */
function withAuthority(url: string, usesTls: boolean): string {
  const file = process.env.PGSSLROOTCERT;
  if (!usesTls || !file || file === "system" || /[?&]sslrootcert=/.test(url)) return url;
  if (!existsSync(file)) throw new KeelsonError("invalid", `PGSSLROOTCERT names ${file}, which does not exist`);
  return `${url}${url.includes("?") ? "&" : "?"}sslrootcert=${encodeURIComponent(file)}`;
}

const oneAddressHint = "Give one address that always leads to the primary, such as a virtual IP or a proxy's.";

/** libpq would try each host of a list in turn. The driver would take the whole list for one name. */
function refuseSeveralHosts(hosts: string): void {
  if (!hosts.startsWith("/") && hosts.includes(","))
    throw new KeelsonError("invalid", "the database's URL names several hosts", oneAddressHint);
}

/** Reads the URL as the driver does, with the `PG` variables and its defaults filled in. It does not connect. */
function targetOf(url: string): Pick<pg.Client, "host" | "port" | "database" | "ssl"> {
  if (!/^postgres(ql)?:\/\//.test(url))
    throw new KeelsonError("invalid", "the database must be a URL such as postgres://keelson@db.example/keelson");
  // A list with ports is no URL at all to the driver.
  refuseSeveralHosts(url.split(/[/?]/)[2]?.split("@").at(-1) ?? "");
  let client: pg.Client;
  try {
    client = new pg.Client({ connectionString: withStrictTls(url) });
  } catch (error) {
    throw new KeelsonError("invalid", `the database's URL cannot be used: ${messageOf(error)}`);
  }
  refuseSeveralHosts(client.host);
  return client;
}

/** Names the database in messages, and so leaves out the password. */
export function databaseName(url: string): string {
  const { host, port, database } = targetOf(url);
  return `the database ${database} at ${host}:${port}`;
}

const isOnThisMachine = (host: string): boolean => /^(\/.*|localhost|::1|127(\.\d+){3})$/i.test(host);

export function configFor(url: string): pg.ClientConfig {
  const { host, ssl } = targetOf(url);
  const isRemote = !isOnThisMachine(host);
  const usesTls = (isRemote || Boolean(ssl)) && !/[?&](sslmode=disable|ssl=0|ssl=no-verify)(&|$)/.test(url);
  return {
    connectionString: withAuthority(withStrictTls(url), usesTls),
    // What the URL says of TLS takes the place of this.
    ssl: isRemote ? true : undefined,
    // A server may be set to acknowledge commits that a crash would lose.
    options: `${process.env.PGOPTIONS ?? ""} -c synchronous_commit=on`,
    application_name: "keelson",
    keepAlive: true,
    connectionTimeoutMillis: silence,
    idle_in_transaction_session_timeout: silence,
    query_timeout: 60_000,
    // Every such column holds a time or a count, which a number keeps exactly.
    types: {
      getTypeParser: (id: number) => (id === int8 ? Number : pg.types.getTypeParser(id)),
    } as pg.CustomTypesConfig,
  };
}

export function openPostgres(url: string): Database {
  const pool = new pg.Pool({ ...configFor(url), max: 4 });
  // A connection that breaks fails its own queries, and is then replaced.
  pool.on("error", () => undefined).on("connect", (client) => client.on("error", () => undefined));
  return new Kysely<Tables>({ dialect: new PostgresDialect({ pool }) });
}

/** Tells whether the database holds a store, and throws if it cannot be reached. */
export async function holdsStore(database: Database): Promise<boolean> {
  try {
    const { rows } = await sql<{ name: string | null }>`select to_regclass('settings')::text as name`.execute(database);
    return !!rows[0]?.name && !!(await database.selectFrom("settings").select("name").limit(1).executeTakeFirst());
  } catch (error) {
    // The server's own refusals and the network's failures say enough. Any other may be a failure of TLS.
    const isPlain =
      error instanceof pg.DatabaseError || Object.hasOwn(Object(error), "syscall") || error instanceof AggregateError;
    const reason = messageOf(error) || "it does not answer";
    throw new KeelsonError("unavailable", `cannot use the database: ${reason}`, isPlain ? "" : tlsHint);
  }
}

export interface LeaderLock {
  /** This aborts when the lock may have passed to another controller. */
  readonly lost: AbortSignal;
  end(): Promise<void>;
}

/** Returns nothing if another controller has the lock. */
export async function tryToLead(url: string, clock: Clock): Promise<LeaderLock | undefined> {
  const client = new pg.Client({ ...configFor(url), query_timeout: silence / 2 });
  const ending = new AbortController();
  client.on("error", () => ending.abort());
  const end = async (): Promise<void> => {
    ending.abort();
    // A server that is cut off would never answer the goodbye.
    await Promise.race([client.end().catch(() => undefined), pause(clock, beat)]);
  };
  try {
    await client.connect();
    await client.query(`set idle_session_timeout = ${silence}`);
    const { rows } = await client.query<{ held: boolean }>("select pg_try_advisory_lock($1) as held", [lockKey]);
    if (!rows[0]?.held) return end().then(() => undefined);
  } catch (error) {
    await end();
    throw error;
  }
  const keep = async (): Promise<void> => {
    while (!ending.signal.aborted) await client.query("select 1").then(() => pause(clock, beat, ending.signal), end);
  };
  void keep();
  return { lost: ending.signal, end };
}
