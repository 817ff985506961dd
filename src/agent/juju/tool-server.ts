/** Each hook tool is one small bash script, which asks the agent over loopback. Node would take ten times as long to start. */

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join, resolve } from "node:path";
import { messageOf } from "../../basics/errors.ts";
import { differs } from "../../host/services/services.ts";
import type { System } from "../../host/system.ts";
import { inMebibytes } from "../../model/state/budgets.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import type { HookContext } from "./hook-context.ts";
import { actionTools } from "./tools/action-tools.ts";
import { exactText, formats, formatted, parseArguments, ToolError } from "./tools/arguments.ts";
import { portTools } from "./tools/port-tools.ts";
import { refusedTools } from "./tools/refused-tools.ts";
import { relationTools } from "./tools/relation-tools.ts";
import { secretTools } from "./tools/secret-tools.ts";
import { statusTools } from "./tools/status-tools.ts";
import { storageTools } from "./tools/storage-tools.ts";
import { unitTools } from "./tools/unit-tools.ts";

export const tools = new Map(
  Object.entries({
    ...actionTools,
    ...portTools,
    ...refusedTools,
    ...relationTools,
    ...secretTools,
    ...statusTools,
    ...storageTools,
    ...unitTools,
  }),
);
const maxRequestBytes = 8 * 1024 * 1024;

const client = `#!/bin/bash
input= last=
for word; do
  if [[ $word == --file=- || ($last == --file && $word == -) ]]; then input=$(cat; echo .); fi
  last=$word
done
exec 3<>"/dev/tcp/127.0.0.1/\${JUJU_AGENT_SOCKET_ADDRESS##*:}" || exit 1
printf '%s\\0' "$JUJU_CONTEXT_ID" "$#" "\${0##*/}" "$PWD" "\${input%.}" "$@" >&3
IFS= read -r -d '' code <&3 || exit 1
if [[ $code == 0 ]]; then exec cat <&3; fi
cat <&3 >&2
exit "$code"
`;

export async function installTools(system: System, directory: string, jujuHome: string): Promise<void> {
  const files = [{ path: join(directory, ".client"), content: client, mode: 0o755 }];
  // charmhelpers asks this program for the version. A real Juju's is left alone.
  if (system.list(join(jujuHome, "tools")).every((name) => name === "machine-keelson")) {
    const content = `#!/bin/sh\necho ${jujuVersion}-keelson\n`;
    files.push({ path: join(jujuHome, "tools/machine-keelson/jujud"), content, mode: 0o755 });
  }
  for (const file of files) if (differs(system, file)) await system.write(file.path, file.content, file.mode);
  for (const name of tools.keys()) await system.link(join(directory, name), ".client");
}

/** A device or a pipe could hold the agent for ever, and a large file would fill its memory. */
function readGiven(path: string): Buffer {
  const stats = statSync(path);
  if (!stats.isFile()) throw new ToolError(`${path} is not a regular file. For standard input, give "-"`);
  if (stats.size > maxRequestBytes) throw new ToolError(`${path} is larger than ${inMebibytes(maxRequestBytes)}`);
  return readFileSync(path);
}

/** Runs a tool, given its name, the caller's directory and standard input, and its arguments. Returns what it prints. */
export async function callTool(
  context: HookContext,
  [name = "", cwd = "", input = "", ...args]: string[],
): Promise<string> {
  const tool = tools.get(name);
  if (!tool) throw new ToolError(`unknown command "${name}"`, 2);
  if (tool.refusal) throw new ToolError(`${name} is not supported: ${tool.refusal}`);
  const known = [...(tool.flags ?? []), ...(tool.prints ? ["format=", "output="] : []), "help"];
  const { words, flags } = parseArguments(args, known);
  if (flags.has("help")) return `Usage: ${name} ${known.map((flag) => `[--${flag}]`).join(" ")}\n`;
  const surplus = words.slice(tool.mostWords ?? words.length);
  if (surplus.length > 0) throw new ToolError(`unrecognized args: ${JSON.stringify(surplus)}`, 2);
  const format = flags.get("format") ?? tool.prints ?? "smart";
  if (tool.prints && format !== tool.prints && !formats.includes(format))
    throw new ToolError(`unknown format "${format}"`, 2);
  if (!tool.forgets) context.spend(args.join());
  const readBytes = (path: string): Buffer =>
    context.spend(path === "-" ? Buffer.from(input) : readGiven(resolve(cwd, path)));
  const read = (path: string): string => exactText(readBytes(path), path);
  const value = await tool.run(context, { words, flags, read, readBytes });
  const text = tool.prints ? formatted(value, format) : "";
  const file = flags.get("output");
  if (!file) return text;
  await writeFile(resolve(cwd, file), text);
  return "";
}

function serve(socket: Socket, token: string, context: HookContext): void {
  let request = "";
  socket.setEncoding("utf8").on("error", () => undefined);
  socket.on("data", (chunk: string) => {
    request += chunk;
    if (request.length > maxRequestBytes || !token.startsWith(request.slice(0, token.length)))
      return void socket.destroy();
    if (!request.endsWith("\0")) return;
    const [, count, ...fields] = request.slice(0, -1).split("\0");
    if (fields.length !== Number(count) + 3) return;
    callTool(context, fields).then(
      (output) => socket.end(`0\0${output}`),
      (error: unknown) => socket.end(`${error instanceof ToolError ? error.code : 1}\0ERROR ${messageOf(error)}\n`),
    );
  });
}

/** The tools answer only while `run` does, and only to a caller that has the variables which it is given. */
export async function withTools<T>(context: HookContext, run: (env: Record<string, string>) => Promise<T>): Promise<T> {
  const token = randomBytes(16).toString("hex");
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    serve(socket, token, context);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  try {
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    return await run({ JUJU_CONTEXT_ID: token, JUJU_AGENT_SOCKET_NETWORK: "tcp", JUJU_AGENT_SOCKET_ADDRESS: address });
  } finally {
    server.close();
    for (const socket of sockets) socket.destroy();
  }
}
