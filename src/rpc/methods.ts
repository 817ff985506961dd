/** Every RPC method: who may call it, its parameters and its result. The server and the clients both follow this. */

import * as z from "zod";
import type { Patch } from "../basics/merge-patch.ts";
import type { Plan } from "../model/plan/plan.ts";
import { holdingKinds, mostHoldings } from "../model/plan/safety.ts";
import { actionStates, type ClusterEvent, type Config, statusKinds } from "../model/state/entities.ts";
import type { ClusterGlance, ClusterStatus } from "../model/status/status.ts";
import { cloudLoginSchema } from "../spec/cloud-login.ts";
import type { Spec } from "../spec/spec.ts";
import { jujuMethods } from "./juju-methods.ts";
import { method, orElse } from "./method.ts";
import { type HostPort, provisionerMethods } from "./provisioner-methods.ts";
import { userMethods } from "./user-methods.ts";

export interface LoginResult {
  readonly "controller-tag": string;
  readonly "model-tag"?: string;
  readonly servers: readonly (readonly HostPort[])[];
  readonly "server-version": string;
  readonly facades: readonly { readonly name: string; readonly versions: readonly number[] }[];
  readonly "user-info"?: {
    readonly identity: string;
    readonly "display-name": string;
    readonly "controller-access": string;
    readonly "model-access": string;
  };
}

export interface ControllerInfo {
  readonly uuid: string;
  readonly pid: number;
  readonly url: string;
  readonly version: string;
  /** Where other machines reach it and its standbys. */
  readonly addresses: readonly string[];
  readonly revision: number;
  readonly clusters: number;
  readonly agents: number;
  readonly memoryBytes: number;
}

export interface ViewDelta {
  readonly serial: number;
  /** The patch is against an empty view. */
  readonly whole: boolean;
  readonly patch: Patch;
  /** Run every unit, changed or not. */
  readonly recheck: boolean;
}

export interface ApplicationConfig {
  readonly application: string;
  readonly charm: string;
  readonly config: Config;
  readonly options: Readonly<
    Record<string, { type: string; description: string; default: unknown; settable: boolean }>
  >;
}

export interface ActionResult {
  readonly unit: string;
  readonly action: string;
  readonly status: "completed" | "failed";
  readonly message: string;
  readonly results: unknown;
  readonly log: readonly string[];
}

export interface LogLine {
  readonly at: string;
  readonly machine: string;
  readonly service: string;
  readonly message: string;
}

export interface ProcessOutput {
  /** Base64. */
  readonly stdout: string;
  readonly stderr: string;
  /** Present once it has ended and all its output has been read. */
  readonly code?: number;
}

const name = z.string().min(1).max(256);
const line = z.string().max(4096);
const lines = z.array(line).max(200);
const data = z.record(name, z.string());
const cluster = { cluster: name };
const terms = {
  /** The changes that the user has agreed to, or `true` for whatever the plan holds. */
  confirmed: z.union([z.literal(true), z.array(z.string())]).default([]),
  dryRun: z.boolean().default(false),
  /** The `stamp` of the plan that was shown. */
  expect: name.optional(),
};
/** For each application, the digest that `PUT /charms` gave for its charm. */
const charms = z.record(name, z.string().regex(/^[0-9a-f]{64}$/)).default({});
const secret = z.object({
  owner: name,
  label: line.optional(),
  description: line.optional(),
  revision: z.int().min(1),
  contents: z.record(name, data),
  grants: data,
});

const holdings = z
  .array(
    z.object({
      kind: z.enum(holdingKinds),
      name: z.string().max(320),
      node: z.string().max(256),
      application: name.optional(),
    }),
  )
  .max(mostHoldings);
const survey = z.object({
  quorum: z
    .array(z.object({ node: z.string().max(256), healthy: z.boolean() }))
    .max(100)
    .optional(),
  nodes: z.record(name, z.boolean()).optional(),
  holdings: holdings.optional(),
});

