/** What Juju's clients call. Their results are Juju's own shapes, which `src/api/juju` builds. */
import * as z from "zod";
import { method, modelMethod, orElse } from "./method.ts";
import { entities, listOf, type Results, text } from "./provisioner-methods.ts";

const flag = orElse(z.boolean(), false);
const count = orElse(z.int().min(0).max(5000), 0);
const map = <T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> => orElse(z.record(z.string(), value), {});
const placement = listOf(z.object({ scope: text, directive: text }));
const config = { config: map(z.string()), "config-yaml": text };
/** Keelson has neither, and refuses each by name. */
const lacking = map(z.unknown());
const names = listOf(z.string());
const wholeNumber = orElse(z.int().min(0), 0);
const revision = z.int().nullish();

/** Fields that lie deeper than `depthOfFields` come in any letter case too. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const folded = (input: unknown): unknown =>
    Object.fromEntries(Object.entries(input ?? {}).map(([key, value]) => [key.toLowerCase(), value]));
  return z.preprocess(folded, z.object(shape));
}

const base = fields({ name: text, channel: text });
const origin = fields({ id: text, track: text, risk: text, branch: text, revision, architecture: text, base });
const store = fields({ pool: text, count: wholeNumber, size: wholeNumber });
const command = { commands: text, timeout: orElse(z.number().min(0), 0) };
const secret = {
  uri: text,
  label: text,
  description: text,
  content: fields({ data: map(z.string()) }),
  "rotate-policy": text,
  "expire-time": text,
};
const grant = { uri: text, label: text, applications: names };

export type GivenBase = z.output<typeof base>;
export type GivenOrigin = z.output<typeof origin>;
export type GivenStorage = z.output<typeof store>;

/** Below this depth a method's keys are the user's own, such as the names of options, and keep their letter case. */
export const depthOfFields = (method: string): number => (method === "Application.SetCharm" ? 1 : 2);

export const jujuMethods = {
  "Client.FullStatus": modelMethod("read", { patterns: listOf(z.string()) }).returns<object>(),
  "Client.WatchAll": modelMethod("read", {}).returns<{ "watcher-id": string }>(),
  "AllWatcher.Next": modelMethod("read", {}).returns<object>(),
  "AllWatcher.Stop": modelMethod("read", {}).returns(),
  "ModelConfig.ModelGet": modelMethod("read", {}).returns<object>(),
  "ModelConfig.GetModelConstraints": modelMethod("read", {}).returns<object>(),
  "Charms.CharmInfo": modelMethod("read", { url: text }).returns<object>(),
  "Charms.ResolveCharms": modelMethod("admin", {
    resolve: listOf(z.object({ reference: text, "charm-origin": origin, "switch-charm": flag })),
  }).returns<object>(),
  "Charms.CheckCharmPlacement": modelMethod("read", { placements: listOf(z.object({ application: text })) }).returns<
    Results<object>
  >(),
  "Charms.AddCharm": modelMethod("admin", { url: text, "charm-origin": origin }).returns<object>(),
  "Charms.ListCharmResources": modelMethod("admin", {
    entities: listOf(z.object({ "charm-url": text, "charm-origin": origin })),
  }).returns<object>(),

  "Resources.ListResources": modelMethod("read", entities).returns<Results<object>>(),
  "Resources.AddPendingResources": modelMethod("admin", {
    tag: text,
    resources: listOf(z.object({ name: text, type: text, origin: text, revision })),
  }).returns<object>(),

  "Application.Get": modelMethod("read", { application: text }).returns<object>(),
  "Application.SetConfigs": modelMethod("write", { args: listOf(z.object({ application: text, ...config })) }).returns<
    Results<object>
  >(),
  "Application.UnsetApplicationsConfig": modelMethod("write", {
    args: listOf(z.object({ application: text, options: listOf(z.string()) })),
  }).returns<Results<object>>(),
  "Application.Deploy": modelMethod("admin", {
    applications: listOf(
      z.object({
        application: text,
        "charm-url": text,
        "charm-origin": origin,
        "num-units": count,
        placement,
        ...config,
        resources: map(z.string()),
        storage: map(store),
        "attach-storage": names,
        constraints: lacking,
        devices: lacking,
      }),
    ),
  }).returns<Results<object>>(),
  "Application.DeployFromRepository": modelMethod("admin", {
    args: listOf(
      z.object({
        charmname: text,
        applicationname: text,
        channel: text,
        revision,
        base,
        "num-units": orElse(z.int().min(0).max(5000), 1),
        placement,
        configyaml: text,
        resources: map(z.coerce.string()),
        storage: map(store),
        attachstorage: names,
        cons: lacking,
        devices: lacking,
        trust: flag,
        dryrun: flag,
      }),
    ),
  }).returns<object>(),
  "Application.GetCharmURLOrigin": modelMethod("read", { application: text }).returns<object>(),
  "Application.SetCharm": modelMethod("admin", {
    application: text,
    "charm-url": text,
    "charm-origin": origin,
    "config-settings": map(z.string()),
    "config-settings-yaml": text,
    "resource-ids": map(z.string()),
    "storage-constraints": map(store),
  }).returns<object>(),
  "Application.UnitsInfo": modelMethod("read", entities).returns<Results<object>>(),
  "Application.Leader": modelMethod("read", { tag: text }).returns<{ result: string }>(),
  "Application.ResolveUnitErrors": modelMethod("write", { all: flag, retry: flag, tags: fields(entities) }).returns<
    Results<object>
  >(),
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
  "Action.WatchActionsProgress": modelMethod("write", entities).returns<Results<object>>(),
  "Action.Operations": modelMethod("write", entities).returns<Results<object>>(),
  "Action.ListOperations": modelMethod("write", {
    applications: names,
    units: names,
    machines: names,
    actions: names,
    status: names,
    offset: wholeNumber,
    limit: wholeNumber,
  }).returns<object>(),
  "Action.ApplicationsCharmsActions": modelMethod("read", entities).returns<Results<object>>(),
  "Action.Run": modelMethod("admin", {
    ...command,
    applications: names,
    units: names,
    machines: names,
  }).returns<object>(),
  "Action.RunOnAllMachines": modelMethod("admin", command).returns<object>(),

  /** Showing their content needs admin access. */
  "Secrets.ListSecrets": modelMethod("read", {
    "show-secrets": flag,
    filter: fields({ uri: text, label: text, "owner-tag": text, revision }),
  }).returns<object>(),
  "Secrets.CreateSecrets": modelMethod("write", { args: listOf(z.object(secret)) }).returns<Results<object>>(),
  "Secrets.UpdateSecrets": modelMethod("write", {
    args: listOf(z.object({ ...secret, "existing-label": text, "auto-prune": z.boolean().nullish() })),
  }).returns<Results<object>>(),
  "Secrets.RemoveSecrets": modelMethod("write", {
    args: listOf(z.object({ uri: text, label: text, revisions: listOf(z.int()) })),
  }).returns<Results<object>>(),
  "Secrets.GrantSecret": modelMethod("write", grant).returns<Results<object>>(),
  "Secrets.RevokeSecret": modelMethod("write", grant).returns<Results<object>>(),

  "ModelManager.ListModelSummaries": method("user", {}).returns<object>(),
  "ModelManager.ListModels": method("user", {}).returns<object>(),
  "ModelManager.ModelInfo": method("user", entities).returns<Results<object>>(),
  "Controller.ControllerAPIInfoForModels": method("user", entities).returns<Results<object>>(),
} as const;
