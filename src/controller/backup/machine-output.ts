import { PassThrough } from "node:stream";
import { formatDuration } from "../../basics/duration.ts";
import { KeelsonError } from "../../basics/errors.ts";
import type { State } from "../../model/state/state.ts";
import { type RemoteNeeds, spawnOn, succeeded } from "../machines/remote.ts";

export interface MachineCommand {
  readonly machine: string;
  readonly command: readonly string[];
  /** A failure says "<doing> failed". */
  readonly doing: string;
  readonly signal?: AbortSignal;
  /** The command is ended if its next output takes longer than this to come. */
  readonly patience?: number;
}

/** Streams what a command on a machine writes, and throws at the end if it has failed. A reader that leaves ends it. */
export async function* outputOf(
  services: RemoteNeeds,
  state: State,
  { machine, command, doing, signal, patience = 30 * 60_000 }: MachineCommand,
): AsyncGenerator<Uint8Array> {
  signal?.throwIfAborted();
  const child = await spawnOn(services, state, machine, command);
  child.stdin.end();
  // Node.js throws away the output of a process that ends before anything reads it.
  const output = child.stdout.pipe(new PassThrough(), { end: false }).on("error", () => undefined);
  void succeeded(child, doing).then(
    () => output.end(),
    (error: Error) => output.destroy(error),
  );
  const breakOff = (reason: string): void => void output.destroy(new KeelsonError("failed", `${doing} ${reason}`));
  const onAbort = (): void => breakOff("was broken off");
  const watchdog = setTimeout(() => breakOff(`has been silent for ${formatDuration(patience)}`), patience);
  signal?.addEventListener("abort", onAbort);
  try {
    signal?.throwIfAborted();
    for await (const chunk of output) {
      watchdog.refresh();
      yield chunk as Buffer;
    }
  } finally {
    clearTimeout(watchdog);
    signal?.removeEventListener("abort", onAbort);
    child.stdout.destroy();
    child.kill();
  }
}
