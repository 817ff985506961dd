/**
 * Keeps V8's optimizing compiler off until the controller is busy enough to repay it. With only small clusters it never
 * is. The compiler would add a fifth to the cost of an `up`, and its code would go on adding to the memory.
 */
import { setFlagsFromString } from "node:v8";

/** A busy controller uses this many microseconds of processor time within this many seconds. A small `up` uses half. */
const busy = { processorTime: 3_000_000, seconds: 10 };

/** Returns a function to call each second with the processor time used so far. It says whether that is a busy rate. */
export function busyGauge(): (processorTime: number) => boolean {
  let recent: number[] = [];
  return (processorTime) => {
    recent = [...recent.slice(-busy.seconds), processorTime];
    return processorTime - (recent[0] ?? processorTime) >= busy.processorTime;
  };
}

export function holdBackOptimizer(): void {
  setFlagsFromString("--no-opt");
  const isBusy = busyGauge();
  isBusy(process.cpuUsage().user);
  const timer = setInterval(() => {
    if (!isBusy(process.cpuUsage().user)) return;
    clearInterval(timer);
    setFlagsFromString("--opt");
  }, 1000).unref();
}
