/** Magnum's REST API: its versions, logins and error shape. The routes are thin adapters over the controller's services. */
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { decodeUtf8 } from "../../basics/decode.ts";
import { describeError, type ErrorCode, KeelsonError } from "../../basics/errors.ts";
import { holderOf } from "../../controller/identity/tokens.ts";
import type { Services } from "../../controller/services.ts";
import { demand } from "../../model/access/access.ts";
import { owner } from "../../model/access/identities.ts";
import { ByteReader } from "../../system/byte-reader.ts";
import { HttpError, invalid, type MagnumCall, type Reply, type Route } from "./call.ts";
import { certificateRoutes } from "./certificates.ts";
import { clusterRoutes } from "./clusters.ts";
import { nodeGroupRoutes } from "./node-groups.ts";
import { templateRoutes } from "./templates.ts";

export const routes: readonly Route[] = [...templateRoutes, ...clusterRoutes, ...nodeGroupRoutes, ...certificateRoutes];

const versions = { oldest: 1, newest: 10 } as const;
const mostBodyBytes = 1024 * 1024;
const statuses: Partial<Record<ErrorCode, number>> = { invalid: 400, refused: 400, "not-found": 404, unavailable: 503 };

export const isForMagnum = ({ url = "" }: IncomingMessage): boolean => /^\/(v1([/?]|$)|$)/.test(url);

function versionOf({ headers }: IncomingMessage): number {
  const asked =
    /(?:^|,)\s*container-infra\s+([^\s,]+)/i.exec(String(headers["openstack-api-version"] ?? ""))?.[1] ?? "1.1";
  const minor = asked.toLowerCase() === "latest" ? versions.newest : Number(/^1\.(\d+)$/.exec(asked)?.[1]);
  if (minor >= versions.oldest && minor <= versions.newest) return minor;
  throw new HttpError(
    406,
    `Version ${asked} is not supported. The versions are 1.${versions.oldest} to 1.${versions.newest}.`,
  );
}

/** Its templates and default cloud belong to no one cluster, so it is for superusers. A token is a login's, or the owner's password. */
async function userOf({ logins, users }: Services, { headers, socket }: IncomingMessage): Promise<MagnumCall["user"]> {
  const token = String(headers["x-auth-token"] ?? "");
  if (!token && !headers.authorization) throw new KeelsonError("unauthorized", "not logged in");
  const basic = /^Basic (.*)$/i.exec(headers.authorization ?? "")?.[1];
  const [name, ...password] = basic
    ? Buffer.from(basic, "base64").toString().split(":")
    : [holderOf(token) ?? owner, token];
  const caller = await logins.authenticate(`user-${name}`, password.join(":"), undefined, socket.remoteAddress ?? "");
  if (caller.kind !== "user") throw new KeelsonError("unauthorized", "permission denied");
  demand(users.levelOf(caller.name), { level: "superuser", what: "Magnum's API" });
  return caller;
}

async function bodyOf(request: IncomingMessage): Promise<unknown> {
  const bytes = await new ByteReader(request).bytes(mostBodyBytes + 1);
  if (bytes.length > mostBodyBytes) throw new HttpError(413, "The body is larger than 1 MiB.");
  try {
    return bytes.length > 0 ? JSON.parse(decodeUtf8(bytes, "the body")) : undefined;
  } catch {
    throw invalid("The body is not JSON in UTF-8.");
  }
}

function discovery(origin: string, path: string): Reply {
  const links = [{ href: `${origin}/v1/`, rel: "self" }];
  const version = {
    id: "v1",
    status: "CURRENT",
    min_version: `1.${versions.oldest}`,
    max_version: `1.${versions.newest}`,
    links,
  };
  const root = { name: "OpenStack Magnum API", description: "Served by Keelson.", versions: [version] };
  return { status: 200, body: path === "" ? root : version };
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw invalid("The path is not validly encoded.");
  }
}

async function dispatch(controller: Services, request: IncomingMessage, version: number): Promise<Reply> {
  const [target = "", search] = (request.url ?? "").split(/\?(.*)/s);
  const origin = `https://${request.headers.host}`;
  const path = target.replace(/\/+$/, "");
  if (request.method === "GET" && (path === "" || path === "/v1")) return discovery(origin, path);
  const user = await userOf(controller, request);
  const matches = routes.flatMap((route) => {
    const match = new RegExp(`^/v1${route.path.replaceAll("*", "([^/]+)")}$`).exec(path);
    return match ? [{ route, segments: match.slice(1).map(decoded) }] : [];
  });
  const { route, segments = [] } = matches.find((match) => match.route.method === request.method) ?? {};
  if (!route) throw new HttpError(matches.length > 0 ? 405 : 404, `Keelson does not serve ${request.method} ${path}.`);
  if (version < (route.since ?? 0)) throw new HttpError(406, `This needs microversion 1.${route.since}.`);
  return route.handle(
    { controller, user, origin, path, version, query: new URLSearchParams(search), body: await bodyOf(request) },
    ...segments,
  );
}

/** The client prints only the title, so all of the message is there. */
function failure(error: unknown, requestId: string): Reply {
  const code = error instanceof KeelsonError ? error.code : "failed";
  if (code === "unauthorized") {
    const message = "The request needs a Keelson superuser's login: see `keelson magnum-env`.";
    return { status: 401, body: { error: { code: 401, title: "Unauthorized", message } } };
  }
  const status = error instanceof HttpError ? error.status : (statuses[code] ?? 500);
  const text = describeError(error).replaceAll("\n", " ");
  return {
    status,
    body: {
      errors: [
        {
          request_id: requestId,
          code: status < 500 ? "client" : "server",
          status,
          title: text,
          detail: text,
          links: [],
        },
      ],
    },
  };
}

export async function serveMagnum(
  controller: Services,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const requestId = `req-${randomUUID()}`;
  let version: number = versions.oldest;
  let reply: Reply;
  try {
    version = versionOf(request);
    reply = await dispatch(controller, request, version);
  } catch (error) {
    if (!(error instanceof KeelsonError))
      controller.deps.logger.error({ stack: error instanceof Error ? error.stack : undefined }, "a call failed");
    reply = failure(error, requestId);
  }
  response.writeHead(reply.status, {
    "OpenStack-API-Version": `container-infra 1.${version}`,
    "OpenStack-API-Minimum-Version": `container-infra 1.${versions.oldest}`,
    "OpenStack-API-Maximum-Version": `container-infra 1.${versions.newest}`,
    "X-Openstack-Request-Id": requestId,
    Vary: "OpenStack-API-Version",
    ...(reply.body !== undefined && { "Content-Type": "application/json" }),
    ...(!request.complete && { Connection: "close" }),
  });
  response.end(reply.body === undefined ? undefined : JSON.stringify(reply.body));
}
