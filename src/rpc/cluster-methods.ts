/** The methods with which the command and the dashboard read and change clusters, their applications and their machines. */

import * as z from "zod";
import type { Plan } from "../model/plan/plan.ts";
import type { ClusterEvent, Config } from "../model/state/entities.ts";
import type { PackedStatus } from "../model/status/packing.ts";
import type { ClusterGlance, ClusterStatus } from "../model/status/status.ts";
import type { ClusterVersions, Offer } from "../releases/offer.ts";
import { cloudLoginSchema } from "../spec/cloud-login.ts";
import type { Spec } from "../spec/spec.ts";
import { credentialRequest, type IssuedCredential } from "./credential-methods.ts";
import { data, line, method, name } from "./method.ts";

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

/** The message sums up a request to the cluster's own API. */
export interface AuditLine extends LogLine {
  /** This is the event as the API server wrote it. */
  readonly event: object;
}

export interface LogPart<Line> {
  readonly lines: Line[];
  /** With these, the next call gives what has come since. */
  readonly cursors: Record<string, string>;
  readonly unreachable: string[];
}

export interface LoadedImage {
  readonly name: string;
  /** These are the digest and the size of the archive that it came in, which may hold other images too. */
  readonly archive: string;
  readonly bytes: number;
}

export interface ProcessOutput {
  /** Both streams are in base64. */
  readonly stdout: string;
  readonly stderr: string;
  /** The exit code is present once the command has ended and all its output has been read. */
  readonly code?: number;
}

const cluster = { cluster: name };
const terms = {
  /** The changes that the user has agreed to, or `true` for whatever the plan holds. */
  confirmed: z.union([z.literal(true), z.array(z.string())]).default([]),
  dryRun: z.boolean().default(false),
  /** The `stamp` of the plan that was shown. */
  expect: name.optional(),
};
const digest = z.string().regex(/^[0-9a-f]{64}$/);
/** For each application, the digest that `PUT /charms` gave for its charm. */
const charms = z.record(name, digest).default({});
/** For each application and each of its resources, the digest that `PUT /resources` gave. */
const resources = z
  .record(name, z.record(name, z.object({ sha256: digest, revision: z.int().min(0).optional() })))
  .default({});

const words = z.array(z.string().regex(/^[^\0]*$/));
const terminalSize = { rows: z.int().min(0).max(65_535), columns: z.int().min(0).max(65_535) };

const logQuery = {
  ...cluster,
  target: name.optional(),
  lines: z.int().min(0).max(100_000).default(100),
  cursors: z.record(name, line).default({}),
};

