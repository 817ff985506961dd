/** The facades with which Juju's clients find a cluster and look at it. */
import { denied } from "../../model/commits/commit.ts";
import type { State } from "../../model/state/state.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import { bulk } from "../../operators/facade.ts";
import { type Handlers, modelOf, type OfFacade, serversOf, type UserCall, visibleTo } from "../facades/handlers.ts";
import { watchAll } from "./all-watcher.ts";
import { fullStatus } from "./full-status.ts";
import { jujuOwner, modelFacts, modelStatusOf, timeOf } from "./model-status.ts";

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

export const jujuModelHandlers: Handlers<
  OfFacade<"Client" | "AllWatcher" | "ModelConfig" | "ModelManager" | "Controller">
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
    const values = {
      name,
      uuid,
      type: spec.provider.type,
      "agent-version": jujuVersion,
      "default-series": "jammy",
      "default-base": "",
      "charmhub-url": call.controller.deps.charmhub.url,
    };
    return {
      config: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { value, source: "model" }])),
    };
  },
  "ModelConfig.GetModelConstraints": () => ({ constraints: {} }),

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
