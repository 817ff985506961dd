/** Makes the backups that a schedule asks for, reads each back, and only then deletes older ones. */
import { formatDuration } from "../../../basics/duration.ts";
import { describeError, messageOf } from "../../../basics/errors.ts";
import { formatSize } from "../../../basics/size.ts";
import {
  type BackupOwner,
  backupNameOf,
  expiredBackups,
  inUtc,
  prefixOf,
  type Retention,
} from "../../../model/backup/schedule.ts";
import type { BackupRecord } from "../../../model/state/backups.ts";
import type { NewEvent } from "../../../model/state/state.ts";
import { type BackupSettings, nextOnSchedule } from "../../../spec/settings/backups.ts";
import { backoff } from "../../../system/clock.ts";
import type { Dependencies } from "../../dependencies.ts";
import { decryptBackup, encryptBackup, WrongPassphrase } from "../encryption.ts";
import { storeAt } from "../stores/open.ts";
import type { BackupStore } from "../stores/store.ts";

export type BackupEvent = Omit<NewEvent, "subject">;

/** What is backed up: a cluster, or the controller itself. */
export interface BackupJob {
  readonly owner: BackupOwner;
  settings(): BackupSettings | undefined;
  record(): BackupRecord | undefined;
  save(record: BackupRecord | undefined, event?: BackupEvent): Promise<void>;
  /** While this is false there is nothing to back up yet, and no backup counts as missed. */
  isReady(): boolean;
  /** Gives `send` the content. Returns sentences that say what this backup lacks and a better one would have. */
  make(settings: BackupSettings, send: (content: AsyncIterable<Uint8Array>) => Promise<void>): Promise<string[]>;
  /** Reads a backup's content through, and throws unless it is whole. */
  check(content: AsyncIterable<Uint8Array>): Promise<void>;
}

/** A backup that starts later than this after its time has been missed. */
const grace = 5 * 60_000;
const hour = 3_600_000;
const firstRetry = 15_000;
const longestRetry = 30 * 60_000;
const mostUnchecked = 20;

/** The cluster file takes no schedule that ends, so the day is only a last resort. */
const nextAfter = ({ schedule }: BackupSettings, time: number): number =>
  nextOnSchedule(schedule, time) ?? time + 86_400_000;

class ReadBackFailure extends Error {
  constructor(cause: unknown) {
    super(`it did not read back as it was written: ${messageOf(cause)}`, { cause });
  }
}

export class Scheduler {
  private failures = 0;
  private retryAt = 0;
  private tried?: string;

  constructor(
    private readonly job: BackupJob,
    private readonly deps: Pick<Dependencies, "clock" | "keyring">,
    private readonly signal: AbortSignal,
    private readonly open: typeof storeAt = storeAt,
  ) {}

  /** Does whatever is due now. It throws only if the record cannot be stored. */
  async round(): Promise<void> {
    const { job } = this;
    const settings = job.settings();
    if (!settings) return job.record() && job.save(undefined);
    if (!job.isReady()) return;
    const now = this.deps.clock.now();
    const digest = this.digestOf(settings);
    const stored = job.record();
    const record =
      stored?.settings === digest ? stored : { ...stored, settings: digest, dueAt: now, failure: undefined };
    const isFirstLook = this.tried === undefined;
    if (this.tried !== digest) {
      this.tried = digest;
      this.failures = 0;
      this.retryAt = 0;
    }
    // A clock that was ahead must not put backups off until its date comes.
    if (nextAfter(settings, now) < record.dueAt) return this.update({ dueAt: nextAfter(settings, now) });
    if (now < record.dueAt || now < this.retryAt) return;
    if (record !== stored) await job.save(record);
    if (isFirstLook && !record.failure && now > record.dueAt + grace)
      await this.fail("the controller was not running then");
    // A store that hangs, as a network file system can, gives no failure to tell of.
    const patience = Math.min(24 * hour, Math.max(hour, nextAfter(settings, now) - now));
    const cancelWarning = this.deps.clock.after(patience, () =>
      this.fail(`it is still running after ${formatDuration(patience)}`).catch(() => undefined),
    );
    try {
      await this.backUp(settings, this.open(settings, this.signal));
      this.failures = 0;
    } catch (error) {
      if (this.signal.aborted) return;
      const failedAt = this.deps.clock.now();
      const retryAt = failedAt + backoff(++this.failures, firstRetry, longestRetry);
      this.retryAt = Math.min(retryAt, nextAfter(settings, failedAt));
      await this.fail(describeError(error));
    } finally {
      cancelWarning();
    }
  }

