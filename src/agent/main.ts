/** The agent's program. systemd starts it, keeps its output in the journal, and starts it again whenever it ends. */

import { readFileSync } from "node:fs";
import { builtInCharms } from "../charms/index.ts";
import { machinePaths } from "../host/paths.ts";
import { messageOf } from "../model/errors.ts";
import type { RpcClient } from "../rpc/client.ts";
import { type Credentials, dial, transfer } from "../rpc/dial.ts";
import { readIfPresent } from "../system/files.ts";
import type { Logger } from "../system/logger.ts";
import { Agent } from "./agent.ts";
import { realSystem } from "./real-system.ts";
import { followController } from "./self-update.ts";

/** The journal takes a line's priority from its first characters. */
function logAt(priority: number): Logger["info"] {
  return (fields, message) =>
    console.log(`<${priority}>${"unit" in fields ? `${fields.unit}: ` : ""}${message.replaceAll("\n", " ")}`);
}

const logger: Logger = { info: logAt(6), warn: logAt(4), error: logAt(3) };
const configured = JSON.parse(readFileSync(machinePaths.agentConfig, "utf8")) as Credentials;
const credentials = (): Credentials => ({ ...configured, url: readIfPresent(machinePaths.tunnel) ?? configured.url });
const system = realSystem(({ sha256 }) => transfer(credentials(), `/model/${configured.model}/blobs/${sha256}`));

/** A tunnel can die unnoticed at this end, so a new one ends the connection through the old. */
async function connect(): Promise<RpcClient> {
  const current = credentials();
  if (!current.url) throw new Error("the controller has not opened its tunnel to this machine");
  const client = await dial(current);
  if (configured.url) return client;
  const timer = setInterval(() => credentials().url === current.url || client.close(), 1000);
  client.closed.addEventListener("abort", () => clearInterval(timer));
  return client;
}

const isOutdated = followController(system, (error) => {
  if (error) logger.error({}, `could not update the agent: ${messageOf(error)}`);
  else logger.info({}, "restarting as the controller's version");
  process.exit(error ? 1 : 0);
});

const agent = new Agent({
  system,
  charms: builtInCharms,
  logger,
  isOutdated,
  connect,
  random: Math.random,
});
void agent.run(new AbortController().signal);