export const clusterMethods = {
  "Clusters.List": method("user", {}).returns<{ clusters: ClusterStatus[] }>(),
  /** With `after` it waits, as `Status` does. */
  "Clusters.Overview": method("user", { after: z.string().optional() }).returns<{
    stamp: string;
    clusters: ClusterGlance[];
  }>(),
  /** Returns the report's files by name, with no secret in them. */
  "Clusters.Report": method("read", cluster).returns<{ files: Record<string, string> }>(),
  /**
   * With `after`, the stamp of an earlier reply, it waits for a difference. Status is null once the cluster has gone.
   * A caller that asks for it `packed` finds it under that name instead.
   */
  "Clusters.Status": method("read", {
    ...cluster,
    after: z.string().optional(),
    packed: z.boolean().optional(),
  }).returns<{
    stamp: string;
    status: ClusterStatus | null;
    packed?: PackedStatus;
  }>(),
  "Clusters.Events": method("read", {
    ...cluster,
    limit: z.int().min(1).max(10_000).default(100),
    after: z.int().optional(),
    wait: z.boolean().default(false),
    /** Leaves out all events but what users did. */
    users: z.boolean().default(false),
  }).returns<{ events: ClusterEvent[] }>(),
  /** A value that came from `{env: NAME}` or `{file: PATH}` is given to nobody. Its reference stands in its place. */
  "Clusters.Export": method("read", cluster).returns<{ spec: Spec }>(),
  /** Lists the releases that a cluster can have from this controller. */
  "Clusters.Releases": method("user", {}).returns<Offer>(),
  "Clusters.Versions": method("read", cluster).returns<ClusterVersions>(),
  "Clusters.Apply": method("user", {
    spec: z.unknown(),
    cloud: cloudLoginSchema.optional(),
    charms,
    resources,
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
  /** Stops a whole local cluster, or starts it. Without `powerOff`, a stop leaves Kubernetes' machines in memory. */
  "Clusters.Power": method("write", { ...cluster, on: z.boolean(), powerOff: z.boolean().default(false) }).returns(),
  "Clusters.Images": method("read", cluster).returns<{ images: LoadedImage[] }>(),
  "Clusters.RemoveImages": method("admin", { ...cluster, images: z.array(line).min(1) }).returns<{
    images: string[];
  }>(),
  "Clusters.Rotate": method("write", cluster).returns(),
  /** The target is a node group or a machine, and by default the whole cluster. */
  "Clusters.Reboot": method("write", {
    ...cluster,
    target: name.optional(),
    cancel: z.boolean().default(false),
    ...terms,
  }).returns<Plan>(),
  /** While a replacement is under way, the plan is empty. */
  "Clusters.RotateAuthorities": method("admin", { ...cluster, ...terms }).returns<Plan>(),
  "Clusters.GetConfig": method("read", { ...cluster, application: name }).returns<ApplicationConfig>(),
  "Clusters.SetConfig": method("write", {
    ...cluster,
    application: name,
    set: data,
    reset: z.array(name).default([]),
    ...terms,
  }).returns<Plan>(),
  /** Issues a credential, and returns all that `kubectl` or `docker` needs but a private key. */
  "Clusters.Credentials": method("read", { ...cluster, ...credentialRequest }).returns<
    IssuedCredential & {
      uuid: string;
      engine: Spec["engine"];
      ca: string;
      user: string;
      namespace?: string;
      servers: { name: string; url: string }[];
    }
  >(),

  /** Both lists are as in the cluster file, and are added to what it has. */
  "Applications.Deploy": method("write", {
    ...cluster,
    applications: z.record(name, z.looseObject({})).default({}),
    relations: z.array(z.unknown()).default([]),
    charms,
    resources,
    ...terms,
  }).returns<Plan>(),
  /** `source` is the file's path, for the spec. */
  "Applications.AttachResource": method("write", {
    ...cluster,
    application: name,
    resource: name,
    source: line,
    sha256: digest,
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
  "Applications.RemoveStore": method("write", { ...cluster, store: name, ...terms }).returns<Plan>(),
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
  "Machines.Logs": method("read", logQuery).returns<LogPart<LogLine>>(),
  /** It names Secrets and holds the arguments of `kubectl exec`, which a reader may not see. */
  "Machines.AuditLog": method("admin", logQuery).returns<LogPart<AuditLine>>(),
  "Machines.Exec": method("admin", {
    ...cluster,
    machine: name,
    command: words.min(1),
  }).returns<{ process: number }>(),
  /** The same on a terminal, whose `type` is a name for `TERM`. With no command it runs a shell. */
  "Machines.Shell": method("admin", {
    ...cluster,
    machine: name,
    command: words.default([]),
    type: z.string().regex(/^\w[\w.+-]{0,63}$/),
    ...terminalSize,
  }).returns<{ process: number }>(),
  "Machines.Resize": method("user", { process: z.int(), ...terminalSize }).returns(),
  "Machines.Write": method("user", { process: z.int(), data: z.string(), end: z.boolean().default(false) }).returns<{
    open: boolean;
  }>(),
  "Machines.Read": method("user", { process: z.int() }).returns<ProcessOutput>(),
} as const;
