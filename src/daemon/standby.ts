/** One of the controllers of a store on PostgreSQL. It stands by until it holds the lock, and again if it loses that. */
import { existsSync } from "node:fs";
import { setImmediate as gather } from "node:timers/promises";
import { loopback } from "../api/server.ts";
import { describeError, KeelsonError } from "../basics/errors.ts";
import type { Authority } from "../model/state/entities.ts";
import { providerTraits } from "../providers/traits.ts";
import { BlobTable } from "../store/blob-table.ts";
import type { Database } from "../store/database.ts";
import { type Keyring, loadKeyring } from "../store/keyring.ts";
import { migrate } from "../store/migrations.ts";
import { databaseName, holdsStore, type LeaderLock, openPostgres, tryToLead } from "../store/postgres.ts";
import { loadSnapshots } from "../store/rows.ts";
import { Store } from "../store/store.ts";
import { systemClock as clock, pause } from "../system/clock.ts";
import { readLogin } from "../system/home.ts";
import { hasHadStore, lostStore } from "../system/lost-store.ts";
import { isAlive } from "../system/processes/liveness.ts";
import { explainFailure } from "./home-store.ts";
import { leaveLogin, markStopped } from "./owner-login.ts";
import { blobStoreOf, type DaemonOptions, publicUrlOf, serve } from "./serving.ts";

const interval = { standby: 1000, active: 5000 } as const;
/** A controller that has not been heard of for this long is no longer among the addresses. */
const forgetAfter = 7 * 86_400_000;

const isLocal = (url: string): boolean => new URL(url).hostname === loopback;

const fromDump =
  "Restore the database from its own backup, or give the right one: `keelson controller serve --database URL`.";

class Standby {
  private urls: string[] = [];
  private readonly blobs: BlobTable;

  constructor(
    private readonly options: DaemonOptions,
    private readonly database: Database,
    private readonly keyring: Keyring,
  ) {
    this.blobs = new BlobTable(database, keyring, (name) => blobStoreOf(options, name));
  }

  /** Announces this controller, and leaves the home's commands a way to the active one. */
  async followActive(): Promise<void> {
    const { home } = this.options;
    const row =
      (await holdsStore(this.database)) &&
      (await this.database.selectFrom("settings").select("value").where("name", "=", "authority").executeTakeFirst());
    if (!row) return;
    const { certificate: ca } = JSON.parse(this.keyring.open(row.value, "authority")) as Authority;
    await this.enrol();
    const [url, ...others] = this.urls;
    const { pid = 0 } = readLogin(home) ?? {};
    // The active one may share this home.
    if (url && (pid === process.pid || !pid || !isAlive(pid)))
      await leaveLogin(home, this.keyring, { url, ca, others });
  }

  fillCache(): Promise<void> {
    return this.blobs.download("programs");
  }

  /** Taking over an empty database would make a new store in it, under which every cluster is forgotten. */
  async refuseEmptied(name: string): Promise<void> {
    if (hasHadStore(this.options.home) && !(await holdsStore(this.database)))
      throw lostStore(`${name} is empty, and this home has had a store`, fromDump);
  }

  /** Local machines can be run only from the home that has their disks. */
  async checkFit(): Promise<void> {
    await migrate(this.database, this.keyring);
    for (const state of (await loadSnapshots(this.database, this.keyring)).values()) {
      const { uuid, name, spec } = state.cluster;
      const { diskFolder } = providerTraits(spec.provider.type);
      if (
        diskFolder &&
        state.all("machine").some(({ node }) => node) &&
        !existsSync(`${this.options.home.clusterDirectory(uuid)}/${diskFolder}`)
      )
        throw new KeelsonError(
          "unavailable",
          `it cannot take over, since the local cluster ${name} is in another home`,
        );
    }
  }

  /** Serves as the active controller. Returns true if it was told to stop, and false if it lost the lock. */
  async lead(leaderLock: LeaderLock): Promise<boolean> {
    const { options, keyring, blobs } = this;
    const deposed = new AbortController();
    const lost = AbortSignal.any([leaderLock.lost, deposed.signal]);
    const { beforeWrite, afterWrite } = blobs;
    const store = await Store.open(this.database, keyring, clock, {
      gather,
      beforeWrite,
      afterWrite,
      onDeposed: () => deposed.abort(),
    });
    await blobs.download();
    let announcing: NodeJS.Timeout | undefined;
    const onServing = async (url: string, ca: string): Promise<void> => {
      const announce = async (): Promise<void> => {
        await this.enrol(url);
        if (!lost.aborted)
          await leaveLogin(options.home, keyring, { url, ca, others: this.urls.filter((other) => other !== url) });
      };
      await announce();
      announcing = setInterval(() => announce().catch(() => undefined), interval.active);
    };
    const addresses = (): string[] => this.urls.filter((url) => !isLocal(url));
    await serve(options, { store, keyring, lost, addresses, onServing }).finally(() => clearInterval(announcing));
    return !lost.aborted;
  }

  /** Says where this controller is, and learns where the others are. */
  private async enrol(localUrl?: string): Promise<void> {
    const seen = clock.now();
    const ownUrls = [publicUrlOf(this.options), localUrl].filter((url) => url !== undefined);
    for (const url of ownUrls)
      await this.database
        .insertInto("controllers")
        .values({ url, seen })
        .onConflict((conflict) => conflict.column("url").doUpdateSet({ seen }))
        .execute();
    const rows = await this.database
      .selectFrom("controllers")
      .select("url")
      .where("seen", ">", seen - forgetAfter)
      .orderBy("url")
      .execute();
    this.urls = rows.map(({ url }) => url);
  }
}

/**
 * A first start that fails says why and ends. Later failures, such as a database that is away, are waited out,
 * unless the store itself is lost.
 */
export async function runStandby(options: DaemonOptions, url: string): Promise<void> {
  const { home, logger, signal } = options;
  const database = openPostgres(url);
  let isReady = false;
  let lastLogged = "";
  const onReady = (): void => {
    if (!isReady) options.onReady();
    isReady = true;
  };
  const logOnce = (message: string): void => {
    if (message !== lastLogged) logger.info({}, message);
    lastLogged = message;
  };
  try {
    const standby = new Standby(
      { ...options, onReady },
      database,
      await loadKeyring(home.key, await holdsStore(database)),
    );
    for (let stopped = false; !stopped && !signal.aborted; ) {
      let leaderLock: LeaderLock | undefined;
      try {
        await standby.followActive();
        leaderLock = await tryToLead(url, clock);
        if (leaderLock) {
          await standby.refuseEmptied(databaseName(url));
          await standby.checkFit();
          stopped = await standby.lead(leaderLock);
          lastLogged = "";
        } else {
          logOnce("standing by");
          onReady();
          await standby.fillCache();
        }
      } catch (cause) {
        const error = explainFailure(cause, home, databaseName(url), fromDump);
        if (error instanceof KeelsonError && error.code === "store-lost") throw error;
        if (!isReady && (leaderLock || error instanceof KeelsonError)) throw error;
        logOnce(`standing by: ${describeError(error)}`);
      } finally {
        await leaderLock?.end();
      }
      if (!stopped) await pause(clock, interval.standby, signal);
    }
    await markStopped(home);
  } finally {
    await database.destroy();
  }
}
