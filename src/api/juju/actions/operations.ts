/** Actions in Juju's terms, where each is a task, and those of one request are an operation. */
import { KeelsonError } from "../../../basics/errors.ts";
import { type Level, reaches, rootLevel } from "../../../model/access/access.ts";
import type { Action } from "../../../model/state/entities.ts";
import type { State } from "../../../model/state/state.ts";
import { timeOf, unitTag } from "../model-status.ts";

const isOnUnit = ({ unit }: Action): boolean => unit.includes("/");
const maybeTime = (time: number | undefined): string | undefined => (time === undefined ? undefined : timeOf(time));

/** Parameters and results may be secret. Those of a command are only for someone who could have run it. */
export function actionsFor(state: State, level: Level | undefined): Action[] {
  const levelFor = ({ command }: Action): Level => (command ? rootLevel(state.cluster.spec) : "write");
  return state
    .all("action")
    .filter((action) => reaches(level, levelFor(action)))
    .sort((a, b) => Number(a.id) - Number(b.id));
}

export function actionAt(state: State, level: Level | undefined, tag: string): Action {
  const id = tag.replace(/^action-/, "");
  const action = actionsFor(state, level).find((each) => each.id === id);
  if (!action) throw new KeelsonError("not-found", `action ${JSON.stringify(id.slice(0, 100))} not found`);
  return action;
}

/** This is a unit's name, or a machine's number. */
export const receiverOf = (state: State, action: Action): string =>
  isOnUnit(action) ? action.unit : `${state.get("machine", action.unit)?.number ?? ""}`;

export function progressOf({ log = [], loggedAt = [], askedAt }: Action): { timestamp: string; message: string }[] {
  return log.map((message, index) => ({ timestamp: timeOf(loggedAt[index] ?? askedAt), message }));
}

export function actionResult(state: State, action: Action): object {
  const { id, name, params, state: status, message, results, askedAt, startedAt, endedAt } = action;
  const output: unknown = results && JSON.parse(results);
  const receiver = isOnUnit(action) ? unitTag(action.unit) : `machine-${receiverOf(state, action)}`;
  return {
    action: { tag: `action-${id}`, receiver, name, parameters: JSON.parse(params) },
    status,
    message,
    enqueued: timeOf(askedAt),
    started: maybeTime(startedAt),
    completed: maybeTime(endedAt),
    output: typeof output === "object" && !Array.isArray(output) ? output : results && { result: output },
    log: progressOf(action),
  };
}

export interface Operation {
  readonly id: string;
  readonly tasks: readonly Action[];
}

/** An operation has the id of its first task. */
export function operationsOf(actions: readonly Action[]): Operation[] {
  const tasks = new Map<string, Action[]>();
  for (const action of actions) {
    const id = action.operation ?? action.id;
    tasks.set(id, [...(tasks.get(id) ?? []), action]);
  }
  return [...tasks].map(([id, tasks]) => ({ id, tasks }));
}

export function statusOf({ tasks }: Operation): Action["state"] {
  const has = (state: Action["state"]): boolean => tasks.some((task) => task.state === state);
  if (tasks.every(({ state }) => state === "pending")) return "pending";
  return has("pending") || has("running") ? "running" : has("failed") ? "failed" : "completed";
}

export function operationResult(state: State, operation: Operation): object {
  const { id, tasks } = operation;
  const status = statusOf(operation);
  const starts = tasks.flatMap(({ startedAt }) => startedAt ?? []);
  const ends = ["completed", "failed"].includes(status) ? tasks.flatMap(({ endedAt }) => endedAt ?? []) : [];
  const names = [...new Set(tasks.map(({ name }) => name))].join(",");
  return {
    operation: `operation-${id}`,
    summary: `${names} run on ${tasks.map((task) => receiverOf(state, task)).join(",")}`,
    status,
    enqueued: maybeTime(tasks[0]?.askedAt),
    started: starts.length > 0 ? timeOf(Math.min(...starts)) : undefined,
    completed: ends.length > 0 ? timeOf(Math.max(...ends)) : undefined,
    actions: tasks.map((task) => actionResult(state, task)),
  };
}
