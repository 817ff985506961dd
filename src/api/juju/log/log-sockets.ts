/** The WebSocket at `/model/UUID/log`, which `juju debug-log` reads. Its login is in the request's headers. */
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { WebSocket, WebSocketServer } from "ws";
import { KeelsonError, messageOf } from "../../../basics/errors.ts";
import type { Services } from "../../../controller/services.ts";
import { demand } from "../../../model/access/access.ts";
import { denied } from "../../../model/commits/commit.ts";
import type { State } from "../../../model/state/state.ts";
import { toItemError } from "../../../rpc/envelope.ts";
import { tagAndPassword } from "../../http/logins.ts";
import { queryOf } from "../../http/route.ts";
import { followLog } from "./follow.ts";
import { type LogQuery, parseLogQuery } from "./records.ts";

/** Each socket has every machine asked once a second. */
const mostForOneUser = 8;
/** A client that takes nothing for this long is cut off. */
const stallLimit = 60_000;

interface Reader {
  readonly name: string;
  readonly ending: AbortController;
  /** Tells whether the login still holds. */
  isCurrent(): boolean;
}

const failureOf = (error: unknown): KeelsonError =>
  error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));

function refuse(socket: Duplex, failure: KeelsonError): void {
  const status = failure.code === "unauthorized" ? "401 Unauthorized" : "503 Service Unavailable";
  const body = JSON.stringify({ error: toItemError(failure) });
  const headers = `connection: close\r\ncontent-type: application/json\r\ncontent-length: ${Buffer.byteLength(body)}`;
  socket.end(`HTTP/1.1 ${status}\r\n${headers}\r\n\r\n${body}`, () => socket.destroy());
}

async function stream(
  controller: Services,
  state: State,
  reader: Reader,
  socket: WebSocket,
  search: URLSearchParams,
): Promise<void> {
  const send = (message: object): Promise<void> =>
    new Promise((resolve) => {
      const cancel = controller.deps.clock.after(stallLimit, () => reader.ending.abort());
      socket.send(`${JSON.stringify(message)}\n`, () => resolve(cancel()));
    });
  let query: LogQuery;
  try {
    query = parseLogQuery(search);
  } catch (error) {
    return send({ error: toItemError(failureOf(error)) });
  }
  // The first message says that there is no error. python-libjuju knows it by its very text.
  await send({});
  let sent = 0;
  for await (const record of followLog(controller, state, query, reader.ending.signal)) {
    if (reader.ending.signal.aborted || !reader.isCurrent()) return;
    await send(record);
    if (++sent === query.maxLines) return;
  }
}

export class LogSockets {
  private readonly readers = new Set<Reader>();

  constructor(private readonly sockets: WebSocketServer) {}

  get size(): number {
    return this.readers.size;
  }

  closeAll(): void {
    for (const { ending } of this.readers) ending.abort();
  }

  async accept(
    controller: Services,
    model: string,
    request: IncomingMessage,
    socket: Duplex,
    head: Buffer,
  ): Promise<void> {
    const ending = new AbortController();
    socket.once("close", () => ending.abort());
    try {
      const reader = await this.admit(controller, model, request, ending);
      const state = controller.deps.store.cluster(model);
      if (!state) throw denied();
      // A quiet log sends nothing, so only this finds out a client that has vanished.
      request.socket.setKeepAlive(true, stallLimit);
      this.sockets.handleUpgrade(request, socket, head, (webSocket) => {
        webSocket.on("error", () => ending.abort());
        ending.signal.addEventListener("abort", () => webSocket.terminate());
        stream(controller, state, reader, webSocket, queryOf(request)).then(
          () => webSocket.close(1000),
          () => webSocket.close(1011),
        );
      });
    } catch (error) {
      refuse(socket, failureOf(error));
    }
  }

  /** The socket counts as a session of the user's, so it ends when their access does. */
  private async admit(
    controller: Services,
    model: string,
    request: IncomingMessage,
    ending: AbortController,
  ): Promise<Reader> {
    const caller = await tagAndPassword({ controller, request }, model);
    if (caller.kind !== "user" || ending.signal.aborted) throw denied();
    const { name, token } = caller;
    const { levelOn, leave } = controller.users.admit(caller, () => ending.abort());
    ending.signal.addEventListener("abort", leave);
    demand(levelOn(model), { level: "read", what: "Reading the log" });
    if ([...this.readers].filter((reader) => reader.name === name).length >= mostForOneUser)
      throw new KeelsonError("unavailable", `a user may follow ${mostForOneUser} logs at once`);
    const reader = { name, ending, isCurrent: () => !token || controller.users.tokens.holds(name, token) };
    this.readers.add(reader);
    ending.signal.addEventListener("abort", () => this.readers.delete(reader));
    return reader;
  }
}
