/** The agent, on a real machine. systemd starts it, keeps its output in the journal, and starts it again whenever it ends. */

import { realpathSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { builtInCharms } from "../engines/charms.ts";
import { machinePaths } from "../host/paths.ts";
import { Outfitter } from "../host/ubuntu/outfitter.ts";
import type { RpcClient } from "../rpc/client.ts";
import { agentPatience, dial } from "../rpc/dial.ts";
import type { Logger } from "../system/logger.ts";
import { Agent } from "./agent.ts";
import { configured, credentials, download } from "./credentials.ts";
import { realSystem } from "./real-system.ts";
import { Relay } from "./relay.ts";
import { SelfUpdate } from "./self-update.ts";
import { UserCharms, userCharmPaths } from "./user-charms/user-charms.ts";

/** The journal takes a line's priority from its first characters. */
function logAt(priority: number): Logger["info"] {
  return (fields, message) =>
    console.log(`<${priority}>${"unit" in fields ? `${fields.unit}: ` : ""}${message.replaceAll("\n", " ")}`);
}

// No code here runs often enough to repay the memory that the optimizing compilers take.
for (const flag of ["--no-opt", "--no-maglev"]) setFlagsFromString(flag);

const logger: Logger = { info: logAt(6), warn: logAt(4), error: logAt(3) };
const system = realSystem(download);

/** A tunnel can die unnoticed at this end, so a new one ends the connection through the old. */
async function connect(): Promise<RpcClient> {
  const current = credentials();
  if (!current.url) throw new Error("the controller has not opened its tunnel to this machine");
  if (configured().url) return dial(current, agentPatience);
  const client = await dial(current);
  const timer = setInterval(() => credentials().url === current.url || client.close(), 1000);
  client.closed.addEventListener("abort", () => clearInterval(timer));
  return client;
}

const selfUpdate = new SelfUpdate({
  system,
  running: { runtime: realpathSync(machinePaths.agentRuntime), bundle: realpathSync(machinePaths.agentBundle) },
  runtimeFlags: process.execArgv,
  restart() {
    logger.info({}, "restarting as the controller's version");
    process.exit(0);
  },
  onFailure: (reason) => agent.reportFailedUpdate(reason),
});

const relay = new Relay(() => credentials().url, logger);

const agent: Agent = new Agent({
  system,
  charms: builtInCharms,
  userCharms: new UserCharms({
    ...userCharmPaths,
    system,
    logger,
    download,
    outfitter: new Outfitter(system),
    program: process.argv[1] ?? "",
  }),
  logger,
  isOutdated: (surroundings) => selfUpdate.follow(surroundings),
  onSurroundings: ({ address, relays }) => relay.keep(relays ? address : undefined),
  connect,
  random: Math.random,
});
void agent.run(new AbortController().signal);
