/** What is common to the processes that run users' code. Each leads a process group of its own. */
import type { ChildProcess } from "node:child_process";

export function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // The group has ended already.
  }
}

/** Resolves with the child's exit code, or with what ended it. A daemon that it started may hold its output open for ever. */
export function endOf(child: ChildProcess): Promise<number | string> {
  return new Promise((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.once("close", (code, signal) => resolve(code ?? signal ?? ""));
    child.once("exit", (code, signal) => setTimeout(() => resolve(code ?? signal ?? ""), 250));
  });
}

export const inWords = (end: number | string): string => (typeof end === "number" ? `exit code ${end}` : end);
