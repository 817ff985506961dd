/** What a service ran with before its settings last changed, so that it can go back. It is on the disk, to outlast the agent. */

import type { FileSpec, ServiceSpec } from "../../sdk/host.ts";
import { sha256 } from "../../system/digest.ts";
import { machinePaths } from "../paths.ts";
import type { System } from "../system.ts";
import { startsProgram } from "./unit-file.ts";

/** A service that begins to crash this soon after it came up is still taken to fail on its new settings. */
const probation = 120_000;

export interface Trial {
  /** The digest of the new settings. */
  readonly settings: string;
  /** The unit and the files that it had before them. There are none if it must not, or cannot, go back. */
  readonly previous: readonly FileSpec[];
  /** What the service said as it failed on the new settings. While this is set, it is kept on the previous ones. */
  readonly complaint?: readonly string[];
  /** When it came up on the settings that it is now kept on. */
  readonly cameUpAt?: number;
}

export const trialPath = (name: string): string => `${machinePaths.services}/${name}.trial`;

export function readTrial(system: System, name: string): Trial | undefined {
  const text = system.read(trialPath(name));
  return text ? (JSON.parse(text) as Trial) : undefined;
}

/** One service's way back, for one pass. `wanted` is its unit and then its files. */
export class Fallback {
  private readonly settings: readonly FileSpec[];
  private knownDigest?: string;
  private stored: Trial | undefined;

  constructor(
    private readonly system: System,
    private readonly spec: ServiceSpec,
    private readonly wanted: readonly FileSpec[],
  ) {
    this.settings = wanted.filter(({ path }) => !spec.credentials?.includes(path));
    this.stored = readTrial(system, spec.name);
  }

  private get digest(): string {
    this.knownDigest ??= sha256(JSON.stringify(this.settings));
    return this.knownDigest;
  }

  /** The trial of the settings that are wanted now. */
  private get trial(): Trial | undefined {
    return this.stored && this.stored.settings === this.digest ? this.stored : undefined;
  }

  /** Why the service has gone back to its previous settings, if it has. */
  get complaint(): readonly string[] | undefined {
    return this.trial?.complaint;
  }

  /** The settings have changed, and the service has yet to come up on them. */
  get isUnproven(): boolean {
    return this.trial !== undefined && this.trial.cameUpAt === undefined;
  }

  /** The files that the service is to run with. Its credentials are always the present ones. */
  get files(): FileSpec[] {
    const previous = this.complaint ? this.trial?.previous : undefined;
    return this.wanted.map((file) => ({ ...file, ...previous?.find(({ path }) => path === file.path) }));
  }

  /** Whether trouble that began at this time would be put down to the settings. */
  judges(since: number): boolean {
    const { trial } = this;
    if (!trial || trial.previous.length === 0) return false;
    return trial.cameUpAt === undefined || (!trial.complaint && since - trial.cameUpAt < probation);
  }

  /**
   * Call this before any file is replaced. What is on the disk is what the service ran with, whichever release wrote
   * it.
   */
  async begin(isCrashing: boolean): Promise<void> {
    if (this.trial) return;
    const { settings, system } = this;
    const earlier = this.inPlaceOfDisk(isCrashing);
    const previous = settings.flatMap((file) => {
      const content = earlier?.find(({ path }) => path === file.path)?.content ?? system.read(file.path);
      return content === undefined ? [] : [{ ...file, content }];
    });
    if (JSON.stringify(previous) === JSON.stringify(settings)) return;
    const [program = ""] = this.spec.command;
    const mayGoBack = this.spec.downgradable || startsProgram(previous[0]?.content ?? "", program);
    await this.keep({ settings: this.digest, previous: mayGoBack && earlier?.length !== 0 ? previous : [] });
  }

  /** Forgets the trial of settings that have been undone. */
  async tidy(): Promise<void> {
    if (!this.stored || this.trial) return;
    await this.system.remove(trialPath(this.spec.name));
    this.stored = undefined;
  }

  async cameUp(): Promise<void> {
    if (this.trial && this.isUnproven) await this.keep({ ...this.trial, cameUpAt: this.system.clock.now() });
  }

  goBack(complaint: readonly string[]): Promise<void> {
    return this.keep({ settings: this.digest, previous: this.trial?.previous ?? [], complaint });
  }

  /**
   * Records that the service fails on the previous settings too. The new ones are not to blame, so it is kept on them.
   */
  acquit(): Promise<void> {
    return this.keep({ settings: this.digest, previous: [] });
  }

  /** Settings that do not work are nothing to go back to. Returns the last that did, which may be none, in that case. */
  private inPlaceOfDisk(isCrashing: boolean): readonly FileSpec[] | undefined {
    const { stored } = this;
    if (stored && (stored.complaint || stored.cameUpAt === undefined)) return stored.previous;
    if (!isCrashing) return;
    return stored && this.system.clock.now() - (stored.cameUpAt ?? 0) < probation ? stored.previous : [];
  }

  private async keep(trial: Trial): Promise<void> {
    await this.system.write(trialPath(this.spec.name), JSON.stringify(trial), 0o600);
    this.stored = trial;
  }
}
