import { spawnSync } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../../basics/errors.ts";
import type { RpcClient } from "../../../rpc/client.ts";
import { Mutex } from "../../../system/concurrency.ts";
import { connectFor } from "../../connect.ts";

async function sendInput(client: RpcClient, id: number): Promise<void> {
  try {
    for await (const chunk of process.stdin) {
      if (!(await client.call("Machines.Write", { process: id, data: (chunk as Buffer).toString("base64") })).open)
        return;
    }
  } finally {
    await client.call("Machines.Write", { process: id, data: "", end: true });
  }
}

function write(stream: NodeJS.WriteStream, data: string): Promise<unknown> | undefined {
  return data ? new Promise((resolve) => stream.write(Buffer.from(data, "base64"), resolve)) : undefined;
}

/** Joins this process's input and output to the command's, and returns the command's exit code. */
async function attach(client: RpcClient, id: number): Promise<number> {
  // If the connection has failed, reading says so.
  sendInput(client, id).catch(() => undefined);
  for (;;) {
    const { stdout, stderr, code } = await client.call("Machines.Read", { process: id });
    await write(process.stdout, stdout);
    await write(process.stderr, stderr);
    if (code !== undefined) return code;
  }
}

export async function exec(cluster: string, machine: string, command: readonly string[]): Promise<number> {
  if (!command[0]) throw new KeelsonError("invalid", "the command is empty");
  const { client } = await connectFor(cluster);
  const { process: id } = await client.call("Machines.Exec", { cluster, machine, command });
  return attach(client, id);
}

const terminalSize = (): { rows: number; columns: number } => ({
  rows: process.stdout.rows || 24,
  columns: process.stdout.columns || 80,
});

/** Dragging a window gives many sizes. One is sent at a time, so they arrive in order and the last is never lost. */
function followSize(client: RpcClient, id: number, first: ReturnType<typeof terminalSize>): void {
  const sending = new Mutex();
  let sent = first;
  const send = (): Promise<void> =>
    sending.run(async () => {
      if (isDeepStrictEqual(terminalSize(), sent)) return;
      sent = terminalSize();
      await client.call("Machines.Resize", { process: id, ...sent }).catch(() => undefined);
    });
  process.stdout.on("resize", send);
  void send();
}

export async function shell(cluster: string, machine: string, command: readonly string[]): Promise<number> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    const hint = `In a script or a pipe, use \`keelson exec ${cluster} ${machine} -- COMMAND\`.`;
    throw new KeelsonError("invalid", "a shell needs a terminal", hint);
  }
  const { client } = await connectFor(cluster);
  const [type = "xterm"] = /^\w[\w.+-]{0,63}$/.exec(process.env.TERM ?? "") ?? [];
  const size = terminalSize();
  const { process: id } = await client.call("Machines.Shell", { cluster, machine, command, type, ...size });
  followSize(client, id, size);
  // Every key then goes to the machine's terminal, which echoes it, and turns Ctrl-C into a signal there.
  process.stdin.setRawMode(true);
  // Node.js leaves this terminal turning each line feed into a new line, which spoils what full-screen programs draw.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  try {
    return await attach(client, id);
  } finally {
    process.stdin.setRawMode(false);
  }
}
