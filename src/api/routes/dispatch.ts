/** Finds a request's route, and runs its handler only once the route's access has let the caller in. */
import type { IncomingMessage } from "node:http";
import { KeelsonError } from "../../basics/errors.ts";
import type { Caller } from "../../controller/identity/logins.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { type Api, type Endpoint, type Exchange, matchPath, pathOf } from "../http/route.ts";
import { apiFor, routes } from "./table.ts";

function findEndpoint(api: Api, request: IncomingMessage): { endpoint: Endpoint; segments: string[] } {
  const path = api.normalize?.(pathOf(request)) ?? pathOf(request);
  for (const route of routes) {
    const segments = route.api === api && route.method === request.method && matchPath(route.path, path);
    if (segments) return { endpoint: route, segments };
  }
  return { endpoint: api.fallback, segments: [] };
}

async function logIn(api: Api, exchange: Exchange, model?: string): Promise<Caller> {
  for (const login of api.logins) {
    const caller = await login(exchange, model);
    if (caller) return caller;
  }
  throw new KeelsonError("unauthorized", "not logged in");
}

export async function serveRequest(arrival: Omit<Exchange, "body" | "segments">): Promise<void> {
  const { request } = arrival;
  const api = apiFor(request.url ?? "");
  const { endpoint, segments } = findEndpoint(api, request);
  const exchange: Exchange = { ...arrival, segments, body: new ByteReader(request) };
  try {
    api.check?.(request);
    const granted = await endpoint.access(exchange, (model) => logIn(api, exchange, model));
    await endpoint.handle(exchange, granted);
  } catch (error) {
    await api.fail(exchange, error);
  }
}
