/** Keeps V8's optimizing compiler off until the controller has shown that it has enough work to repay it. */
import { setFlagsFromString } from "node:v8";

/** A small cluster's `up` takes less processor time than this, in microseconds, and compiling would add a fifth to it. */
const busyAfter = 3_000_000;
const longestWait = 30;

export function holdBackOptimizer(): void {
  setFlagsFromString("--no-opt");
  const timer = setInterval(() => {
    if (process.cpuUsage().user < busyAfter && process.uptime() < longestWait) return;
    clearInterval(timer);
    setFlagsFromString("--opt");
  }, 500).unref();
}
