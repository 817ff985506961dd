/** Finds a call's method and handler, and decides whether its caller may make it. */

import * as z from "zod";
import { KeelsonError } from "../../basics/errors.ts";
import { demand, reaches } from "../../model/access/access.ts";
import { denied } from "../../model/commits/commit.ts";
import { versionsOf } from "../../rpc/envelope.ts";
import { depthOfFields, jujuMethods } from "../../rpc/juju-methods.ts";
import { type MethodName, methods } from "../../rpc/methods.ts";
import { provisionerMethods } from "../../rpc/provisioner-methods.ts";
import type { LoginResult } from "../../rpc/session-methods.ts";
import { agentHandlers } from "../facades/agents.ts";
import { applicationHandlers } from "../facades/applications.ts";
import { backupHandlers } from "../facades/backups.ts";
import { clusterHandlers } from "../facades/clusters.ts";
import { credentialHandlers } from "../facades/credentials.ts";
import {
  type AgentCall,
  findVisible,
  type Handlers,
  requireVisible,
  type UserCall,
  type UserMethod,
} from "../facades/handlers.ts";
import { keystoneHandlers } from "../facades/keystone.ts";
import { provisionerHandlers } from "../facades/provisioner.ts";
import { secretHandlers } from "../facades/secrets.ts";
import { ssoHandlers } from "../facades/sso.ts";
import { userHandlers } from "../facades/users.ts";
import { jujuHandlers } from "../juju/handlers.ts";

const forUsers: Handlers<UserMethod> = {
  ...clusterHandlers,
  ...applicationHandlers,
  ...secretHandlers,
  ...backupHandlers,
  ...userHandlers,
  ...ssoHandlers,
  ...keystoneHandlers,
  ...credentialHandlers,
  ...provisionerHandlers,
  ...jujuHandlers,
};

export const envelope = z.object({
  type: z.string(),
  version: z.int().default(0),
  id: z.string().nullish(),
  request: z.string(),
  params: z.unknown().optional(),
});

const deepestNesting = 100;

const facadeOf = (method: string): string => method.slice(0, method.indexOf("."));
const names = Object.keys(methods) as MethodName[];
const facades = new Set(names.map(facadeOf));
const isJujus = (name: MethodName): boolean =>
  name in jujuMethods || name in provisionerMethods || name === "Pinger.Ping";

export function parse<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  const { data, error } = schema.safeParse(input);
  const [issue] = error?.issues ?? [];
  if (issue)
    throw new KeelsonError("invalid", `${[what, ...issue.path.map(String)].join(".").slice(0, 200)}: ${issue.message}`);
  return data as T;
}

/** A schema takes some parameters as they come, and what reads those later recurses. */
function refuseDeepNesting(value: unknown, room = deepestNesting): void {
  if (typeof value !== "object" || value === null) return;
  if (room === 0) throw new KeelsonError("invalid", `params: nested more than ${deepestNesting} deep`);
  for (const inner of Object.values(value)) refuseDeepNesting(inner, room - 1);
}

/** Juju's clients rely on keys being matched in any letter case. Below `depth` they are the user's own, as in a config. */
export function foldKeys(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null || depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => (Array.isArray(item) ? item : foldKeys(item, depth)));
  const folded: Record<string, unknown> = Object.create(null);
  for (const [key, inner] of Object.entries(value)) folded[key.toLowerCase()] = foldKeys(inner, depth - 1);
  return folded;
}

export function methodOf({ type, version: asked, request }: z.output<typeof envelope>): MethodName {
  const name = `${type}.${request}`;
  if (!facades.has(type))
    throw new KeelsonError("not-implemented", `unknown object type ${JSON.stringify(type.slice(0, 100))}`);
  if (!versionsOf(type).includes(asked))
    throw new KeelsonError("not-implemented", `unknown version (${asked}) of interface "${type}"`);
  if (!Object.hasOwn(methods, name))
    throw new KeelsonError(
      "not-implemented",
      `no such request - method ${type}(${asked}).${request.slice(0, 100)} is not implemented`,
    );
  return name as MethodName;
}

/** Says whether the caller may use a method, as far as that can be told without the parameters. */
function isOpenTo(call: UserCall | AgentCall, name: MethodName): boolean {
  const { access, onModel } = methods[name];
  if (access === "anyone" || access === "logged-in") return access === "logged-in";
  if (access === "agent" || call.kind === "agent") return access === call.kind;
  if (access === "user") return true;
  if (onModel) return call.model !== undefined && reaches(call.levelOn(call.model), access);
  return access !== "superuser" || call.levelOn() === access;
}

/** The parameters by which a call names its cluster. */
interface Target {
  readonly cluster?: string;
  readonly spec?: unknown;
  readonly after?: unknown;
}

function authorize(call: UserCall, name: MethodName, { cluster = "", spec }: Target): void {
  const { access, onModel } = methods[name];
  if (name === "Clusters.Apply") {
    const wanted: unknown = Object(spec).name;
    if (typeof wanted !== "string" || !findVisible(call, wanted))
      demand(call.levelOn(), { level: "superuser", what: "Making a cluster" });
  }
  if (onModel || (access !== "read" && access !== "write" && access !== "admin")) return;
  demand(call.levelOn(requireVisible(call, cluster).cluster.uuid), { level: access, what: "This" });
}

/** A user who is watching a cluster's removal is told that it has gone, and not that there is no such thing. */
function watchesWhatHasGone(call: UserCall, name: MethodName, { cluster = "", after }: Target): boolean {
  return name === "Clusters.Status" && after !== undefined && !findVisible(call, cluster);
}

/** Authorizes and runs any method but `Login`, which the connection handles itself. */
export function invoke(
  call: UserCall | AgentCall,
  name: MethodName,
  { params: given, id }: z.output<typeof envelope>,
): unknown {
  if (!isOpenTo(call, name)) throw denied();
  if (name === "Pinger.Ping") return {};
  refuseDeepNesting(given);
  const params = parse<object>(
    methods[name].params,
    (isJujus(name) ? foldKeys(given, depthOfFields(name)) : given) ?? {},
    "params",
  );
  if (call.kind === "user") {
    if (watchesWhatHasGone(call, name, params)) return { stamp: "", status: null };
    authorize(call, name, params);
  }
  const handler = Reflect.get(call.kind === "user" ? forUsers : agentHandlers, name);
  return handler(params, call, id ?? "");
}

/** Juju's clients warn of each facade that they do not know, so they are told only of Juju's. */
export function facadesFor(call: UserCall | AgentCall, onlyJujus: boolean): LoginResult["facades"] {
  const open = names.filter((name) => isOpenTo(call, name) && (!onlyJujus || isJujus(name)));
  return [...new Set(open.map(facadeOf))].map((name) => ({ name, versions: versionsOf(name) }));
}
