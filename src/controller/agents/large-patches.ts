/**
 * One commit can owe a large patch to every agent, as when a new cluster's routes are published. If all were sent at
 * once, the controller would hold a copy for each. So only a few are on their way at a time.
 */
import type { Clock } from "../../system/clock.ts";
import { Limit } from "../../system/concurrency.ts";

const largeBytes = 32 * 1024;
export const mostAtOnce = 64;
/** An agent that is slow or silent holds up the others for no longer than this. */
export const longestTurn = 1000;

/** Returns roughly how much of `room` is left beside the value as JSON. It stops counting when none is. */
function roomBeside(value: unknown, room: number): number {
  if (typeof value === "string") return room - value.length;
  if (typeof value !== "object" || value === null) return room;
  let left = room;
  for (const key in value) {
    left = roomBeside(Reflect.get(value, key), left - key.length);
    if (left < 0) break;
  }
  return left;
}

export const isLarge = (patch: unknown): boolean => roomBeside(patch, largeBytes) < 0;

export class LargePatches {
  private readonly limit = new Limit(mostAtOnce);

  constructor(private readonly clock: Clock) {}

  /** Waits for a turn to send one, and returns the function that ends the turn. */
  takeTurn(): Promise<() => void> {
    return new Promise((begin) => {
      const turn = (end: () => void): void => {
        const cancel = this.clock.after(longestTurn, end);
        begin(() => {
          cancel();
          end();
        });
      };
      void this.limit.run(() => new Promise<void>(turn));
    });
  }
}
