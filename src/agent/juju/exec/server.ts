/** The agent's end of `juju-exec`. */
import { once } from "node:events";
import { existsSync } from "node:fs";
import { chmod, mkdir, rm } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { messageOf } from "../../../basics/errors.ts";
import { differs } from "../../../host/services/services.ts";
import type { Mutex } from "../../../system/concurrency.ts";
import { shellLine } from "../../../system/processes/shell.ts";
import type { CommandQueue } from "../../unit-runtime/commands.ts";
import type { UserCharmOptions } from "../../unit-runtime/unit-runtime.ts";
import { defaultPatience } from "../dispatch.ts";
import type { ExecAnswer, ExecRequest } from "./protocol.ts";

export interface ExecService extends UserCharmOptions {
  readonly hookLock: Mutex;
  /** Each of the machine's Juju units has a queue. */
  readonly queues: ReadonlyMap<string, CommandQueue>;
}

function queueOf({ queues }: ExecService, unit: string | undefined): CommandQueue {
  const names = [...queues.keys()];
  const queue = queues.get(unit ?? (names.length === 1 ? `${names[0]}` : ""));
  if (queue) return queue;
  const problem = unit === undefined ? "missing unit-name" : `unit "${unit}" not found on this machine`;
  throw new Error(`${problem}. Its Juju units are: ${names.join(", ") || "none"}`);
}

/** A caller that hangs loses the lock when a hook would. */
function lendLock(
  { hookLock, patience = defaultPatience }: ExecService,
  socket: Socket,
  left: AbortSignal,
): Promise<void> {
  return hookLock.run(async () => {
    if (left.aborted) return;
    socket.write(`${JSON.stringify({ code: 0 } satisfies ExecAnswer)}\n`);
    const timer = setTimeout(() => socket.destroy(), patience);
    await once(left, "abort");
    clearTimeout(timer);
  });
}

function serve(service: ExecService, socket: Socket): void {
  const left = new AbortController();
  const answer = (sent: ExecAnswer): void => void socket.end(`${JSON.stringify(sent)}\n`);
  const handle = async (line: string): Promise<void> => {
    const { unit, command } = JSON.parse(line) as ExecRequest;
    if (!command) return lendLock(service, socket, left.signal);
    const { stdout, stderr, ...end } = await queueOf(service, unit).run(command, left.signal);
    answer({ ...end, stdout: stdout.toString("base64"), stderr: stderr.toString("base64") });
  };
  socket.on("error", () => undefined).on("close", () => left.abort());
  createInterface({ input: socket })
    .on("error", () => undefined)
    .once("line", (line) => handle(line).catch((error: unknown) => answer({ code: 1, failure: messageOf(error) })));
}

/** A real Juju's programs are left alone. */
async function installProgram(
  { system, hookTools, program, execLinks = [] }: ExecService,
  socket: string,
): Promise<void> {
  const path = join(hookTools, "juju-exec");
  const content = `#!/bin/sh
if [ "$(id -u)" != ${process.getuid?.() ?? 0} ]; then echo "ERROR only root may run \${0##*/}" >&2; exit 1; fi
exec ${shellLine([process.execPath, program, "juju-exec", socket])} "$@"
`;
  if (differs(system, { path, content, mode: 0o755 })) await system.write(path, content, 0o755);
  await system.link(join(hookTools, "juju-run"), "juju-exec");
  for (const link of execLinks) if (!existsSync(link)) await system.link(link, path);
}

/** Serves `juju-exec` for as long as the agent runs. */
export async function serveExec(service: ExecService): Promise<void> {
  const path = join(service.hookTools, ".exec", "socket");
  await mkdir(dirname(path), { recursive: true });
  await chmod(dirname(path), 0o700);
  await rm(path, { force: true });
  const server = createServer((socket) => serve(service, socket)).unref();
  await once(server.listen(path), "listening");
  await installProgram(service, path);
}
