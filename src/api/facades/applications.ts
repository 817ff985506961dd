import { runAction } from "../../controller/agents/actions.ts";
import {
  attachResource,
  deploy,
  removeApplication,
  removeRelation,
  resolve,
  specWith,
} from "../../controller/edits/applications.ts";
import { withStoreSupplies } from "../../controller/edits/charmhub-supplies.ts";
import { removeStore } from "../../model/plan/store-changes.ts";
import { change, charmsOf, resourcesOf } from "./changes.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const applicationHandlers: Handlers<OfFacade<"Applications">> = {
  async "Applications.Deploy"(params, call) {
    const { controller, actor, levelOn, closed: signal } = call;
    const { confirmed, dryRun, expect } = params;
    const state = controller.clusters.require(params.cluster);
    const uploads = {
      charms: await charmsOf(call, params.charms),
      resources: await resourcesOf(call, params.resources),
    };
    const request = await withStoreSupplies(
      controller.deps,
      { spec: specWith(state.cluster.spec, params), state },
      { actor, levelOn, signal, confirmed, dryRun, expect, ...uploads },
      Object.keys(params.applications),
    );
    return controller.clusters.change(state.cluster.uuid, request, (draft) =>
      deploy(draft, params, request.charms ?? {}, request.resources),
    );
  },

  async "Applications.AttachResource"(params, call) {
    const blob = await call.controller.deps.charms.find(params.sha256);
    return change(call, params, (draft) =>
      attachResource(draft, params.application, params.resource, params.source, blob),
    );
  },

  "Applications.Remove": (params, call) =>
    change(call, params, (draft) => removeApplication(draft, params.application, params.force)),

  "Applications.RemoveRelation": (params, call) =>
    change(call, params, (draft) => removeRelation(draft, params.first, params.second)),

  "Applications.RemoveStore": (params, call) => change(call, params, (draft) => removeStore(draft, params.store)),

  "Applications.Resolve": (params, call) => change(call, params, (draft) => resolve(draft, params.unit, params.retry)),

  "Applications.Run": (params, call) =>
    runAction(call.controller, call.controller.clusters.require(params.cluster), params, call),
};
