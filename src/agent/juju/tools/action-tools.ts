import { clip } from "../../../host/pass.ts";
import type { HookContext, RunningAction } from "../hook-context.ts";
import { keyValues, ToolError } from "./arguments.ts";
import { needed, pick, type Tools } from "./tool.ts";

/** A commit holds no more. */
const mostLogLines = 200;

function actionOf({ action }: HookContext): RunningAction {
  if (!action) throw new ToolError("not running an action");
  return action;
}

function setResult(results: Record<string, unknown>, key: string, value: string): void {
  const parts = key.split(".");
  if (!parts.every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part)))
    throw new ToolError(`key "${key}" must be lower-case letters, digits and hyphens, with dots between parts`, 2);
  if (/^std(out|err)(-encoding)?(\.|$)/.test(key)) throw new ToolError(`cannot set reserved action key "${key}"`, 2);
  let map = results;
  for (const part of parts.slice(0, -1)) {
    if (!Object.hasOwn(map, part) || typeof map[part] !== "object") map[part] = {};
    map = map[part] as Record<string, unknown>;
  }
  map[parts.at(-1) ?? ""] = value;
}

/** A message is committed at once, so that whoever waits for the action sees its progress. */
async function logProgress(context: HookContext, message: string): Promise<void> {
  const { id, log } = actionOf(context);
  context.now.log(`INFO ${message}`);
  if (log.length >= mostLogLines) return;
  log.push(log.length < mostLogLines - 1 ? clip(message) : "The rest is only in the unit's log.");
  // If this does not arrive, the action's end tells it.
  await context.turn
    .commit({ unit: context.unit.name, action: { id, state: "running", log: [...log] } })
    .catch(() => undefined);
}

export const actionTools: Tools = {
  "action-get": {
    mostWords: 1,
    prints: "smart",
    run: (context, { words }) =>
      (words[0]?.split(".") ?? []).reduce(
        (value, key) => (typeof value === "object" && key !== "-" ? pick(Object(value), key) : undefined),
        actionOf(context).params,
      ),
  },
  "action-set": {
    run(context, { words }) {
      const { results } = actionOf(context);
      for (const [key, value] of keyValues(words)) setResult(results, key, value);
    },
  },
  "action-log": {
    forgets: true,
    run(context, { words }) {
      needed(words[0], "message");
      return logProgress(context, words.join(" "));
    },
  },
  "action-fail": {
    mostWords: 1,
    run(context, { words }) {
      actionOf(context).failure = words[0] ?? "action failed without reason given, check action for errors";
    },
  },
};
