import { KeelsonError } from "../../basics/errors.ts";
import { inMebibytes, mebibyte } from "../../model/state/budgets.ts";
import type { Blob, Data } from "../../model/state/entities.ts";
import {
  type Commit,
  mergeData,
  type RelationWrites,
  type UnitStatuses,
  type UnitView,
  type UserCharmView,
} from "../../model/views/view.ts";
import { SecretBook } from "../../sdk/secrets.ts";
import type { Turn } from "../driver.ts";
import type { Kept, UnitRecord, Workload } from "./record.ts";
import { after, type Hook, type SeenRelation, type Tracked } from "./sequence.ts";
import { ToolError } from "./tools/arguments.ts";

export interface RunningAction {
  readonly id: string;
  readonly params: unknown;
  readonly results: Record<string, unknown>;
  readonly log: string[];
  failure?: string;
}

/** What a hook writes waits in the agent's memory until the hook ends. */
const allowance = 32 * mebibyte;

/** What a hook does at once, and that stands even if it then fails. */
export interface Immediate {
  record(): UnitRecord;
  setStatus(workload: Workload, ofApplication: boolean): Promise<void>;
  log(line: string): void;
  /** Has the unit's own copy of a resource be this file, and returns its path. */
  fetchResource(name: string, filename: string, blob: Blob): Promise<string>;
  time(): number;
}

/** The tools mean this relation and this remote unit when they are given none. */
export type Place = Pick<Hook, "relation" | "unit">;

/** What one hook or action sees, and the writes that wait for its success. */
export class HookContext {
  /** The end of the last error that the hook logged, which is where ops puts a traceback. */
  readonly errors: string[] = [];
  readonly unit: UnitView;
  readonly secrets: SecretBook;
  readonly tracked: Map<string, Tracked>;
  /** The relations as this hook sees them. A unit is in the list from its `-joined` until its `-departed`. */
  readonly relations: ReadonlyMap<string, SeenRelation>;
  /** The hook has asked for the unit to have this many stores of each name. */
  readonly storeTotals = new Map<string, number>();
  kept: Kept;
  settings: Data;
  /** This is set when a tool has failed only because the controller could not be reached. */
  interruption?: Error;
  /** A relation's hook has a place, and `juju-exec` may name one. */
  place?: Place;
  wantsReboot = false;
  /** This ends the hook, which then runs again after the reboot. */
  readonly restart = new AbortController();
  private spent = 0;
  private readonly pending = new Map<string, RelationWrites>();

  constructor(
    readonly turn: Turn,
    readonly guest: UserCharmView,
    readonly now: Immediate,
    readonly hook?: Hook,
    readonly action?: RunningAction,
  ) {
    const { seen, kept } = now.record();
    this.unit = turn.unit;
    this.secrets = new SecretBook(turn.unit);
    const isParting = Object.keys(seen.relations).some((id) => !turn.unit.relations[id]);
    this.tracked = new Map(
      Object.entries(seen.secrets).map(([id, each]) => [
        id,
        isParting || this.secrets.get(id) ? each : { ...each, content: undefined },
      ]),
    );
    this.relations = new Map(
      Object.entries((hook && hook.event !== "broken" ? after(seen, hook, turn.unit) : seen).relations),
    );
    this.kept = kept;
    this.place = hook;
    this.settings = guest.settings;
  }

  get leads(): boolean {
    return this.unit.term !== undefined;
  }

  /** Counts text that the hook has handed to a tool. */
  spend<T extends string | Buffer>(text: T): T {
    this.spent += text.length;
    if (this.spent > allowance)
      throw new ToolError(`a hook may give its tools at most ${inMebibytes(allowance)} in all`);
    return text;
  }

  /** Waits for the controller's answer, and notes if there is none only because it could not be reached. */
  async ask<T>(question: Promise<T>): Promise<T> {
    try {
      return await question;
    } catch (error) {
      if (error instanceof KeelsonError && error.code === "unavailable") this.interruption = error;
      throw error;
    }
  }

  async statuses(): Promise<UnitStatuses> {
    return this.turn.statuses ? this.ask(this.turn.statuses()) : {};
  }

  /** `text` is `3` or `db:3`. With no text, the hook's own relation is meant. */
  relation(text: string | undefined = this.place?.relation?.id): SeenRelation {
    if (text === undefined) throw new ToolError("no relation id specified", 2);
    const relation = this.relations.get(text.split(":").at(-1) ?? "");
    if (!relation) throw new ToolError(`invalid value "${text}" for option -r: relation not found`, 2);
    return relation;
  }

  write(id: string, bag: "unit" | "application", changes: Data): void {
    const writes = this.pending.get(id);
    this.pending.set(id, { ...writes, [bag]: { ...writes?.[bag], ...changes } });
  }

  /** Returns the unit's or its application's bag, with this hook's own writes on top. */
  own(id: string, bag: "unit" | "application"): Data {
    const view = this.unit.relations[id];
    return mergeData(
      (bag === "unit" ? view?.ownData : view?.ownApplicationData) ?? {},
      this.pending.get(id)?.[bag] ?? {},
    );
  }

  /** Gathers the hook's writes. A relation is joined by being named in a commit at all. */
  commit(): Commit {
    const { name: unit, term } = this.unit;
    const names = this.pending.size > 0 || this.hook?.event === "created";
    return {
      unit,
      term,
      relations: names ? Object.fromEntries(this.pending) : undefined,
      secrets: this.secrets.writes(),
      stores: this.storeTotals.size > 0 ? { totals: Object.fromEntries(this.storeTotals) } : undefined,
      wantsReboot: this.wantsReboot || undefined,
    };
  }
}
