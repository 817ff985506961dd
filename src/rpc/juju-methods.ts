/** What Juju's clients call. Their results are Juju's own shapes, which `src/api/juju` builds. */
import * as z from "zod";
import { method, modelMethod, orElse } from "./method.ts";
import { entities, listOf, type Results, text } from "./provisioner-methods.ts";

const flag = orElse(z.boolean(), false);
const count = orElse(z.int().min(0).max(5000), 0);
const map = <T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> => orElse(z.record(z.string(), value), {});
const placement = listOf(z.object({ scope: text, directive: text }));
const config = { config: map(z.string()), "config-yaml": text };
/** Keelson has none of these, and refuses them by name. */
const lacking = {
  constraints: map(z.unknown()),
  storage: map(z.unknown()),
  devices: map(z.unknown()),
  resources: map(z.unknown()),
};

export const jujuMethods = {
  "Client.FullStatus": modelMethod("read", { patterns: listOf(z.string()) }).returns<object>(),
  "Client.WatchAll": modelMethod("read", {}).returns<{ "watcher-id": string }>(),
  "AllWatcher.Next": modelMethod("read", {}).returns<object>(),
  "AllWatcher.Stop": modelMethod("read", {}).returns(),
  "ModelConfig.ModelGet": modelMethod("read", {}).returns<object>(),
  "ModelConfig.GetModelConstraints": modelMethod("read", {}).returns<object>(),
  "Charms.CharmInfo": modelMethod("read", { url: text }).returns<object>(),

  "Application.Get": modelMethod("read", { application: text }).returns<object>(),
  "Application.SetConfigs": modelMethod("write", { args: listOf(z.object({ application: text, ...config })) }).returns<
    Results<object>
  >(),
  "Application.UnsetApplicationsConfig": modelMethod("write", {
    args: listOf(z.object({ application: text, options: listOf(z.string()) })),
  }).returns<Results<object>>(),
  "Application.Deploy": modelMethod("admin", {
    applications: listOf(
      z.object({ application: text, "charm-url": text, "num-units": count, placement, ...config, ...lacking }),
    ),
  }).returns<Results<object>>(),
  "Application.AddUnits": modelMethod("write", { application: text, "num-units": count, placement }).returns<{
    units: string[];
  }>(),
  "Application.ScaleApplications": modelMethod("write", {
    applications: listOf(z.object({ "application-tag": text, scale: count, "scale-change": orElse(z.int(), 0) })),
  }).returns<Results<object>>(),
  "Application.AddRelation": modelMethod("write", { endpoints: listOf(z.string()) }).returns<object>(),
  "Application.DestroyRelation": modelMethod("write", {
    endpoints: listOf(z.string()),
    "relation-id": orElse(z.int(), -1),
  }).returns(),
  "Application.DestroyUnit": modelMethod("write", {
    units: listOf(z.object({ "unit-tag": text, force: flag, "dry-run": flag, "destroy-storage": flag })),
  }).returns<Results<object>>(),
  "Application.DestroyApplication": modelMethod("write", {
    applications: listOf(z.object({ "application-tag": text, force: flag, "dry-run": flag, "destroy-storage": flag })),
  }).returns<Results<object>>(),

  "Action.EnqueueOperation": modelMethod("write", {
    actions: listOf(z.object({ receiver: text, name: text, parameters: map(z.unknown()) })),
  }).returns<object>(),
  /** Results may be secret. */
  "Action.Actions": modelMethod("write", entities).returns<Results<object>>(),

  "ModelManager.ListModelSummaries": method("user", {}).returns<object>(),
  "ModelManager.ListModels": method("user", {}).returns<object>(),
  "ModelManager.ModelInfo": method("user", entities).returns<Results<object>>(),
  "Controller.ControllerAPIInfoForModels": method("user", entities).returns<Results<object>>(),
} as const;
