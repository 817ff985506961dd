/** Keeps what charms need of the kernel: modules, sysctls, firewall rules, links and routes. */

import type { Fixture, KernelNeeds } from "../sdk/host.ts";
import { NotReady, waiting } from "../sdk/status.ts";
import { isRecent, pause } from "../system/clock.ts";
import type { Supervision } from "./services/supervision.ts";
import type { System } from "./system.ts";

/** The least time between two tries to put the same thing back. */
const retryAfter = 10_000;
/** How long one pass waits for a service that is making a fixture. */
const patience = 1000;
const lookInterval = 100;
/** A look runs several programs, so one that found a fixture whole stands for this long. */
const lookLifetime = 5000;

interface Absence {
  /** When to call `restore` next. */
  dueAt: number;
  wasRestored: boolean;
}

export class Kernel {
  /** Each fixture as this agent last saw it whole, and those that are not whole now, by their `what`. */
  private readonly seen = new Map<string, string>();
  private readonly seenAt = new Map<string, number>();
  private readonly absent = new Map<string, Absence>();

  constructor(private readonly system: System) {}

  async need({ modules = [], sysctls = {} }: KernelNeeds, pass: Supervision): Promise<void> {
    const { system } = this;
    // A container's modules are those of the machine outside.
    const canLoad = system.read("/run/systemd/container") === undefined;
    for (const name of canLoad ? modules : []) {
      const isLoaded = (): boolean => system.modeOf(`/sys/module/${name}`) !== undefined;
      if (isLoaded()) continue;
      // A module that is built into the kernel may be listed nowhere, so a failure here is no error.
      await system.run(["modprobe", "--", name], { mayFail: true });
      if (isLoaded()) pass.event(`loaded the module ${name}, which was missing`);
    }
    for (const [name, value] of Object.entries(sysctls)) {
      const held = system.read(`/proc/sys/${name}`)?.trim().replace(/\s+/g, " ");
      if (held === undefined || held === value) continue;
      await system.run(["sysctl", "--quiet", "--write", "--", `${name}=${value}`]);
      pass.event(`put back ${name.replaceAll("/", ".")}=${value}, which had been changed to ${held}`);
    }
  }

  async keep(fixture: Fixture, pass: Supervision): Promise<void> {
    const { what } = fixture;
    const { clock } = this.system;
    const shape = JSON.stringify(fixture);
    const wasJustSeen = this.seen.get(what) === shape && isRecent(clock, this.seenAt.get(what), lookLifetime);
    if (pass.trustsRecentLooks && wasJustSeen) return;
    this.seenAt.delete(what);
    let missing = await this.system.missing(fixture);
    if (missing.length > 0) missing = await this.restore(fixture, missing, pass);
    const absence = this.absent.get(what);
    if (missing.length > 0) {
      const detail = missing.map((part) => `Missing: ${part}.`);
      throw new NotReady(waiting(what, { detail, retryIn: absence?.wasRestored ? 2000 : 200 }));
    }
    if (absence?.wasRestored) pass.event(`put back ${what}, which had been changed`);
    this.absent.delete(what);
    this.seen.set(what, shape);
    this.seenAt.set(what, clock.now());
  }

  /** Has a fixture put back, and returns the parts that are still missing. */
  private async restore(fixture: Fixture, found: string[], pass: Supervision): Promise<string[]> {
    const { what, patience: timeToMake = 0 } = fixture;
    const { clock } = this.system;
    const absence = this.absent.get(what) ?? {
      dueAt: clock.now() + (this.seen.get(what) === JSON.stringify(fixture) ? 0 : timeToMake),
      wasRestored: false,
    };
    this.absent.set(what, absence);
    let missing = found;
    if (clock.now() >= absence.dueAt) {
      await fixture.restore();
      absence.wasRestored = true;
      absence.dueAt = clock.now() + Math.max(timeToMake, retryAfter);
      missing = await this.system.missing(fixture);
    }
    const deadline = clock.now() + Math.min(timeToMake, patience);
    while (missing.length > 0 && clock.now() < deadline) {
      await pause(clock, lookInterval, pass.signal);
      pass.signal.throwIfAborted();
      missing = await this.system.missing(fixture);
    }
    return missing;
  }
}
