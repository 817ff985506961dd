/** The facades with which Juju's clients find a cluster, look at it and run actions. */
import { enqueue } from "../../controller/agents/actions.ts";
import { denied } from "../../model/commits/commit.ts";
import type { Action } from "../../model/state/entities.ts";
import type { State } from "../../model/state/state.ts";
import { charmInfo, jujuVersion } from "../../model/views/charm-info.ts";
import { bulk } from "../../operators/facade.ts";
import { type Handlers, modelOf, type OfFacade, serversOf, type UserCall, visibleTo } from "../facades/handlers.ts";
import { watchAll } from "./all-watcher.ts";
import { fullStatus } from "./full-status.ts";
import { actionFacts, jujuOwner, modelFacts, modelStatusOf, timeOf, unitOfTag } from "./model-status.ts";
import { charmAt } from "./uploads.ts";

function modelAt(call: UserCall, tag: string): State {
  const state = visibleTo(call).find(({ cluster }) => tag === `model-${cluster.uuid}`);
  if (!state) throw denied();
  return state;
}

function modelInfo({ daemon, levelOn, name: user }: UserCall, state: State): object {
  const access = levelOn() ? "admin" : levelOn(state.cluster.uuid);
  return {
    ...modelFacts(state),
    "controller-uuid": daemon.uuid,
    "is-controller": false,
    "owner-tag": `user-${jujuOwner}`,
    "agent-version": jujuVersion,
    "provider-type": state.cluster.spec.provider.type,
    "user-access": access,
    sla: { level: "unsupported", owner: "" },
    users: [{ user, "display-name": user, access, "model-tag": `model-${state.cluster.uuid}` }],
    machines: state.all("machine").map(({ number, name }) => ({ id: `${number}`, "display-name": name })),
    status: {
      status: state.cluster.life === "alive" ? "available" : "destroying",
      info: "",
      since: timeOf(state.cluster.createdAt),
    },
  };
}

function actionResult(action: Action): object {
  const { state: status, message, results, log = [], askedAt } = action;
  const output: unknown = results && JSON.parse(results);
  return {
    action: actionFacts(action),
    status,
    message,
    enqueued: timeOf(askedAt),
    output: typeof output === "object" && !Array.isArray(output) ? output : results && { result: output },
    log: log.map((line) => ({ timestamp: timeOf(askedAt), message: line })),
  };
}

export const jujuModelHandlers: Handlers<
  OfFacade<"Client" | "AllWatcher" | "ModelConfig" | "Charms" | "Action" | "ModelManager" | "Controller">
> = {
  "Client.FullStatus"({ patterns }, call) {
    const state = modelOf(call);
    const { statuses, deps } = call.controller;
    return fullStatus(state, modelStatusOf(state, statuses.look(state)), patterns, deps.clock.now());
  },
  "Client.WatchAll": (_, call) => ({ "watcher-id": call.watchers.add(watchAll(call, modelOf(call))) }),
  "AllWatcher.Next": (_, { watchers }, id) => watchers.get("AllWatcher", id).next(),
  "AllWatcher.Stop": (_, { watchers }, id) => watchers.stop("AllWatcher", id),
  "ModelConfig.ModelGet"(_, call) {
    const { name, uuid, spec } = modelOf(call).cluster;
    const values = { name, uuid, type: spec.provider.type, "agent-version": jujuVersion, "default-series": "jammy" };
    return {
      config: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { value, source: "model" }])),
    };
  },
  "ModelConfig.GetModelConstraints": () => ({ constraints: {} }),
  "Charms.CharmInfo": ({ url }, call) => charmInfo(charmAt(modelOf(call), url)),

  /** Its actions are kept for a day, as the client comes back for their results. */
  async "Action.EnqueueOperation"({ actions }, call) {
    const ids: string[] = [];
    const { results } = await bulk(actions, ({ receiver, name, parameters }) =>
      call.controller.deps.store.transact(modelOf(call).cluster.uuid, call.actor, (draft) => {
        const params = Object.entries(parameters).map(([key, value]) => [
          key,
          typeof value === "string" ? value : JSON.stringify(value),
        ]);
        const id = enqueue(draft, { unit: unitOfTag(receiver), action: name, params: Object.fromEntries(params) });
        ids.push(id);
        return actionResult(draft.require("action", id));
      }),
    );
    return { operation: `operation-${ids[0] ?? 0}`, actions: results };
  },
  "Action.Actions": ({ entities }, call) =>
    bulk(entities, ({ tag }) => actionResult(modelOf(call).require("action", tag.replace(/^action-/, "")))),

  "ModelManager.ListModelSummaries": (_, call) => ({
    results: visibleTo(call).map((state) => ({ result: modelInfo(call, state) })),
  }),
  "ModelManager.ListModels": (_, call) => ({
    "user-models": visibleTo(call).map((state) => ({
      model: { ...modelFacts(state), "owner-tag": `user-${jujuOwner}` },
    })),
  }),
  "ModelManager.ModelInfo": ({ entities }, call) =>
    bulk(entities, ({ tag }) => ({ result: modelInfo(call, modelAt(call, tag)) })),
  "Controller.ControllerAPIInfoForModels": ({ entities }, call) =>
    bulk(entities, ({ tag }) => {
      modelAt(call, tag);
      return {
        addresses: serversOf(call.controller, call.daemon).map((url) => new URL(url).host),
        cacert: call.controller.deps.gateway.ca,
      };
    }),
};
