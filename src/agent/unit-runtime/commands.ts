/** The shell commands of `juju-exec`, from the machine itself or as an action. */
import type { ShellCommand } from "../../model/state/entities.ts";
import type { ActionReport } from "../../model/views/view.ts";

export interface Command extends ShellCommand {
  /** With a relation, as `db:3` or `3`, the tools behave as they do in one of its hooks. */
  readonly relation?: string;
  readonly remoteUnit?: string;
  readonly remoteApplication?: string;
  /** The remote unit is taken as it is given, and need not be in the relation. */
  readonly forcesRemoteUnit?: boolean;
}

export interface CommandEnd {
  readonly code: number;
  readonly stdout: Buffer;
  readonly stderr: Buffer;
  /** This says why the command did not run to its end, or why its writes were not kept. */
  readonly failure?: string;
}

export const failedCommand = (failure: string): CommandEnd => ({
  code: 1,
  stdout: Buffer.alloc(0),
  stderr: Buffer.alloc(0),
  failure,
});

/** JSON may take six characters for a byte, and an action's results hold 1 MiB. */
const longestResult = 64 * 1024;

function resultOf(name: string, whole: Buffer): object {
  if (whole.length === 0) return {};
  const bytes = whole.subarray(-longestResult);
  const text = whole.toString();
  if (!Buffer.from(text).equals(whole)) return { [name]: bytes.toString("base64"), [`${name}-encoding`]: "base64" };
  return { [name]: bytes.length < whole.length ? `[only the last 64 KiB are kept]\n${bytes}` : text };
}

/** As in Juju, a command that ran to its end has `completed`, whatever its exit code. */
export function reportOf(id: string, { code, stdout, stderr, failure }: CommandEnd): ActionReport {
  const results = JSON.stringify({ "return-code": code, ...resultOf("stdout", stdout), ...resultOf("stderr", stderr) });
  return { id, state: failure ? "failed" : "completed", results, message: failure?.slice(0, 2000) };
}

export interface WaitingCommand {
  readonly command: Command;
  answer(end: CommandEnd): void;
}

/** A unit passes at least every 30 s, so one that has not for this long is not being run. */
const longestSilence = 45_000;

/** The commands that wait for one unit's next pass. */
export class CommandQueue {
  private readonly waiting = new Set<WaitingCommand>();
  private isPassing = false;
  private passes = 0;

  constructor(private readonly wake: () => void) {}

  get isEmpty(): boolean {
    return this.waiting.size === 0;
  }

  /** A command whose caller has left before it began never runs. */
  run(command: Command, left: AbortSignal, silence = longestSilence): Promise<CommandEnd> {
    return new Promise((resolve) => {
      const entry = { command, answer: resolve };
      const drop = (reason: string): void => {
        clearInterval(watch);
        if (this.waiting.delete(entry)) resolve(failedCommand(reason));
      };
      let { passes } = this;
      const watch = setInterval(() => {
        if (!this.waiting.has(entry) || (!this.isPassing && passes === this.passes))
          drop("the command was not run: the agent has no connection to the controller, or the unit is held up");
        ({ passes } = this);
      }, silence).unref();
      left.addEventListener("abort", () => drop("its caller has left"));
      this.waiting.add(entry);
      this.wake();
    });
  }

  take(): WaitingCommand | undefined {
    const [first] = this.waiting;
    if (first) this.waiting.delete(first);
    return first;
  }

  async during<T>(pass: () => Promise<T>): Promise<T> {
    this.isPassing = true;
    this.passes++;
    try {
      return await pass();
    } finally {
      this.isPassing = false;
    }
  }

  close(): void {
    for (let entry = this.take(); entry; entry = this.take()) entry.answer(failedCommand("the unit has gone"));
  }
}
