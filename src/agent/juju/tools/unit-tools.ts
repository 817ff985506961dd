/** The hook tools for config, status, leadership, ports, state and actions. */

import { KeelsonError } from "../../../basics/errors.ts";
import { clip, clipAll } from "../../../host/pass.ts";
import { bytesOf, inMebibytes, mebibyte, refuseGrowth } from "../../../model/state/budgets.ts";
import { mergeData } from "../../../model/views/view.ts";
import type { HookContext, RunningAction } from "../hook-context.ts";
import { applicationStatusOf, workloadStates } from "../record.ts";
import { keyValues, ToolError } from "./arguments.ts";
import { changesOf, needed, pick, type Tool, type Tools } from "./tool.ts";

/** This is Juju's default too. */
const maxStateBytes = 2 * mebibyte;

function mustLead({ leads }: HookContext, doing: string): void {
  if (!leads) throw new ToolError(`cannot ${doing}: this unit is not the leader`);
}

function actionOf({ action }: HookContext): RunningAction {
  if (!action) throw new ToolError("not running an action");
  return action;
}

function setResult(results: Record<string, unknown>, key: string, value: string): void {
  const parts = key.split(".");
  if (!parts.every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part)))
    throw new ToolError(`key "${key}" must be lower-case letters, digits and hyphens, with dots between parts`, 2);
  if (/^std(out|err)(-encoding)?$/.test(key)) throw new ToolError(`cannot set reserved action key "${key}"`, 2);
  let map = results;
  for (const part of parts.slice(0, -1)) {
    if (!Object.hasOwn(map, part) || typeof map[part] !== "object") map[part] = {};
    map = map[part] as Record<string, unknown>;
  }
  map[parts.at(-1) ?? ""] = value;
}

/** Ports are recorded and shown. No firewall is changed. */
const portTool = (opens: boolean): Tool => ({
  flags: ["endpoints="],
  run(context, { words }) {
    const text = needed(words[0], "port or range").toLowerCase();
    if (!/^(icmp|\d{1,5}(-\d{1,5})?(\/(tcp|udp))?)$/.test(text)) throw new ToolError(`invalid port "${text}"`, 2);
    const port = /\d$/.test(text) ? `${text}/tcp` : text;
    const others = context.kept.ports.filter((each) => each !== port);
    context.kept = { ...context.kept, ports: opens ? [...others, port].sort() : others };
  },
});

const lacking = (what: string): Tool => ({
  flags: ["now"],
  run() {
    throw new ToolError(`not found: Keelson has no ${what}`);
  },
});

export const unitTools: Tools = {
  "juju-log": {
    flags: ["log-level=", "debug"],
    forgets: true,
    run({ now, errors }, { words, flags }) {
      const level = flags.has("debug") ? "DEBUG" : (flags.get("log-level") ?? "INFO").toUpperCase();
      now.log(`${level} ${words.join(" ")}`);
      if (level === "ERROR") errors.splice(0, errors.length, ...clipAll(words.join(" ").trim().split("\n").slice(-6)));
    },
  },
  "config-get": {
    flags: ["all"],
    prints: "smart",
    run({ unit, guest }, { words, flags }) {
      const unset = flags.has("all") ? guest.options.map((name) => [name, null]) : [];
      return pick({ ...Object.fromEntries(unset), ...unit.config }, words[0]);
    },
  },
  "is-leader": { prints: "smart", run: ({ leads }) => leads },
  "leader-get": { prints: "smart", run: ({ settings }, { words }) => pick(settings, words[0]) },
  "leader-set": {
    async run(context, call) {
      mustLead(context, "write leadership settings");
      const settings = changesOf(call);
      try {
        await context.turn.commit({ unit: context.unit.name, term: context.unit.term, settings });
      } catch (error) {
        if (error instanceof KeelsonError && error.code === "unavailable") context.interruption = error;
        throw error;
      }
      context.settings = mergeData(context.settings, settings);
    },
  },
  "status-set": {
    flags: ["application"],
    run(context, { words: [word, message = ""], flags }) {
      const status = workloadStates.find((each) => each === word);
      if (!status) throw new ToolError(`invalid status "${word}", expected one of [${workloadStates.join(" ")}]`, 2);
      if (flags.has("application")) mustLead(context, "set the application's status");
      return context.now.setStatus({ status, message }, flags.has("application"));
    },
  },
  "status-get": {
    flags: ["application", "include-data"],
    prints: "smart",
    run(context, { flags }) {
      const record = context.now.record();
      if (flags.has("application")) mustLead(context, "get the application's status");
      const own = record.workload && { kind: record.workload.status, message: record.workload.message };
      const known = flags.has("application") ? applicationStatusOf(record, context.unit) : own;
      const { kind: status = "unknown", message = "" } = known ?? {};
      if (!flags.has("include-data")) return status;
      const whole = { status, message, "status-data": {} };
      return flags.has("application") ? { "application-status": { ...whole, units: {} } } : whole;
    },
  },
  "application-version-set": {
    run(context, { words }) {
      context.kept = { ...context.kept, version: clip(needed(words[0], "version")) };
    },
  },
  "open-port": portTool(true),
  "close-port": portTool(false),
  "opened-ports": {
    flags: ["endpoints"],
    prints: "smart",
    run: ({ kept }, { flags }) => kept.ports.map((port) => (flags.has("endpoints") ? `${port} (*)` : port)),
  },
  "state-get": { flags: ["strict"], prints: "smart", run: ({ kept }, { words }) => pick(kept.state, words[0]) },
  "state-set": {
    flags: ["file="],
    run(context, call) {
      const state = mergeData(context.kept.state, changesOf(call));
      refuseGrowth(
        { before: bytesOf(context.kept.state), after: bytesOf(state), limit: maxStateBytes },
        `a unit's state may hold at most ${inMebibytes(maxStateBytes)}`,
      );
      context.kept = { ...context.kept, state };
    },
  },
  "state-delete": {
    run(context, { words }) {
      context.kept = { ...context.kept, state: mergeData(context.kept.state, { [needed(words[0], "key")]: "" }) };
    },
  },
  "action-get": {
    prints: "smart",
    run: (context, { words }) =>
      (words[0]?.split(".") ?? []).reduce((value, key) => pick(Object(value), key), actionOf(context).params),
  },
  "action-set": {
    run(context, { words }) {
      for (const [key, value] of keyValues(words)) setResult(actionOf(context).results, key, value);
    },
  },
  "action-log": { run: (context, { words }) => actionOf(context).log.push(words.join(" ")) },
  "action-fail": {
    run(context, { words }) {
      actionOf(context).failure = words[0] ?? "action failed without reason given, check action for errors";
    },
  },
  "credential-get": lacking("cloud credentials for charms"),
  "juju-reboot": lacking("way for a charm to reboot a node"),
};
