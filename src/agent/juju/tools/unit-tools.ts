/** The hook tools for the log, config, leadership, state and reboots. */

import { clip, clipAll } from "../../../host/pass.ts";
import { bytesOf, inMebibytes, mebibyte, refuseGrowth } from "../../../model/state/budgets.ts";
import { mergeData } from "../../../model/views/view.ts";
import type { HookContext } from "../hook-context.ts";
import { ToolError } from "./arguments.ts";
import { type Call, changesOf, formerFormat, mustLead, needed, pick, type Tools } from "./tool.ts";

/** This is Juju's default too. */
const maxStateBytes = 2 * mebibyte;

const logLevels = ["TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL"];

function log({ now, errors }: HookContext, { words, flags }: Call): void {
  needed(words[0], "message");
  const wanted = flags.has("debug") ? "DEBUG" : (flags.get("log-level") || "INFO").toUpperCase();
  const level = logLevels.includes(wanted) ? wanted : "INFO";
  if (level !== wanted) now.log(`WARNING the log level ${JSON.stringify(wanted)} is not valid, so INFO is used`);
  now.log(`${level} ${words.join(" ")}`);
  if (level === "ERROR") errors.splice(0, errors.length, ...clipAll(words.join(" ").trim().split("\n").slice(-6)));
}

function getState({ kept: { state } }: HookContext, { words: [key], flags }: Call): unknown {
  const value = pick(state, key || undefined);
  if (value === undefined && flags.has("strict")) throw new ToolError(`"${key}" not found`);
  return value ?? "";
}

/** The controller decides when it is safe. With `--now` the hook ends here, and runs again after the reboot. */
function reboot(context: HookContext, { flags }: Call): void {
  if (context.action) throw new ToolError("juju-reboot is not supported when running an action");
  if (flags.has("now") && !context.hook) throw new ToolError("juju-reboot --now is only supported in a hook");
  context.wantsReboot = true;
  if (flags.has("now")) context.restart.abort();
}

export const unitTools: Tools = {
  "juju-log": { flags: ["log-level=", "debug", formerFormat], forgets: true, run: log },
  "config-get": {
    flags: ["all"],
    mostWords: 1,
    prints: "smart",
    run({ unit, guest }, { words: [key], flags }) {
      if (key && flags.has("all")) throw new ToolError(`cannot use argument --all together with key "${key}"`, 2);
      const unset = flags.has("all") ? guest.options.map((name) => [name, null]) : [];
      return pick({ ...Object.fromEntries(unset), ...unit.config }, key || undefined);
    },
  },
  "is-leader": { mostWords: 0, prints: "smart", run: ({ leads }) => leads },
  "leader-get": {
    mostWords: 1,
    prints: "smart",
    run({ settings }, { words: [key] }) {
      if (key?.includes("=")) throw new ToolError(`invalid key "${key}"`, 2);
      return pick(settings, key || undefined);
    },
  },
  "leader-set": {
    async run(context, call) {
      mustLead(context, "write leadership settings");
      const settings = changesOf(call);
      await context.ask(context.turn.commit({ unit: context.unit.name, term: context.unit.term, settings }));
      context.settings = mergeData(context.settings, settings);
    },
  },
  "application-version-set": {
    mostWords: 1,
    run(context, { words }) {
      context.kept = { ...context.kept, version: clip(needed(words[0], "version")) };
    },
  },
  "state-get": { flags: ["strict"], mostWords: 1, prints: "smart", run: getState },
  "state-set": {
    flags: ["file="],
    run(context, call) {
      const state = { ...context.kept.state, ...changesOf(call) };
      refuseGrowth(
        { before: bytesOf(context.kept.state), after: bytesOf(state), limit: maxStateBytes },
        `a unit's state may hold at most ${inMebibytes(maxStateBytes)}`,
      );
      context.kept = { ...context.kept, state };
    },
  },
  "state-delete": {
    mostWords: 1,
    run(context, { words }) {
      context.kept = { ...context.kept, state: mergeData(context.kept.state, { [needed(words[0], "key")]: "" }) };
    },
  },
  "juju-reboot": { flags: ["now"], mostWords: 0, run: reboot },
};
