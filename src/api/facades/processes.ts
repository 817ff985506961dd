import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import { KeelsonError } from "../../basics/errors.ts";
import type { Terminal, TerminalSize } from "../../controller/machines/terminal.ts";
import type { ProcessOutput } from "../../rpc/cluster-methods.ts";
import { Notifier } from "../../system/concurrency.ts";

interface Running {
  readonly child: ChildProcessWithoutNullStreams;
  readonly notifier: Notifier;
  readonly resize?: Terminal["resize"];
  code?: number;
}

const take = (stream: Readable): string => (stream.read() as Buffer | null)?.toString("base64") ?? "";

/** The commands that one connection has started. Output is read only when asked for, so none piles up here. */
export class Processes {
  private readonly running = new Map<number, Running>();
  private lastId = 0;

  constructor(private readonly closed: AbortSignal) {
    closed.addEventListener("abort", () => this.hangUp());
  }

  add(child: ChildProcessWithoutNullStreams, resize?: Terminal["resize"]): number {
    const entry: Running = { child, resize, notifier: new Notifier() };
    for (const stream of [child.stdout, child.stderr]) stream.on("readable", () => entry.notifier.notify());
    child.on("close", (code, signal) => {
      entry.code = code ?? 128 + (signal ? constants.signals[signal] : 0);
      entry.notifier.notify();
    });
    this.running.set(++this.lastId, entry);
    if (this.closed.aborted) this.hangUp();
    return this.lastId;
  }

  /** Returns whether the command still takes input. */
  write(id: number, data: Buffer, end: boolean): Promise<boolean> {
    const stdin = this.running.get(id)?.child.stdin;
    if (!stdin?.writable) return Promise.resolve(false);
    return new Promise((resolve) => {
      stdin.write(data, (error) => resolve(!error && !end));
      if (end) stdin.end();
    });
  }

  /** A terminal whose command has ended is left alone, since its device may be another's by now. */
  async resize(id: number, size: TerminalSize): Promise<void> {
    const entry = this.running.get(id);
    if (entry?.child.exitCode === null) await entry.resize?.(size);
  }

  async read(id: number): Promise<ProcessOutput> {
    const entry = this.running.get(id);
    if (!entry) throw new KeelsonError("not-found", `process ${id} not found`);
    for (;;) {
      const output = { stdout: take(entry.child.stdout), stderr: take(entry.child.stderr) };
      if (output.stdout || output.stderr || this.closed.aborted) return output;
      if (entry.code !== undefined) {
        this.running.delete(id);
        return { ...output, code: entry.code };
      }
      await entry.notifier.wait(this.closed);
    }
  }

  private hangUp(): void {
    for (const { child } of this.running.values()) {
      child.kill("SIGTERM");
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    }
    this.running.clear();
  }
}