export const methods = {
  "Admin.Login": method("anyone", {
    "auth-tag": orElse(z.string(), ""),
    credentials: orElse(z.string(), ""),
    /** Only Juju's clients send it. */
    "client-version": z.string().nullish(),
  }).returns<LoginResult>(),
  "Pinger.Ping": method("logged-in", {}).returns(),

  "Keelson.Info": method("user", {}).returns<ControllerInfo>(),
  "Keelson.Stop": method("superuser", { onlyIfIdle: z.boolean().default(false) }).returns<{ stopping: boolean }>(),

  "Clusters.List": method("user", {}).returns<{ clusters: ClusterStatus[] }>(),
  /** With `after` it waits, as `Status` does. */
  "Clusters.Overview": method("user", { after: z.string().optional() }).returns<{
    stamp: string;
    clusters: ClusterGlance[];
  }>(),
  /** Files by name, with no secret in them. */
  "Clusters.Report": method("read", cluster).returns<{ files: Record<string, string> }>(),
  /** With `after`, the stamp of an earlier reply, it waits for a difference. Status is null once the cluster has gone. */
  "Clusters.Status": method("read", { ...cluster, after: z.string().optional() }).returns<{
    stamp: string;
    status: ClusterStatus | null;
  }>(),
  "Clusters.Events": method("read", {
    ...cluster,
    limit: z.int().min(1).max(10_000).default(100),
    after: z.int().optional(),
    wait: z.boolean().default(false),
    /** Only what users did. */
    users: z.boolean().default(false),
  }).returns<{ events: ClusterEvent[] }>(),
  "Clusters.Export": method("read", cluster).returns<{ spec: Spec }>(),
  "Clusters.Apply": method("user", {
    spec: z.unknown(),
    cloud: cloudLoginSchema.optional(),
    charms,
    ...terms,
  }).returns<Plan>(),
  /** Replaces a cluster's cloud credentials. With no cluster, sets those for clusters that come with none. */
  "Clusters.SetCloud": method("superuser", { cluster: name.optional(), cloud: cloudLoginSchema }).returns(),
  "Clusters.Destroy": method("admin", {
    ...cluster,
    force: z.boolean().default(false),
    ...terms,
  }).returns<Plan>(),
  "Clusters.Scale": method("write", {
    ...cluster,
    group: name,
    count: z.int().min(0),
    ...terms,
  }).returns<Plan>(),
  "Clusters.RemoveMachine": method("write", {
    ...cluster,
    machine: name,
    force: z.boolean().default(false),
    replace: z.boolean().default(false),
    ...terms,
  }).returns<Plan>(),
  "Clusters.Rotate": method("write", cluster).returns(),
  "Clusters.GetConfig": method("read", { ...cluster, application: name }).returns<ApplicationConfig>(),
  "Clusters.SetConfig": method("write", {
    ...cluster,
    application: name,
    set: data,
    reset: z.array(name).default([]),
    ...terms,
  }).returns<Plan>(),
  /** All that `kubectl` or `docker` needs but the private key. */
  "Clusters.Credentials": method("read", { ...cluster, publicKey: line }).returns<{
    uuid: string;
    engine: Spec["engine"];
    ca: string;
    certificate: string;
    user: string;
    namespace?: string;
    servers: { name: string; url: string }[];
  }>(),

  /** Both lists are as in the cluster file, and are added to what it has. */
  "Applications.Deploy": method("write", {
    ...cluster,
    applications: z.record(name, z.looseObject({})).default({}),
    relations: z.array(z.unknown()).default([]),
    charms,
    ...terms,
  }).returns<Plan>(),
  "Applications.Remove": method("write", {
    ...cluster,
    application: name,
    force: z.boolean().default(false),
    ...terms,
  }).returns<Plan>(),
  "Applications.RemoveRelation": method("write", {
    ...cluster,
    first: name,
    second: name,
    ...terms,
  }).returns<Plan>(),
  "Applications.Resolve": method("write", {
    ...cluster,
    unit: name,
    retry: z.boolean().default(true),
    ...terms,
  }).returns<Plan>(),
  /** Waits until the action has ended. */
  "Applications.Run": method("write", {
    ...cluster,
    unit: name,
    action: name,
    params: data.default({}),
  }).returns<ActionResult>(),

  "Machines.Power": method("write", { ...cluster, machine: name, on: z.boolean() }).returns(),
  "Machines.Logs": method("read", {
    ...cluster,
    target: name.optional(),
    lines: z.int().min(0).max(100_000).default(100),
    cursors: z.record(name, line).default({}),
  }).returns<{ lines: LogLine[]; cursors: Record<string, string>; unreachable: string[] }>(),
  "Machines.Exec": method("admin", {
    ...cluster,
    machine: name,
    command: z.array(z.string().regex(/^[^\0]*$/)).min(1),
  }).returns<{ process: number }>(),
  "Machines.Write": method("user", { process: z.int(), data: z.string(), end: z.boolean().default(false) }).returns<{
    open: boolean;
  }>(),
  "Machines.Read": method("user", { process: z.int() }).returns<ProcessOutput>(),

  ...userMethods,
  ...provisionerMethods,
  ...jujuMethods,

  /** Waits until the view differs from the one numbered `serial`. Any other number than the last sent gets it whole. */
  "MachineAgent.Next": method("agent", { serial: z.int() }).returns<ViewDelta>(),
  /** Every unit has run against the view numbered `serial`, but for the guests' units in `busy`. */
  "MachineAgent.Idle": method("agent", { serial: z.int(), busy: z.array(name).max(1000).default([]) }).returns(),
  /** Says which operating system the machine runs. */
  "MachineAgent.Describe": method("agent", { system: z.object({ name, version: z.string().max(256) }) }).returns(),
  /** Returns the number of the first view that shows the commit. */
  "MachineAgent.Commit": method("agent", {
    unit: name,
    term: z.int().optional(),
    relations: z
      .record(
        name,
        z.object({
          unit: data.optional(),
          application: data.optional(),
          addressed: z.record(name, data).optional(),
          acknowledged: z.array(name).optional(),
        }),
      )
      .optional(),
    settings: data.optional(),
    secrets: z.array(z.object({ id: z.string().regex(/^[a-z0-9]{20}$/), secret: secret.optional() })).optional(),
    action: z
      .object({
        id: name,
        state: z.enum(actionStates),
        results: z
          .string()
          .max(1024 * 1024)
          .optional(),
        message: line.optional(),
        log: lines.optional(),
      })
      .optional(),
    status: z
      .object({
        kind: z.enum(statusKinds),
        message: line,
        on: name.optional(),
        hint: line.optional(),
        detail: lines.optional(),
        since: z.int().min(0).max(8e15).optional(),
      })
      .optional(),
    applicationStatus: z.object({ kind: z.enum(statusKinds), message: line }).optional(),
    flags: lines.optional(),
    warnings: lines.optional(),
    services: z
      .array(z.string().regex(/^[a-z][a-z0-9-]{0,99}$/))
      .max(200)
      .optional(),
    healthy: z.boolean().optional(),
    wantsPermit: z.boolean().optional(),
    holdings: holdings.optional(),
    events: lines.optional(),
  }).returns<{ serial: number }>(),
  /** Answers the request for a survey that is numbered `serial`, if any is, and waits for the next request. */
  "MachineAgent.Survey": method("agent", { serial: z.int(), survey: survey.optional() }).returns<{
    serial: number;
  }>(),
  "MachineAgent.Sign": method("agent", { unit: name, profile: name, publicKey: line }).returns<{
    certificate: string;
    ca: string;
  }>(),
} as const;

export type Methods = typeof methods;
export type MethodName = keyof Methods;

type DeepReadonly<T> = T extends object ? { readonly [K in keyof T]: DeepReadonly<T[K]> } : T;
export type ParamsOf<M extends MethodName> = DeepReadonly<z.input<Methods[M]["params"]>>;
export type ResultOf<M extends MethodName> = NonNullable<Methods[M]["result"]>;
