import { setMaxListeners } from "node:events";
import * as z from "zod";
import type { Controller } from "../controller/controller.ts";
import { hostPortOf } from "../controller/operators/facade.ts";
import { denied } from "../model/commit.ts";
import { KeelsonError, messageOf } from "../model/errors.ts";
import { heartbeatInterval, type Reply, type Transport, toFailure, versionOf } from "../rpc/envelope.ts";
import { type LoginResult, type MethodName, methods } from "../rpc/methods.ts";
import { provisionerMethods } from "../rpc/provisioner-methods.ts";
import { version } from "../system/version.ts";
import { agentHandlers } from "./agent-facades.ts";
import type { AgentCall, Daemon, UserCall } from "./handlers.ts";
import { serversOf } from "./handlers.ts";
import { Processes } from "./processes.ts";
import { provisionerHandlers } from "./provisioner-facade.ts";
import { userHandlers } from "./user-facades.ts";
import { WatcherRegistry } from "./watcher-registry.ts";

const loginDeadline = 30_000;
const agentSilence = 4 * heartbeatInterval;
const mostCallsAtOnce = 64;

const facadeOf = (method: string): string => method.slice(0, method.indexOf("."));
const facades = [...new Set(Object.keys(methods).map(facadeOf))];
const envelope = z.object({
  type: z.string(),
  version: z.int().default(0),
  id: z.string().default(""),
  request: z.string(),
  params: z.unknown().optional(),
});

/** Juju's clients rely on keys being matched in any letter case. */
function decode(message: string): Record<string, unknown> | undefined {
  try {
    return Object.fromEntries(Object.entries(JSON.parse(message)).map(([key, value]) => [key.toLowerCase(), value]));
  } catch {
    return;
  }
}

/** So are the keys of the parameters of Juju's facades, where none is the user's own. */
function foldKeys(value: unknown, depth = 4): unknown {
  if (typeof value !== "object" || value === null || depth === 0) return value;
  if (Array.isArray(value)) return value.map((item) => foldKeys(item, depth - 1));
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key.toLowerCase(), foldKeys(inner, depth - 1)]),
  );
}

const handlers = { ...userHandlers, ...provisionerHandlers, ...agentHandlers };

function parse<T>(schema: z.ZodType<T>, input: unknown, what: string): T {
  const { data, error } = schema.safeParse(input);
  const [issue] = error?.issues ?? [];
  if (issue)
    throw new KeelsonError("invalid", `${[what, ...issue.path.map(String)].join(".").slice(0, 200)}: ${issue.message}`);
  return data as T;
}

function methodOf({ type, version: asked, request }: z.output<typeof envelope>): MethodName {
  const name = `${type}.${request}`;
  if (!facades.includes(type))
    throw new KeelsonError("not-implemented", `unknown object type ${JSON.stringify(type.slice(0, 100))}`);
  if (asked !== versionOf(type))
    throw new KeelsonError("not-implemented", `unknown version (${asked}) of interface "${type}"`);
  if (!Object.hasOwn(methods, name))
    throw new KeelsonError(
      "not-implemented",
      `no such request - method ${type}(${asked}).${request.slice(0, 100)} is not implemented`,
    );
  return name as MethodName;
}

/** One client's connection. A bad call fails alone; a message that cannot be answered ends only this connection. */
export class Connection {
  private readonly ending = new AbortController();
  private call?: UserCall | AgentCall;
  private inFlight = 0;
  private cancelDeadline: () => void;

  constructor(
    private readonly controller: Controller,
    private readonly daemon: Daemon,
    private readonly transport: Transport,
    /** The cluster's UUID, on a model's path. */
    private readonly model?: string,
  ) {
    setMaxListeners(0, this.ending.signal);
    this.cancelDeadline = controller.deps.clock.after(loginDeadline, () => this.close());
    transport.listen(
      (message) => void this.receive(message),
      () => this.close(),
    );
  }

  get isUser(): boolean {
    return this.call?.kind === "user";
  }

  close(): void {
    if (this.ending.signal.aborted) return;
    this.cancelDeadline();
    this.ending.abort();
    this.transport.close();
  }

  private async receive(message: string): Promise<void> {
    if (this.ending.signal.aborted) return;
    const fields = decode(message);
    const id = fields?.["request-id"];
    if (typeof id !== "number" || !Number.isSafeInteger(id) || id < 1) return this.close();
    let reply: Reply;
    try {
      if (++this.inFlight > mostCallsAtOnce) throw new KeelsonError("unavailable", "too many calls at once");
      reply = { "request-id": id, response: await this.dispatch(parse(envelope, fields, "request")) };
    } catch (error) {
      const known = error instanceof KeelsonError;
      if (!known)
        this.controller.deps.logger.error({ stack: error instanceof Error ? error.stack : undefined }, "a call failed");
      reply = {
        "request-id": id,
        response: {},
        ...toFailure(known ? error : new KeelsonError("failed", messageOf(error))),
      };
    }
    this.inFlight--;
    if (!this.ending.signal.aborted) this.transport.send(JSON.stringify(reply));
  }

  private dispatch(request: z.output<typeof envelope>): unknown {
    const { call } = this;
    if (call?.kind === "agent") this.expectWithin(agentSilence);
    if (!call && request.type !== "Admin") throw new KeelsonError("unauthorized", "not logged in");
    const name = methodOf(request);
    if (name === "Admin.Login") return this.login(parse(methods[name].params, request.params ?? {}, "params"));
    if (name === "Pinger.Ping") return {};
    if (!call || !this.mayCall(name)) throw denied();
    const handler = handlers[name] as (params: unknown, call: unknown, id: string) => unknown;
    const given = name in provisionerMethods ? foldKeys(request.params) : request.params;
    return handler(parse<unknown>(methods[name].params, given ?? {}, "params"), call, request.id);
  }

  private mayCall(name: MethodName): boolean {
    const { access } = methods[name];
    if (access === "provisioner") return this.call?.kind === "user" && this.model !== undefined;
    return access === "logged-in" || access === this.call?.kind;
  }

  private expectWithin(milliseconds: number): void {
    this.cancelDeadline();
    this.cancelDeadline = this.controller.deps.clock.after(milliseconds, () => this.close());
  }

  private login(params: { "auth-tag": string; credentials: string }): LoginResult {
    if (this.call) throw new KeelsonError("failed", "already logged in");
    const { controller, daemon, model } = this;
    const caller = controller.logins.authenticate(params["auth-tag"], params.credentials, model);
    const common = { controller, daemon, closed: this.ending.signal };
    if (caller.kind === "user") {
      this.cancelDeadline();
      this.call = {
        ...common,
        ...caller,
        model,
        processes: new Processes(common.closed),
        watchers: new WatcherRegistry(common.closed),
      };
    } else {
      this.expectWithin(agentSilence);
      this.call = {
        ...common,
        ...caller,
        watcher: controller.agents.attach(caller.cluster, caller.machine, common.closed, () => this.close()),
      };
    }
    const usable = (Object.keys(methods) as MethodName[]).filter((name) => this.mayCall(name));
    return {
      "controller-tag": `controller-${daemon.uuid}`,
      "model-tag": model && `model-${model}`,
      servers: serversOf(controller, daemon).map((url) => [hostPortOf(new URL(url).host)]),
      "server-version": version,
      facades: [...new Set(usable.map(facadeOf))].map((name) => ({
        name,
        versions: [versionOf(name)],
      })),
      "user-info":
        caller.kind === "user"
          ? { identity: caller.actor, "display-name": caller.name, "controller-access": "superuser" }
          : undefined,
    };
  }
}
