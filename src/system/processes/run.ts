import { spawn } from "node:child_process";
import { basename } from "node:path";
import { errnoOf, KeelsonError } from "../../basics/errors.ts";
import { adoptGroup, signalGroup } from "./process-group.ts";

export interface RunOptions {
  readonly input?: string;
  readonly cwd?: string;
  readonly env?: Readonly<Record<string, string>>;
  readonly timeout?: number;
  readonly signal?: AbortSignal;
  /** When this is set, a failure's exit code is returned. By default a failure throws. */
  readonly mayFail?: boolean;
  readonly onLine?: (line: string) => void;
}

export interface RunResult {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

/** Runs a program with no shell between, so that every argument stays one argument. */
export function run(command: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const [program = "", ...args] = command;
  const { input, cwd, signal, timeout = 120_000 } = options;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    // The child leads a process group of its own, so that all that it starts can be ended with it.
    const child = spawn(program, args, { cwd, detached: true, env: { ...process.env, ...options.env } });
    const release = adoptGroup(child.pid);
    let wasKilled = false;
    const kill = (): void => {
      wasKilled = true;
      signalGroup(child.pid, "SIGKILL");
      // A process that has left the group may still hold these open.
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const timer = timeout > 0 ? setTimeout(kill, timeout) : undefined;
    signal?.addEventListener("abort", kill);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].setEncoding("utf8").on("data", (text: string) => {
        output[name] += text;
        if (options.onLine) for (const line of text.split("\n").filter(Boolean)) options.onLine(line);
      });
    }
    // A program that exits without reading its input is judged by its exit code.
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", (error) => {
      if (errnoOf(error) !== "ENOENT") reject(error);
      else if (options.mayFail) resolve({ code: 127, stdout: "", stderr: `${program} is not installed` });
      else reject(new KeelsonError("failed", `${program} is not installed`));
    });
    child.on("close", (exitCode) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", kill);
      release();
      const code = wasKilled ? null : exitCode;
      if (signal?.aborted) return reject(signal.reason);
      if (code === 0 || options.mayFail) return resolve({ code: code ?? 137, ...output });
      const said = (output.stderr.trim() || output.stdout.trim())
        .split(/\s*\n\s*/)
        .slice(-4)
        .join("; ");
      const ending = code === null ? "was killed or ran out of time" : `exited with ${code}`;
      reject(
        new KeelsonError(
          "failed",
          `\`${[basename(program), ...args.slice(0, 1)].join(" ")}\` ${ending}${said ? `: ${said}` : ""}`,
        ),
      );
    });
  });
}
