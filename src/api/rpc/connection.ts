import { setMaxListeners } from "node:events";
import type * as z from "zod";
import { KeelsonError, messageOf } from "../../basics/errors.ts";
import { holderOf } from "../../controller/identity/tokens.ts";
import type { Services } from "../../controller/services.ts";
import { jujuVersion } from "../../model/views/charm-info.ts";
import { hostPortOf } from "../../operators/facade.ts";
import { heartbeatInterval, type Reply, type Transport, toFailure } from "../../rpc/envelope.ts";
import { type Methods, methods } from "../../rpc/methods.ts";
import type { LoginResult } from "../../rpc/session-methods.ts";
import { type AgentCall, type Call, type Daemon, serversOf, type UserCall } from "../facades/handlers.ts";
import { Processes } from "../facades/processes.ts";
import { WatcherRegistry } from "../facades/watcher-registry.ts";
import { envelope, facadesFor, foldKeys, invoke, methodOf, parse } from "./dispatch.ts";

const loginDeadline = 60_000;
/** An agent may be this late with its ping. */
const agentLateness = 3 * heartbeatInterval;
const mostCallsAtOnce = 64;
/** A connection that has lost its login stays this long for its last reply to leave. */
const lastWords = 100;

/** What the request that opened a connection says of its client. */
export interface Peer {
  readonly address: string;
  /** The token in the dashboard's cookie, if the dashboard's own page made this connection. */
  readonly cookie?: string;
  readonly userAgent?: string;
}

function decode(message: string): Record<string, unknown> | undefined {
  try {
    return Object(foldKeys(JSON.parse(message), 1));
  } catch {
    return;
  }
}

/** One client's connection. A bad call fails alone; a message that cannot be answered ends only this connection. */
export class Connection {
  private readonly ending = new AbortController();
  private call?: UserCall | AgentCall;
  private isLoggingIn = false;
  private isRetired = false;
  private inFlight = 0;
  /** Calls in flight that may be changing the user's own access. */
  private userCalls = 0;
  private cancelDeadline: () => void;

  constructor(
    private readonly controller: Services,
    private readonly daemon: Daemon,
    private readonly transport: Transport,
    /** The cluster's UUID, on a model's path. */
    private readonly model?: string,
    private readonly peer: Peer = { address: "" },
  ) {
    // With a limit of 0, Node.js 20 lets no `fetch` take the signal.
    setMaxListeners(Number.POSITIVE_INFINITY, this.ending.signal);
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
    const isUserCall = this.isUser && (fields?.type === "Users" || fields?.type === "Sso");
    if (isUserCall) this.userCalls++;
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
    if (isUserCall && --this.userCalls === 0 && this.isRetired) this.expectWithin(lastWords);
  }

  private dispatch(request: z.output<typeof envelope>): unknown {
    const { call } = this;
    if (call?.kind === "agent") this.expectWithin(call.watcher.heartbeat + agentLateness);
    if (call?.kind === "user" && call.token && !this.controller.users.tokens.holds(call.name, call.token))
      this.retire();
    if (!this.call && request.type !== "Admin") throw new KeelsonError("unauthorized", "not logged in");
    const name = methodOf(request);
    if (call && name !== "Admin.Login") return invoke(call, name, request);
    if (call || this.isLoggingIn || this.isRetired) throw new KeelsonError("failed", "already logged in");
    const params = parse(methods["Admin.Login"].params, foldKeys(request.params, 1) ?? {}, "params");
    this.isLoggingIn = true;
    return this.login(params).finally(() => {
      this.isLoggingIn = false;
    });
  }

  private expectWithin(milliseconds: number): void {
    this.cancelDeadline();
    this.cancelDeadline = this.controller.deps.clock.after(milliseconds, () => this.close());
  }

  /** The connection takes no more calls, and ends once a change that its user made to their own access has been answered. */
  private retire(): void {
    this.call = undefined;
    this.isRetired = true;
    if (this.userCalls === 0) this.expectWithin(lastWords);
  }

  private async login(params: z.output<Methods["Admin.Login"]["params"]>): Promise<LoginResult> {
    const { controller, daemon, model } = this;
    const { address: source, cookie = "", userAgent = "" } = this.peer;
    const holder = params["auth-tag"] ? undefined : holderOf(cookie);
    const caller = holder
      ? await controller.logins.authenticate(`user-${holder}`, cookie, model, source)
      : await controller.logins.authenticate(params["auth-tag"], params.credentials, model, source);
    const common: Call = { controller, daemon, closed: this.ending.signal };
    if (common.closed.aborted) throw new KeelsonError("unavailable", "the connection has ended");
    let info: LoginResult["user-info"];
    if (caller.kind === "user") {
      this.cancelDeadline();
      const { levelOn, leave } = controller.users.admit(caller, () => this.retire());
      common.closed.addEventListener("abort", leave);
      const own = { processes: new Processes(common.closed), watchers: new WatcherRegistry(common.closed) };
      this.call = { ...common, ...caller, ...own, model, levelOn, source, isPython: userAgent.startsWith("Python/") };
      const onModel = model ? (levelOn() ? "admin" : levelOn(model)) : undefined;
      info = {
        identity: caller.actor,
        "display-name": caller.name,
        "controller-access": levelOn() ?? "login",
        "model-access": onModel ?? "",
      };
    } else {
      this.expectWithin(heartbeatInterval + agentLateness);
      this.call = {
        ...common,
        ...caller,
        watcher: controller.agents.attach(caller.cluster, caller.machine, common.closed, () => this.close()),
      };
    }
    return {
      "controller-tag": `controller-${daemon.uuid}`,
      "model-tag": model && `model-${model}`,
      servers: serversOf(controller, daemon).map((url) => [hostPortOf(new URL(url).host)]),
      "server-version": jujuVersion,
      facades: facadesFor(this.call, !!params["client-version"]),
      "user-info": info,
    };
  }
}
