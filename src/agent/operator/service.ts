/** The agent, in an operator pod. Kubernetes starts it, keeps its output, and starts it again whenever it ends. */

import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { machinePaths, operatorPod } from "../../host/paths.ts";
import { relayPort } from "../../model/views/placement.ts";
import type { RpcClient } from "../../rpc/client.ts";
import { dial } from "../../rpc/dial.ts";
import { writeAtomically } from "../../system/files.ts";
import type { Logger } from "../../system/logger.ts";
import { Agent } from "../agent.ts";
import { configured, download } from "../credentials.ts";
import { realSystem } from "../real-system.ts";
import { UserCharms, userCharmPaths } from "../user-charms/user-charms.ts";

const log: Logger["info"] = (fields, message) =>
  console.log(`${"unit" in fields ? `${fields.unit}: ` : ""}${message.replaceAll("\n", " ")}`);
const logger = { info: log, warn: log, error: log };
const system = realSystem(download);
let client: RpcClient | undefined;
let tries = 0;

/** Each try takes the next address. Where agents relay, the one on this pod's own node is the first. */
async function connect(): Promise<RpcClient> {
  const login = configured();
  const listed = readFileSync(operatorPod.addresses, "utf8").split("\n");
  const addresses = [
    ...(listed[0]?.endsWith(`:${relayPort}`) ? [`${process.env.NODE_ADDRESS}:${relayPort}`] : []),
    ...listed,
  ];
  const url = `https://${addresses[tries++ % addresses.length]}`;
  await writeAtomically(machinePaths.tunnel, url);
  client = await dial({ ...login, url });
  tries = 0;
  return client;
}

const identity = (): { cert: Buffer; key: Buffer } => ({
  cert: readFileSync(operatorPod.certificate),
  key: readFileSync(operatorPod.key),
});

const health = createServer(identity(), ({ url }, response) => {
  const connected = client?.closed.aborted === false;
  const code = url !== "/health" ? 404 : connected ? 200 : 503;
  response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify({ connected }));
});
health.listen(operatorPod.healthPort);
// The kubelet puts a renewed certificate in place.
setInterval(() => health.setSecureContext(identity()), 10_000);
// The first process of a container has no default handlers.
process.on("SIGTERM", () => process.exit());

const userCharms = new UserCharms({ ...userCharmPaths, system, logger, download, program: process.argv[1] ?? "" });
void new Agent({ system, charms: new Map(), userCharms, logger, connect, random: Math.random }).run(
  new AbortController().signal,
);
