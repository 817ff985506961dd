import { KeelsonError } from "../../../basics/errors.ts";
import type { RpcClient } from "../../../rpc/client.ts";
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

/** Returns the command's exit code. */
export async function exec(cluster: string, machine: string, command: readonly string[]): Promise<number> {
  if (!command[0]) throw new KeelsonError("invalid", "the command is empty");
  const { client } = await connectFor(cluster);
  const { process: id } = await client.call("Machines.Exec", { cluster, machine, command });
  // If the connection has failed, reading says so.
  sendInput(client, id).catch(() => undefined);
  for (;;) {
    const { stdout, stderr, code } = await client.call("Machines.Read", { process: id });
    await write(process.stdout, stdout);
    await write(process.stderr, stderr);
    if (code !== undefined) return code;
  }
}
