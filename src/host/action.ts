import { mebibyte } from "../model/state/budgets.ts";
import type { Config } from "../model/state/entities.ts";
import type { Commit } from "../model/views/view.ts";
import type { Context } from "../sdk/charm.ts";
import { defaultsOf, type Options } from "../sdk/options.ts";
import { active, type Status } from "../sdk/status.ts";
import { type PassInputs, runPass } from "./pass.ts";

/** What only the charm's own code can find wrong with these values. */
export function problemIn(options: Options, values: Config): string | undefined {
  for (const [key, value] of Object.entries(values)) {
    const parsed = value === options[key]?.default ? undefined : options[key]?.parse(String(value));
    if (parsed && "problem" in parsed) return `${key} ${parsed.problem}`;
  }
}

/** Says what is wrong with an action's results, which are given as JSON. */
export function problemInResults(results: string): string | undefined {
  if (results.length > mebibyte) return "an action's results may hold at most 1 MiB";
}

/** Runs an action in place of a pass. It leaves the unit's status alone, and one that fails writes nothing. */
export async function runAction(
  inputs: PassInputs,
  wanted: { id: string; name: string; params: string },
): Promise<Commit> {
  let results: string | undefined;
  const run = async (context: Context): Promise<Status> => {
    const action = inputs.charm.actions?.[wanted.name];
    if (!action) throw new Error(`the charm has no action "${wanted.name}"`);
    const params: Config = { ...defaultsOf(action.params ?? {}), ...JSON.parse(wanted.params) };
    const problem = problemIn(action.params ?? {}, params);
    if (problem) throw new Error(problem);
    const json = JSON.stringify((await action.run(context, params)) ?? {});
    const excess = problemInResults(json);
    if (excess) throw new Error(excess);
    results = json;
    return active();
  };
  const { commit } = await runPass({ ...inputs, charm: { ...inputs.charm, reconcile: run, remove: run } });
  const { unit, term, relations, secrets, services, events: log, status } = commit;
  return results === undefined
    ? { unit, action: { id: wanted.id, state: "failed", message: status.message, log } }
    : { unit, term, relations, secrets, services, action: { id: wanted.id, state: "completed", results, log } };
}
