/** The schedule on which the controller backs up its own state. Its settings and its record are settings of the store's. */

import { describeError } from "../../../basics/errors.ts";
import type { BackupList } from "../../../model/backup/entries.ts";
import {
  type BackupOwner,
  type BackupSummary,
  controllerOwnerName,
  summarizeBackups,
} from "../../../model/backup/schedule.ts";
import type { BackupRecord } from "../../../model/state/backups.ts";
import { isUpgrading } from "../../../model/state/components.ts";
import { isRestoring } from "../../../model/state/restore.ts";
import type { BackupSettings } from "../../../spec/settings/backups.ts";
import { pause } from "../../../system/clock.ts";
import type { Dependencies } from "../../dependencies.ts";
import { checkControllerBackup } from "../controller-archive.ts";
import { controllerContent } from "../controller-state.ts";
import { listStored } from "../stored-backups.ts";
import { type BackupJob, Scheduler } from "./scheduler.ts";

const settingsName = "controller-backups";
const recordName = "controller-backup-record";
const interval = 2000;

export class ControllerBackups {
  private settings?: BackupSettings;
  private record?: BackupRecord;
  private loading?: Promise<void>;

  constructor(private readonly deps: Dependencies) {}

  /** Without settings, it turns them off. The backups that exist stay where they are. */
  async configure(settings: BackupSettings | undefined, actor: string): Promise<void> {
    await this.load();
    const message = settings ? `is backed up to ${settings.to}` : "is no longer backed up";
    await this.deps.store.putSetting(settingsName, settings, {
      ledger: "users",
      actor,
      subject: "controller",
      message,
    });
    this.settings = settings;
  }

  async summary(): Promise<BackupSummary | undefined> {
    await this.load();
    return this.settings && summarizeBackups(this.settings, this.record);
  }

  async list(): Promise<BackupList> {
    await this.load();
    return listStored(this.owner, this.settings, this.record);
  }

  /** Runs until `signal` aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock, logger } = this.deps;
    const scheduler = new Scheduler(this.job(), this.deps, signal);
    let lastFailure = "";
    for (await pause(clock, interval, signal); !signal.aborted; await pause(clock, interval, signal)) {
      try {
        await this.load();
        await this.bringForward();
        await scheduler.round();
      } catch (error) {
        if (describeError(error) !== lastFailure) logger.warn({}, describeError(error));
        lastFailure = describeError(error);
      }
    }
  }

  /** Machines refuse a backup from before their watermark rose, so the next is due as soon as that change has ended. */
  private async bringForward(): Promise<void> {
    const { store, clock } = this.deps;
    const { record } = this;
    const now = clock.now();
    if (!record?.last || record.dueAt <= now) return;
    const lastAt = record.last.at;
    const isOvertaken = store.clusters().some(({ cluster }) => {
      const raisedAt = cluster.watermark?.raisedAt ?? 0;
      const isChanging = isUpgrading(cluster) || isRestoring(cluster) || !!cluster.rotation;
      // A time that is still to come, from a clock that was ahead, would ask for one backup after another.
      return lastAt < raisedAt && raisedAt <= now && !isChanging;
    });
    if (isOvertaken) await this.job().save({ ...record, dueAt: now });
  }

  private get owner(): BackupOwner {
    return { name: controllerOwnerName, uuid: this.deps.identity.uuid };
  }

  private load(): Promise<void> {
    const { store } = this.deps;
    const read = async (): Promise<void> => {
      this.settings = (await store.settings<BackupSettings>(settingsName)).get("");
      this.record = (await store.settings<BackupRecord>(recordName)).get("");
    };
    this.loading ??= read().catch((error: unknown) => {
      this.loading = undefined;
      throw error;
    });
    return this.loading;
  }

  private job(): BackupJob {
    const { store, logger } = this.deps;
    return {
      owner: this.owner,
      settings: () => this.settings,
      record: () => this.record,
      save: async (record, event) => {
        await store.putSetting(recordName, record);
        this.record = record;
        if (event) logger[event.level === "info" ? "info" : "warn"]({ subject: "controller" }, event.message);
      },
      isReady: () => true,
      make: async (_, send) => {
        await send(await controllerContent(this.deps));
        return [];
      },
      check: checkControllerBackup,
    };
  }
}
