/** A child that leads a process group does not hear the terminal's Ctrl-C, so whatever ends this process is passed on. */

import { errnoOf } from "../../basics/errors.ts";

const endings = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const groups = new Set<number>();
let isListening = false;

export function signalGroup(leader: number | undefined, signal: NodeJS.Signals): void {
  if (leader === undefined) return;
  try {
    process.kill(-leader, signal);
  } catch (error) {
    // The group has ended, or has only processes of another user left.
    if (errnoOf(error) !== "ESRCH" && errnoOf(error) !== "EPERM") throw error;
  }
}

function passOn(signal: NodeJS.Signals): void {
  // A program that handles the signal itself ends its children in its own time.
  if (process.listenerCount(signal) > 1) return;
  for (const leader of groups) signalGroup(leader, signal);
  process.off(signal, passOn);
  process.kill(process.pid, signal);
}

/** Returns a function to call when the group has ended. */
export function adoptGroup(leader: number | undefined): () => void {
  if (leader === undefined) return () => undefined;
  // This listener goes first, so that it still sees a handler that removes itself after one signal.
  if (!isListening) for (const signal of endings) process.prependListener(signal, passOn);
  isListening = true;
  groups.add(leader);
  return () => void groups.delete(leader);
}
