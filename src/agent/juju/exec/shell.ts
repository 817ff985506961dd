/** Runs a command of `juju-exec` with bash, under the machine's hook lock. What it prints goes to its caller and to no log. */

import { spawn } from "node:child_process";
import type { Readable } from "node:stream";
import { formatDuration } from "../../../basics/duration.ts";
import { searchPath } from "../../../host/paths.ts";
import { inMebibytes, mebibyte } from "../../../model/state/budgets.ts";
import type { ShellCommand } from "../../../model/state/entities.ts";
import type { Mutex } from "../../../system/concurrency.ts";
import { endOf, killGroup } from "../../unit-runtime/child.ts";
import type { CommandEnd } from "../../unit-runtime/commands.ts";
import type { UnitRuntime } from "../../unit-runtime/unit-runtime.ts";
import { defaultPatience, environmentOf } from "../dispatch.ts";
import type { HookContext } from "../hook-context.ts";
import { installTools, withTools } from "../tool-server.ts";
import { prepareHook } from "../ubuntu/prepare-hook.ts";
import { outsideContext } from "./protocol.ts";

const longestOutput = 8 * mebibyte;

/** Returns a function that gives what the stream has printed so far. */
function collect(stream: Readable): () => Buffer {
  const chunks: Buffer[] = [];
  let length = 0;
  stream.on("data", (chunk: Buffer) => {
    if (length > longestOutput) return;
    length += chunk.length;
    chunks.push(chunk);
    if (length > longestOutput)
      chunks.push(Buffer.from(`\n[the output past ${inMebibytes(longestOutput)} is left out]\n`));
  });
  return () => Buffer.concat(chunks);
}

interface Setting {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly patience?: number;
  readonly signal?: AbortSignal;
}

async function runShell({ text, timeout }: ShellCommand, setting: Setting): Promise<CommandEnd> {
  const { cwd, env, patience = defaultPatience, signal } = setting;
  signal?.throwIfAborted();
  // The text goes in by standard input, since every user can read a process's arguments. That input is a socket, from
  // which bash would conclude that this is a remote login, and read root's .bashrc.
  const child = spawn("/bin/bash", ["--norc", "-c", 'eval "$(cat)"'], { cwd, env, detached: true });
  child.stdin.on("error", () => undefined).end(text);
  const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
  const longest = Math.min(timeout ?? patience, patience);
  const limit = AbortSignal.timeout(Math.ceil(longest));
  const kill = (): void => killGroup(child);
  for (const each of [signal, limit]) each?.addEventListener("abort", kill);
  const end = await endOf(child);
  for (const each of [signal, limit]) each?.removeEventListener("abort", kill);
  signal?.throwIfAborted();
  const output = { stdout: stdout(), stderr: stderr() };
  if (typeof end === "number") return { code: end, ...output };
  const failure = limit.aborted
    ? `the command timed out after ${formatDuration(longest)}`
    : `the command ended with ${end}`;
  return { code: 1, ...output, failure };
}

export function runInContext(
  unitRuntime: UnitRuntime,
  context: HookContext,
  command: ShellCommand,
): Promise<CommandEnd> {
  const { directory, system, hookTools, jujuHome, hookLock, patience } = unitRuntime;
  return hookLock.run(async () => {
    await installTools(system, hookTools, jujuHome);
    const { environment } = await prepareHook(unitRuntime, context);
    return withTools(context, (access) => {
      const env = { ...environmentOf(unitRuntime, context), ...environment, ...access };
      return runShell(command, { cwd: directory.charm, env, patience, signal: context.turn.signal });
    });
  });
}

export function runOutsideContext(hookLock: Mutex, command: ShellCommand): Promise<CommandEnd> {
  const env = { PATH: searchPath, HOME: "/root", LANG: "C.UTF-8", ...outsideContext };
  return hookLock.run(() => runShell(command, { cwd: "/", env }));
}
