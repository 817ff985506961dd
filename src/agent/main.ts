/** The agent's program. systemd starts it, keeps its output in the journal, and starts it again whenever it ends. */
import { readFileSync } from "node:fs";
import { builtInCharms } from "../charms/index.ts";
import { machinePaths } from "../host/paths.ts";
import { messageOf } from "../model/errors.ts";
import { type Credentials, dial, transfer } from "../rpc/dial.ts";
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
const credentials = JSON.parse(readFileSync(machinePaths.agentConfig, "utf8")) as Credentials;
const system = realSystem(({ sha256 }) => transfer(credentials, `/model/${credentials.model}/blobs/${sha256}`));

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
  connect: () => dial(credentials),
  random: Math.random,
});
void agent.run(new AbortController().signal);
