/** What a unit runs besides its hooks: its charm's actions, and the commands of `juju-exec`. Neither can put it in error. */
import { messageOf } from "../../basics/errors.ts";
import { problemInResults } from "../../host/action.ts";
import { clip } from "../../host/pass.ts";
import type { ActionReport, ActionView, Commit } from "../../model/views/view.ts";
import type { Turn } from "../driver.ts";
import { type Command, type CommandEnd, failedCommand, reportOf } from "../unit-runtime/commands.ts";
import type { Ending } from "./dispatch.ts";
import { placeOf } from "./exec/place.ts";
import type { HookContext, RunningAction } from "./hook-context.ts";

/** An errand needs this of its unit's driver. */
export interface Errands {
  readonly turn: Turn;
  contextFor(action?: RunningAction): HookContext;
  dispatch(context: HookContext, path: string): Promise<Ending | undefined>;
  shell(context: HookContext, command: Command): Promise<CommandEnd>;
  /** Commits the context's writes and records what it has kept. Returns why the controller refused, if it did. */
  keep(context: HookContext, more?: Partial<Commit>): Promise<string | undefined>;
}

/** Its writes are committed as a hook's are, when it exits with 0. */
export async function runCommand(errands: Errands, command: Command, action?: RunningAction): Promise<CommandEnd> {
  const context = errands.contextFor(action);
  try {
    context.place = placeOf(context, command);
    const end = await errands.shell(context, command);
    if (end.code !== 0) return end;
    const refusal = await errands.keep(context).catch(messageOf);
    return refusal ? { ...end, code: 1, failure: `its writes were not kept: ${refusal}` } : end;
  } catch (error) {
    return failedCommand(messageOf(error));
  }
}

async function runCommandAction(errands: Errands, command: Command, action: RunningAction): Promise<void> {
  const { turn } = errands;
  const end = await runCommand(errands, command, action);
  const report = reportOf(action.id, { ...end, failure: end.failure ?? action.failure });
  const results = JSON.stringify({ ...action.results, ...JSON.parse(report.results ?? "{}") });
  const excess = problemInResults(results);
  const outcome = excess ? { ...report, state: "failed" as const, message: excess } : { ...report, results };
  await turn.commit({ unit: turn.unit.name, action: { ...outcome, log: action.log } });
}

export async function runAction(errands: Errands, { id, name, params, command }: ActionView): Promise<void> {
  const { turn } = errands;
  const unit = turn.unit.name;
  await turn.commit({ unit, action: { id, state: "running" } });
  const action: RunningAction = { id, params: JSON.parse(params), results: {}, log: [] };
  if (command) return runCommandAction(errands, command, action);
  const context = errands.contextFor(action);
  const ending = await errands.dispatch(context, `actions/${name}`);
  const output = { stdout: ending?.stdout || undefined, stderr: ending?.stderr || undefined };
  const whole = JSON.stringify({ ...action.results, ...output, "return-code": ending?.code });
  const excess = problemInResults(whole);
  const crash = ending ? (ending.failure ?? excess) : `the charm has no program for ${name}`;
  const outcome = (failure: string | undefined): ActionReport => ({
    id,
    results: excess ? undefined : whole,
    log: action.log,
    message: failure && clip(failure),
    state: failure === undefined ? "completed" : "failed",
  });
  const failure = crash ?? (await errands.keep(context, { action: outcome(action.failure) }));
  if (failure !== undefined) await turn.commit({ unit, action: outcome(action.failure ?? failure) });
}