  private digestOf(settings: BackupSettings | undefined): string {
    return this.deps.keyring.derive("backups", JSON.stringify(settings ?? null));
  }

  private async update(fields: Partial<BackupRecord>, event?: BackupEvent): Promise<void> {
    const record = this.job.record();
    if (record) await this.job.save({ ...record, ...fields }, event);
  }

  /** Only the first failure of a row is an event, and the same cause is not stored twice. */
  private async fail(failure: string): Promise<void> {
    const record = this.job.record();
    if (!record || record.failure === failure) return;
    const message = `the backup due at ${inUtc(record.dueAt)} was missed: ${failure}`;
    await this.update({ failure }, record.failure ? undefined : { level: "warning", message });
  }

  private async backUp(settings: BackupSettings, store: BackupStore): Promise<void> {
    const { job } = this;
    // Listing comes first, so that a store which is down costs the cluster no snapshot.
    const present = (await store.list(prefixOf(job.owner))).map(({ name }) => name);
    const begun = job.record()?.unchecked ?? [];
    for (const name of begun.slice(-1)) await store.discardPartial(name).catch(() => undefined);
    let at = this.deps.clock.now();
    while ([...present, ...begun].includes(backupNameOf(job.owner, at))) at += 1000;
    const name = backupNameOf(job.owner, at);
    // A listing may lag, so a name that it lacks is forgotten only when there are too many.
    const unchecked = begun.filter((each, index) => present.includes(each) || index >= begun.length - mostUnchecked);

    let bytes = 0;
    const counted = async function* (content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      for await (const chunk of encryptBackup(content, settings.passphrase)) {
        bytes += chunk.length;
        yield chunk;
      }
    };
    const lacks = await job.make(settings, async (content) => {
      await this.update({ unchecked: [...unchecked, name] });
      await store.write(name, counted(content));
    });
    await this.readBack(settings, store, name).catch(async (error: unknown) => {
      if (!this.signal.aborted) await store.remove(name).catch(() => undefined);
      throw error;
    });

    const complete = lacks.length === 0 ? name : job.record()?.complete;
    const warnings = lacks.map((lack) => `the last backup is not complete. ${lack}`);
    // Settings that have changed meanwhile may keep more.
    if (this.digestOf(job.settings()) === this.digestOf(settings)) {
      await this.prune(settings, store, { latest: name, complete }, unchecked).catch((error: unknown) => {
        if (!this.signal.aborted) warnings.push(`old backups were not deleted: ${describeError(error)}`);
      });
    }
    const address = store.addressOf(name);
    const dueAt = nextAfter(settings, this.deps.clock.now());
    await this.update(
      { last: { address, at, bytes }, dueAt, complete, unchecked, warnings, failure: undefined },
      { level: "info", message: `backed up to ${address} (${formatSize(bytes)})` },
    );
  }

  /** Takes each name out of `unchecked` once that has been dealt with. */
  private async prune(
    settings: BackupSettings,
    store: BackupStore,
    spared: Pick<Retention, "latest" | "complete">,
    unchecked: string[],
  ): Promise<void> {
    const { owner } = this.job;
    let files = await store.list(prefixOf(owner));
    const isListed = (name: string): boolean => files.some((file) => file.name === name);
    if (!isListed(spared.latest)) throw new Error("the store does not list the backup that was just written");
    for (const name of [...unchecked]) {
      if (!isListed(name)) await store.discardPartial(name).catch(() => undefined);
      else if (!(await this.settle(settings, store, name))) files = files.filter((file) => file.name !== name);
      unchecked.splice(unchecked.indexOf(name), 1);
    }
    for (const name of expiredBackups(files, { ...spared, owner, keep: settings.keep })) await store.remove(name);
  }

  private async readBack({ passphrase }: BackupSettings, store: BackupStore, name: string): Promise<void> {
    try {
      await this.job.check(decryptBackup(store.read(name), passphrase, store.addressOf(name)));
    } catch (error) {
      throw new ReadBackFailure(error);
    }
  }

  /**
   * Checks a backup whose check was cut off, removes it if it is bad, and returns whether it stays. One that has an
   * earlier passphrase is left to grow old.
   */
  private async settle(settings: BackupSettings, store: BackupStore, name: string): Promise<boolean> {
    try {
      await this.readBack(settings, store, name);
      return true;
    } catch (error) {
      this.signal.throwIfAborted();
      if (error instanceof ReadBackFailure && error.cause instanceof WrongPassphrase) return true;
      await store.remove(name);
      return false;
    }
  }
}
