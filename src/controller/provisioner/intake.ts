import type { Clock } from "../../system/clock.ts";

export const mostArriving = 100;
/** A machine that is slow to come, as a cloud's is, makes way for the next after this long. */
export const longestArrival = 10_000;

/**
 * Lets a large cluster's new machines in at the pace at which the controller serves them. If thousands of agents
 * connected at once, their calls would time out, and their retries would add to the crowd.
 */
export class Intake {
  private readonly admitted = new Set<string>();
  /** These have been let in, at these times, and their agents have yet to work through a view. */
  private readonly arriving = new Map<string, number>();
  /** A machine has been turned away since the last review. */
  hasQueue = false;

  constructor(private readonly clock: Clock) {}

  review(hasArrived: (machine: string) => boolean): void {
    this.hasQueue = false;
    for (const [machine, since] of this.arriving)
      if (this.clock.now() - since >= longestArrival || hasArrived(machine)) this.arriving.delete(machine);
  }

  admits(machine: string): boolean {
    if (this.admitted.has(machine)) return true;
    if (this.arriving.size >= mostArriving) {
      this.hasQueue = true;
      return false;
    }
    this.admitted.add(machine);
    this.arriving.set(machine, this.clock.now());
    return true;
  }

  forget(machine: string): void {
    this.admitted.delete(machine);
    this.arriving.delete(machine);
  }
}
