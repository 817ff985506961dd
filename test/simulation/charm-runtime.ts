/** Runs users' charms with the agent's real drivers and hook tools, and with no archive and no process. */

import { JujuDriver } from "../../src/agent/juju/driver.ts";
import { callTool, tools } from "../../src/agent/juju/tool-server.ts";
import { guarded, takeTurn } from "../../src/agent/user-charms/sdk-pass.ts";
import { UserCharms, userCharmPaths } from "../../src/agent/user-charms/user-charms.ts";
import { applyWorkload } from "../../src/agent/workload/workload.ts";
import { Machine } from "../../src/host/host.ts";
import { Watches } from "../../src/host/watches.ts";
import { silentLogger } from "../../src/system/logger.ts";
import { charmWith } from "./user-charms.ts";

function sdkDriver(code, { system, directory }, wake) {
  const lasting = {
    charm: guarded(code, directory),
    machine: new Machine(system),
    watches: new Watches(system, wake),
    memory: new Map(),
    applyWorkload,
  };
  return { pass: (turn) => takeTurn({ ...lasting, ...turn }), close: () => lasting.watches.close() };
}

/** A hook fails as a script would: when a tool that it calls does. */
const dispatchTo = (hook) => (unitRuntime, context) =>
  unitRuntime.hookLock.run(async () => {
    const tool = async (name, ...args) => {
      const format = tools.get(name).prints ? ["--format=json"] : [];
      return JSON.parse((await callTool(context, [name, "/", "", ...format, ...args])) || "null");
    };
    try {
      await hook(tool, context.hook);
      return { code: 0, stdout: "", stderr: "" };
    } catch (error) {
      return { code: 1, stdout: "", stderr: error.message, failure: "exit code 1" };
    }
  });

/** There is no shell, so a command prints its own text. */
const echo = async ({ text }) => ({ code: 0, stdout: Buffer.from(text), stderr: Buffer.alloc(0) });

const runtime = {
  serveExec: async () => undefined,
  runOutsideContext: (_, command) => echo(command),
  install: ({ directory }, { sha256 }) =>
    directory.read("unpacked")?.sha256 === sha256 ? undefined : directory.write("unpacked", { sha256 }),
  async driverOf(kind, unitRuntime, wake) {
    const { code, hook } = charmWith(unitRuntime.directory.read("unpacked").sha256);
    if (kind === "sdk") return sdkDriver(code, unitRuntime, wake);
    return new JujuDriver(unitRuntime, dispatchTo(hook), (_, __, command) => echo(command));
  },
};

/** For each disk, by its files, how often a Juju unit has saved its record there. */
const recordWrites = new WeakMap();

/** `update-status` runs every five minutes in a settled cluster too, and a unit notes each hook in its record. */
export const writesBesideRecords = (system) => system.writes - (recordWrites.get(system.files) ?? 0);

/** `system` is the one that the agent has, so a charm crashes with it. */
export function simulatedUserCharms(system) {
  const counting = Object.create(system);
  counting.write = async (path, ...rest) => {
    await system.write(path, ...rest);
    if (path.endsWith("/record.json")) recordWrites.set(system.files, (recordWrites.get(system.files) ?? 0) + 1);
  };
  return new UserCharms({ ...userCharmPaths, system: counting, logger: silentLogger }, runtime);
}
