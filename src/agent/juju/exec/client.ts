/** The program `juju-exec`, which cron jobs and services use to call back into a unit. */
import { spawn } from "node:child_process";
import { connect, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { messageOf } from "../../../basics/errors.ts";
import { endOf } from "../../unit-runtime/child.ts";
import { ToolError } from "../tools/arguments.ts";
import { parseExec, usage } from "./command-line.ts";
import { type ExecAnswer, type ExecRequest, outsideContext } from "./protocol.ts";

function ask(socket: Socket, request: ExecRequest): Promise<ExecAnswer> {
  return new Promise((resolve, reject) => {
    const fail = (problem: string): void => reject(new Error(`${problem}. See \`systemctl status keelson-agent\`.`));
    createInterface({ input: socket })
      .on("error", () => undefined)
      .once("line", (line) => resolve(JSON.parse(line)));
    socket.on("error", (error) => fail(`cannot reach the agent (${messageOf(error)})`));
    socket.on("close", () => fail("the agent stopped before the command had ended"));
    socket.write(`${JSON.stringify(request)}\n`);
  });
}

async function execute(path: string, args: readonly string[]): Promise<number> {
  const parsed = parseExec(args);
  if (!parsed) {
    process.stdout.write(usage);
    return 0;
  }
  if (process.env.JUJU_CONTEXT_ID) throw new ToolError("juju-exec cannot be called from within a hook", 2);
  const socket = connect(path);
  try {
    const { code, stdout = "", stderr = "", failure } = await ask(socket, parsed.request);
    process.stdout.write(Buffer.from(stdout, "base64"));
    process.stderr.write(Buffer.from(stderr, "base64"));
    if (failure) throw new ToolError(failure, code || 1);
    if (parsed.request.command) return code;
    // The agent has lent its lock, and the command runs here, in the caller's own directory and environment.
    const env = { ...process.env, ...outsideContext };
    const end = await endOf(spawn("/bin/bash", ["--norc", "-c", parsed.text], { env, stdio: "inherit" }));
    return typeof end === "number" ? end : 1;
  } finally {
    socket.destroy();
  }
}

export async function jujuExec([path = "", ...args]: readonly string[]): Promise<void> {
  // A reader such as `head` may leave early.
  process.stdout.on("error", () => undefined);
  process.exitCode = await execute(path, args).catch((error: unknown) => {
    process.stderr.write(`ERROR ${messageOf(error)}\n`);
    return error instanceof ToolError ? error.code : 1;
  });
}
