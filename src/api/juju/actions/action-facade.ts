/** Juju's `Action` facade. Its actions are kept for a day, as the client comes back for their results. */
import { KeelsonError } from "../../../basics/errors.ts";
import { byName } from "../../../basics/names.ts";
import { enqueue } from "../../../controller/agents/actions.ts";
import { enqueueCommand } from "../../../controller/agents/commands.ts";
import { demand, rootLevel } from "../../../model/access/access.ts";
import type { Action } from "../../../model/state/entities.ts";
import type { Draft, State } from "../../../model/state/state.ts";
import { actionSpecsOf } from "../../../model/views/charm-info.ts";
import { bulk } from "../../../operators/facade.ts";
import { type Handlers, modelOf, type OfFacade, type UserCall } from "../../facades/handlers.ts";
import { applicationOfTag, unitOfTag } from "../model-status.ts";
import {
  actionAt,
  actionResult,
  actionsFor,
  type Operation,
  operationResult,
  operationsOf,
  progressOf,
  receiverOf,
  statusOf,
} from "./operations.ts";

/** Juju lists this many operations unless it is told a limit. */
const usualPage = 50;

const operationsFor = (call: UserCall): Operation[] =>
  operationsOf(actionsFor(modelOf(call), call.levelOn(call.model)));

/** Each task is queued or refused by itself. */
async function enqueueAll(call: UserCall, tasks: readonly ((draft: Draft) => string)[]): Promise<object> {
  let operation: string | undefined;
  const { results } = await bulk(tasks, (task) =>
    call.controller.deps.store.transact(modelOf(call).cluster.uuid, call.actor, (draft) => {
      const id = task(draft);
      operation ??= id;
      draft.update("action", id, { operation });
      return actionResult(draft, draft.require("action", id));
    }),
  );
  return { operation: `operation-${operation ?? 0}`, actions: results };
}

function machineNumbered(state: State, id: string): string {
  const machine = state.all("machine").find(({ number }) => `${number}` === id);
  if (!machine) throw new KeelsonError("not-found", `machine ${JSON.stringify(id.slice(0, 100))} not found`);
  return machine.name;
}

function leaderOf(state: State, name: string): string {
  return (name.endsWith("/leader") && state.get("lease", name.slice(0, -"/leader".length))?.holder) || name;
}

/** `timeout` is in nanoseconds, and 0 is none. */
function runOn(
  call: UserCall,
  receivers: () => readonly string[],
  { commands: command, timeout }: { commands: string; timeout: number },
): Promise<object> {
  demand(call.levelOn(call.model), {
    level: rootLevel(modelOf(call).cluster.spec),
    what: "Running a command on a local machine",
  });
  const terms = { command, timeout: timeout > 0 ? Math.ceil(timeout / 1e6) : undefined };
  return enqueueAll(
    call,
    receivers().map((receiver) => (draft) => enqueueCommand(draft, receiver, terms)),
  );
}

function watchProgress(call: UserCall, tag: string): object {
  const state = modelOf(call);
  const { id } = actionAt(state, call.levelOn(call.model), tag);
  const linesOf = (): string[] => {
    const action = state.get("action", id);
    return action ? progressOf(action).map((line) => JSON.stringify(line)) : [];
  };
  const initial = linesOf();
  let told = initial.length;
  const watcher = call.controller.signals.watch(state.cluster.uuid, () => new Map([[id, `${linesOf().length}`]]));
  const next = async (): Promise<object> => {
    while (linesOf().length <= told) await watcher.next();
    const changes = linesOf().slice(told);
    told += changes.length;
    return { "watcher-id": "", changes };
  };
  return {
    "watcher-id": call.watchers.add({ facade: "StringsWatcher", next, stop: () => watcher.stop() }),
    changes: initial,
  };
}

export const jujuActionHandlers: Handlers<OfFacade<"Action">> = {
  "Action.EnqueueOperation": ({ actions }, call) =>
    enqueueAll(
      call,
      actions.map(({ receiver, name, parameters }) => (draft) => {
        const params = Object.entries(parameters).map(([key, value]) => [
          key,
          typeof value === "string" ? value : JSON.stringify(value),
        ]);
        return enqueue(draft, { unit: unitOfTag(receiver), action: name, params: Object.fromEntries(params) });
      }),
    ),

  "Action.Run"(params, call) {
    const state = modelOf(call);
    const receivers = (): string[] => {
      const ofApplications = params.applications.flatMap((name) =>
        state.unitsOf(state.require("application", name).name),
      );
      const units = [...params.units.map((name) => leaderOf(state, name)), ...ofApplications.map(({ name }) => name)];
      // A machine's name is no unit's, though `enqueueCommand` would take it.
      for (const name of units) state.require("unit", name);
      return [...new Set([...units.sort(byName), ...params.machines.map((id) => machineNumbered(state, id))])];
    };
    return runOn(call, receivers, params);
  },
  "Action.RunOnAllMachines"(params, call) {
    const machines = [...modelOf(call).all("machine")].sort((a, b) => a.number - b.number);
    return runOn(call, () => machines.map(({ name }) => name), params);
  },

  "Action.Actions": ({ entities }, call) =>
    bulk(entities, ({ tag }) => actionResult(modelOf(call), actionAt(modelOf(call), call.levelOn(call.model), tag))),
  "Action.WatchActionsProgress": ({ entities }, call) => bulk(entities, ({ tag }) => watchProgress(call, tag)),

  "Action.Operations": ({ entities }, call) =>
    bulk(entities, ({ tag }) => {
      const operation = operationsFor(call).find(({ id }) => tag === `operation-${id}`);
      if (!operation) throw new KeelsonError("not-found", `${JSON.stringify(tag.slice(0, 100))} not found`);
      return operationResult(modelOf(call), operation);
    }),
  "Action.ListOperations"({ applications, units, machines, actions: names, status, offset, limit }, call) {
    const state = modelOf(call);
    const isAnywhere = applications.length + units.length + machines.length === 0;
    const isWanted = (task: Action): boolean =>
      (names.length === 0 || names.includes(task.name)) &&
      (isAnywhere ||
        [...units, ...machines].includes(receiverOf(state, task)) ||
        applications.some((name) => task.unit.startsWith(`${name}/`)));
    const found = operationsFor(call).filter(
      (operation) => operation.tasks.some(isWanted) && (status.length === 0 || status.includes(statusOf(operation))),
    );
    const end = offset + (limit || usualPage);
    return {
      results: found.slice(offset, end).map((operation) => operationResult(state, operation)),
      truncated: found.length > end,
    };
  },

  "Action.ApplicationsCharmsActions": ({ entities }, call) =>
    bulk(entities, ({ tag }) => {
      const { name } = modelOf(call).require("application", applicationOfTag(tag));
      const meta = modelOf(call).get("charm", name)?.meta;
      return { "application-tag": tag, actions: meta ? actionSpecsOf(meta) : {} };
    }),
};
