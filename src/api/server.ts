import type { IncomingMessage } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { errnoOf, KeelsonError } from "../basics/errors.ts";
import type { Gateway } from "../controller/dependencies.ts";
import type { Services } from "../controller/services.ts";
import { webSocketTransport } from "../rpc/dial.ts";
import { maxRequestBytes } from "../rpc/envelope.ts";
import type { Daemon } from "./facades/handlers.ts";
import { matchPath, pathOf } from "./http/route.ts";
import { LogSockets } from "./juju/log/log-sockets.ts";
import { tokenInCookie } from "./routes/dashboard-responses.ts";
import { serveRequest } from "./routes/dispatch.ts";
import { Connection } from "./rpc/connection.ts";
import { deferHandshakes } from "./rpc/handshakes.ts";
import { Outbox } from "./rpc/outbox.ts";

export const loopback = "127.0.0.1";

export interface TlsIdentity {
  readonly key: string;
  readonly cert: string;
}

/** The controller's one port. It is open on loopback and where providers or the user ask, and nowhere else. */
export class ApiServer implements Gateway {
  private readonly listeners = new Map<string, Server>();
  private readonly connections = new Set<Connection>();
  private readonly sockets = new WebSocketServer({
    noServer: true,
    maxPayload: maxRequestBytes,
    clientTracking: false,
  });
  private readonly logs = new LogSockets(this.sockets);
  private serving?: { controller: Services; daemon: Daemon };

  /** Port 0 takes any that is free. */
  constructor(
    public port: number,
    readonly ca: string,
    private identity: TlsIdentity,
  ) {}

  get users(): number {
    return [...this.connections].filter((connection) => connection.isUser).length + this.logs.size;
  }

  serve(controller: Services, daemon: Daemon): void {
    this.serving = { controller, daemon };
  }

  renew(identity: TlsIdentity): void {
    this.identity = identity;
    for (const listener of this.listeners.values()) listener.setSecureContext(identity);
  }

  async open(address: string, ownPort?: number): Promise<string> {
    const key = ownPort ? `${address}:${ownPort}` : address;
    const port = ownPort || this.port;
    if (!this.listeners.has(key)) {
      const listener = createServer(
        { ...this.identity, minVersion: "TLSv1.2", requestTimeout: 0, headersTimeout: 30_000 },
        (request, response) => {
          if (this.serving) void serveRequest({ ...this.serving, request, response });
          else response.destroy();
        },
      );
      deferHandshakes(listener);
      listener.on("upgrade", (request, socket, head) => this.upgrade(request, socket, head));
      await new Promise<void>((resolve, reject) =>
        listener.on("error", reject).listen({ port, host: address, backlog: 4096 }, resolve),
      ).catch((error: unknown) => {
        if (errnoOf(error) !== "EADDRINUSE") throw error;
        throw new KeelsonError(
          "unavailable",
          `the controller's port ${address}:${port} is taken`,
          "Its agents know only that port, so stop what has it.",
        );
      });
      if (!ownPort) this.port = (listener.address() as AddressInfo).port;
      this.listeners.set(key, listener);
    }
    return `https://${address}:${ownPort ?? this.port}`;
  }

  /** Loopback is also the users' way in, so it stays open until the end. */
  async close(address: string): Promise<void> {
    if (this.serving && address === loopback) return;
    const listener = this.listeners.get(address);
    this.listeners.delete(address);
    listener?.close();
    listener?.closeAllConnections();
  }

  async shutDown(): Promise<void> {
    this.serving = undefined;
    for (const address of [...this.listeners.keys()]) await this.close(address);
    for (const connection of this.connections) connection.close();
    this.logs.closeAll();
  }

  private upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on("error", () => undefined);
    const path = /^(?:\/model\/([\w-]+))?\/api$/.exec(request.url ?? "");
    const { serving } = this;
    const [logged] = matchPath("/model/*/log", pathOf(request)) ?? [];
    if (serving && logged) return void this.logs.accept(serving.controller, logged, request, socket, head);
    if (!path || !serving)
      return void socket.end("HTTP/1.1 404 Not Found\r\nconnection: close\r\n\r\n", () => socket.destroy());
    this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
      const transport = webSocketTransport(webSocket);
      const outbox = new Outbox(webSocket);
      const send = (message: string): void => outbox.send(message);
      const connection = new Connection(serving.controller, serving.daemon, { ...transport, send }, path[1], {
        address: request.socket.remoteAddress ?? "",
        cookie: tokenInCookie(serving.daemon, request),
        userAgent: request.headers["user-agent"],
      });
      this.connections.add(connection);
      webSocket.on("close", () => this.connections.delete(connection));
    });
  }
}
