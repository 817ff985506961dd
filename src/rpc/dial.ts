import type { ClientRequest, IncomingMessage } from "node:http";
import { request } from "node:https";
import type { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { createSecureContext, type SecureContext } from "node:tls";
import WebSocket from "ws";
import { KeelsonError } from "../basics/errors.ts";
import { RpcClient } from "./client.ts";
import { type Failure, fromFailure, serverName, type Transport } from "./envelope.ts";

/** Where a controller is, how to recognise it, and who is calling. */
export interface Credentials {
  readonly url: string;
  readonly ca: string;
  /** The caller's tag, such as `user-admin` or `machine-0`. */
  readonly tag: string;
  readonly password: string;
  /** The cluster's UUID, for an agent. */
  readonly model?: string;
}

export function webSocketTransport(socket: WebSocket): Transport {
  return {
    send: (message) => socket.send(message),
    close: () => socket.terminate(),
    listen(onMessage, onClose) {
      socket.on("message", (data) => onMessage(data.toString()));
      // An error is always followed by the close.
      socket.on("error", () => undefined).on("close", onClose);
    },
  };
}

let trusted: { readonly ca: string; readonly context: SecureContext } | undefined;

/** Making a TLS context costs more than a handshake, and an agent may dial many times. */
function contextFor(ca: string): SecureContext {
  if (trusted?.ca !== ca) trusted = { ca, context: createSecureContext({ ca }) };
  return trusted.context;
}

const unreachable = (url: string, error: Error): KeelsonError =>
  new KeelsonError("unavailable", `cannot reach the controller at ${url}: ${error.message}`);

const usualPatience = 10_000;
/** When thousands of agents dial at once they queue, and one that gave up would only join the queue's end. */
export const agentPatience = 60_000;

/** `patience` is how long the controller may take to answer, once its host has taken the connection. */
export async function dial(
  { url, ca, tag, password, model }: Credentials,
  patience = usualPatience,
): Promise<RpcClient> {
  const options = {
    secureContext: contextFor(ca),
    servername: serverName,
    handshakeTimeout: usualPatience,
    finishRequest: (outgoing: ClientRequest) => outgoing.setTimeout(patience).end(),
    perMessageDeflate: false,
  };
  const socket = new WebSocket(`${url.replace(/^http/, "ws")}${model ? `/model/${model}` : ""}/api`, options);
  await new Promise((resolve, reject) =>
    socket.once("open", resolve).once("error", (error) => reject(unreachable(url, error))),
  );
  const client = new RpcClient(webSocketTransport(socket));
  const deadline = setTimeout(() => client.close(), 30_000);
  try {
    await client.call("Admin.Login", { "auth-tag": tag, credentials: password });
    return client;
  } catch (error) {
    client.close();
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

/** Transfers what is too large for a message. It downloads if there is no `body`, and uploads if there is one. */
export async function transfer(credentials: Credentials, path: string, body?: Readable): Promise<IncomingMessage> {
  const { url, ca, tag, password } = credentials;
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const options = {
      method: body ? "PUT" : "GET",
      ca,
      servername: serverName,
      auth: `${tag}:${password}`,
      agent: false,
    };
    const outgoing = request(`${url}${path}`, options, resolve);
    outgoing.on("error", (error) => reject(unreachable(url, error)));
    outgoing.setTimeout(600_000, () => outgoing.destroy(new Error("it stopped answering")));
    if (!body) return void outgoing.end();
    body.on("error", (error) => {
      reject(error);
      outgoing.destroy();
    });
    body.pipe(outgoing);
  });
  if (response.statusCode !== 200) throw fromFailure((await json(response)) as Failure);
  return response;
}
