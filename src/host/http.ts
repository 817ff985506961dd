import http, { type ClientRequest, type IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { messageOf } from "../basics/errors.ts";
import { type HttpRequest, type HttpResponse, timedOut } from "../sdk/host.ts";

const agents = new Map<string, Record<"pooled" | "single", https.Agent>>();
const mostAgents = 16;

/** Parsing keys costs more than a handshake, so that is done once for each identity. */
function agentFor({ ca, identity }: HttpRequest["tls"] = { ca: "" }): Record<"pooled" | "single", https.Agent> {
  const key = `${ca}\0${identity}`;
  const known = agents.get(key);
  if (known) return known;
  const options = {
    secureContext: createSecureContext({ ca: ca || undefined, cert: identity, key: identity }),
    maxCachedSessions: 0,
  };
  // Connections are kept briefly: a busy pass reuses them, and an idle agent holds none.
  const made = {
    pooled: new https.Agent({ ...options, keepAlive: true, timeout: 3000 }),
    single: new https.Agent(options),
  };
  if (agents.size >= mostAgents) agents.clear();
  agents.set(key, made);
  return made;
}

function open(
  { url, method, headers, body, tls, socket }: HttpRequest,
  pooled: boolean,
  onResponse: (response: IncomingMessage) => void,
): ClientRequest {
  const request = url.startsWith("https:")
    ? https.request(
        url,
        { method, headers, socketPath: socket, agent: agentFor(tls)[pooled ? "pooled" : "single"] },
        onResponse,
      )
    : http.request(url, { method, headers, socketPath: socket, agent: false }, onResponse);
  return request.end(body);
}

export async function request(spec: HttpRequest, pooled = true): Promise<HttpResponse> {
  let outgoing: ClientRequest | undefined;
  let answered = false;
  const timer = setTimeout(() => outgoing?.destroy(new Error(timedOut)), spec.timeout ?? 10_000);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing = open(spec, pooled, resolve).on("error", reject);
    });
    answered = true;
    const headers = Object.entries(response.headers).map(([name, value]) => [name, String(value)]);
    return { status: response.statusCode ?? 0, headers: Object.fromEntries(headers), body: await text(response) };
  } catch (error) {
    // The server closed a kept connection as it was being reused.
    if (outgoing?.reusedSocket && !answered && messageOf(error) !== timedOut) return request(spec, false);
    return { status: 0, body: messageOf(error) };
  } finally {
    clearTimeout(timer);
  }
}

export function stream(spec: HttpRequest, onData: () => void, onEnd: () => void): () => void {
  let closed = false;
  const outgoing = open(spec, false, (response) => {
    response.on("error", () => undefined);
    if (response.statusCode === 200) response.on("data", onData);
    else response.resume();
  });
  outgoing.on("socket", (socket) => socket.setKeepAlive(true, 15_000));
  outgoing.on("error", () => undefined).on("close", () => closed || onEnd());
  return () => {
    closed = true;
    outgoing.destroy();
  };
}
