import { runAction } from "../../controller/agents/actions.ts";
import {
  attachResource,
  deploy,
  removeApplication,
  removeRelation,
  resolve,
} from "../../controller/edits/applications.ts";
import { removeStore } from "../../model/plan/store-changes.ts";
import { change, charmsOf, resourcesOf } from "./changes.ts";
import type { Handlers, OfFacade } from "./handlers.ts";

export const applicationHandlers: Handlers<OfFacade<"Applications">> = {
  async "Applications.Deploy"(params, call) {
    const charms = await charmsOf(call, params.charms);
    const resources = await resourcesOf(call, params.resources);
    return change(call, params, (draft) => deploy(draft, params, charms, resources));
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
