import type { State } from "../../model/state/state.ts";
import { type Clock, pause } from "../../system/clock.ts";

/** A look at a whole cluster costs in proportion to its size, so a large one's changes are left to gather between looks. */
export async function throttle(
  clock: Clock,
  state: State | undefined,
  signal: AbortSignal,
  perMachine: number,
): Promise<void> {
  const machines = state?.machineCount ?? 0;
  if (machines > 20) await pause(clock, machines * perMachine, signal);
}
