import type { Obstacle } from "../../clients/kubernetes/pods.ts";
import { invalidationOf } from "../../model/commits/invalidation.ts";
import type { Power, Presence } from "../../model/status/machine-condition.ts";
import { isOccupiable, operatedAt, operatorOf } from "../../model/views/placement.ts";
import { machineView } from "../../model/views/visibility.ts";
import type { Committed, Store } from "../../store/store.ts";
import type { Clock } from "../../system/clock.ts";
import type { Signals } from "../signals.ts";
import { LargePatches } from "./large-patches.ts";
import { SurveyLine } from "./survey-line.ts";
import { ViewWatcher } from "./view-watcher.ts";

interface Entry {
  since: number;
  power?: Power;
  obstacle?: string;
  stuck?: boolean;
  spared?: string;
  link?: { readonly watcher: ViewWatcher; readonly surveys: SurveyLine; hangUp(): void };
}

/** What was known of a machine while its agent was away is void once the agent is back. */
const nothingKnown = { power: undefined, obstacle: undefined, stuck: undefined, spared: undefined };

/** Which agents are connected, and how far each has got. None of it is stored. */
export class Agents {
  private readonly clusters = new Map<string, Map<string, Entry>>();
  private readonly largePatches: LargePatches;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly signals: Signals,
  ) {
    this.largePatches = new LargePatches(clock);
  }

  get connected(): number {
    return [...this.clusters.values()].flatMap((entries) => [...entries.values()]).filter(({ link }) => link).length;
  }

  /** A machine has one connection: a new one ends the old. */
  attach(uuid: string, machine: string, closed: AbortSignal, hangUp: () => void): ViewWatcher {
    const watcher = new ViewWatcher(
      () => {
        const state = this.store.cluster(uuid);
        return state ? machineView(state, machine) : { units: {} };
      },
      this.clock,
      this.largePatches,
    );
    const entry = this.entry(uuid, machine);
    const link = { watcher, surveys: new SurveyLine(this.clock, closed), hangUp };
    entry.link?.hangUp();
    Object.assign(entry, { link, since: this.clock.now(), ...nothingKnown });
    closed.addEventListener("abort", () => {
      if (entry.link !== link) return;
      Object.assign(entry, { link: undefined, since: this.clock.now() });
      this.signals.notify(uuid);
    });
    this.signals.notify(uuid);
    return watcher;
  }

  presenceOf(uuid: string, machine: string): Presence {
    const { link, since, power, obstacle, stuck, spared } = this.entry(uuid, machine);
    return {
      connected: link !== undefined,
      current: link?.watcher.isCurrent ?? false,
      busy: link?.watcher.busy,
      isAhead: link?.watcher.isAhead,
      since,
      power,
      obstacle,
      stuck,
      spared,
    };
  }

  /** A machine has a survey line while its agent is connected. */
  surveyLineOf(uuid: string, machine: string): SurveyLine | undefined {
    return this.entry(uuid, machine).link?.surveys;
  }

  /** Whether any connected agent has yet to work through the latest change. */
  areAtWork(uuid: string): boolean {
    for (const { link } of this.clusters.get(uuid)?.values() ?? []) if (link && !link.watcher.isCurrent) return true;
    return false;
  }

  /** A machine that has just started gets the full time to connect. A machine that is off has no connection, whatever TCP thinks. */
  notePower(uuid: string, machine: string, power: Power, justStarted = false): void {
    const entry = this.entry(uuid, machine);
    if (power !== "running") entry.link?.hangUp();
    if (justStarted && !entry.link) {
      entry.since = this.clock.now();
      this.signals.notify(uuid);
    }
    if (entry.power === power) return;
    Object.assign(entry, { power, obstacle: undefined });
    this.signals.notify(uuid);
  }

  noteUnreachable(uuid: string, machine: string, obstacle: string): void {
    const entry = this.entry(uuid, machine);
    if (entry.obstacle === obstacle) return;
    Object.assign(entry, { power: undefined, obstacle });
    this.signals.notify(uuid);
  }

  /** Why `autoRepair` leaves a lost machine, if it does. Returns whether that is news. */
  noteSpared(uuid: string, machine: string, reason: string | undefined): boolean {
    const entry = this.entry(uuid, machine);
    if (entry.spared === reason) return false;
    entry.spared = reason;
    this.signals.notify(uuid);
    return true;
  }

  /** What keeps an operator's pod from running, if anything. */
  noteOperator(uuid: string, placement: string, { message: obstacle, stuck }: Partial<Obstacle> = {}): void {
    const entry = this.entry(uuid, placement);
    if (entry.obstacle === obstacle && entry.stuck === stuck) return;
    Object.assign(entry, { obstacle, stuck });
    this.signals.notify(uuid);
  }

  /** Has every unit run again, so that what is reported next is known to be true now. */
  recheck(uuid: string): void {
    for (const entry of this.clusters.get(uuid)?.values() ?? []) {
      entry.link?.watcher.requestRecheck();
      entry.stuck = undefined;
    }
    this.signals.notify(uuid);
  }

  onCommit({ cluster: uuid, writes }: Committed): void {
    const state = this.store.cluster(uuid);
    const entries = this.clusters.get(uuid) ?? new Map<string, Entry>();
    const stale = new Set<string>();
    let all = false;
    for (const write of writes) {
      if (write.kind === "password") entries.get(operatorOf(write.id))?.link?.hangUp();
      const invalidated = state && !all ? invalidationOf(state, write) : "all";
      if (invalidated === "all") all = true;
      else for (const name of invalidated) stale.add(name);
    }
    for (const name of all ? [...entries.keys()] : stale) {
      const application = operatedAt(name);
      const link = entries.get(name)?.link;
      const machine = application ? state?.get("application", application) : state?.get("machine", name);
      // A machine that has been removed loses its login at once, not at its next connection.
      if (state && isOccupiable(state, name)) link?.watcher.invalidate();
      else link?.hangUp();
      if (!machine) entries.delete(name);
    }
    if (!state) this.clusters.delete(uuid);
  }

  private entry(uuid: string, machine: string): Entry {
    const entries = this.clusters.get(uuid) ?? new Map<string, Entry>();
    const known = entries.get(machine);
    if (known) return known;
    const entry = { since: this.clock.now() };
    this.clusters.set(uuid, entries.set(machine, entry));
    return entry;
  }
}
