/**
 * Keeps V8's optimizing compiler off until the controller is busy enough to repay it. With only small clusters it never
 * is. The compiler would add a fifth to the cost of an `up`, and its code would go on adding to the memory.
 */
import { setFlagsFromString } from "node:v8";

/** A busy controller uses this many microseconds of processor time within this many seconds. A small `up` uses half. */
const busy = { processorTime: 3_000_000, seconds: 10 };

/** `samples` are the processor times that have been used so far, one for each second. */
export function isBusy(samples: readonly number[]): boolean {
  const recent = samples.slice(-busy.seconds - 1);
  return (recent.at(-1) ?? 0) - (recent[0] ?? 0) >= busy.processorTime;
}

export function holdBackOptimizer(): void {
  setFlagsFromString("--no-opt");
  let samples = [process.cpuUsage().user];
  const timer = setInterval(() => {
    samples = [...samples.slice(-busy.seconds), process.cpuUsage().user];
    if (!isBusy(samples)) return;
    clearInterval(timer);
    setFlagsFromString("--opt");
  }, 1000).unref();
}
