/** Has V8 save memory until the controller is busy enough to need speed. With only small clusters it never is. */
import { setFlagsFromString } from "node:v8";

/** A busy controller uses this many microseconds of processor time within this many seconds. A small `up` uses half. */
const busy = { processorTime: 3_000_000, seconds: 10 };

const flags = [
  // The optimizing compiler would add a fifth to the cost of an `up`, and its code would go on adding to the memory.
  { atFirst: "--no-opt", onceBusy: "--opt" },
  // Even light work makes the space for new objects double again and again, up to 128 MiB on Node.js 24.
  { atFirst: "--semi-space-growth-factor=1", onceBusy: "--semi-space-growth-factor=2" },
];

/** Returns a function to call each second with the processor time used so far. It says whether that is a busy rate. */
export function busyGauge(): (processorTime: number) => boolean {
  let recent: number[] = [];
  return (processorTime) => {
    recent = [...recent.slice(-busy.seconds), processorTime];
    return processorTime - (recent[0] ?? processorTime) >= busy.processorTime;
  };
}

export function tuneV8(): void {
  // With memory to spare, V8 lets the heap grow to four times what is in use before it collects.
  setFlagsFromString("--heap-growing-percent=50");
  for (const { atFirst } of flags) setFlagsFromString(atFirst);
  const isBusy = busyGauge();
  isBusy(process.cpuUsage().user);
  const timer = setInterval(() => {
    if (!isBusy(process.cpuUsage().user)) return;
    clearInterval(timer);
    for (const { onceBusy } of flags) setFlagsFromString(onceBusy);
  }, 1000).unref();
}
