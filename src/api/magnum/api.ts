/** Magnum's REST API. Its routes are thin adapters over the controller's services. */
import { decodeUtf8 } from "../../basics/decode.ts";
import { anyone } from "../http/access.ts";
import { nameAndPassword, tokenHeader } from "../http/logins.ts";
import { type Api, type Exchange, matchPath, pathOf, queryOf, type Route } from "../http/route.ts";
import { HttpError, invalid, type MagnumCaller, type MagnumRoute } from "./call.ts";
import { readers } from "./callers.ts";
import { microversions, requireMicroversion } from "./microversions.ts";
import { sendFailure, sendReply } from "./replies.ts";
import { certificateRoutes } from "./routes/certificates.ts";
import { clusterRoutes } from "./routes/clusters.ts";
import { credentialRoute } from "./routes/credentials.ts";
import { nodeGroupRoutes } from "./routes/node-groups.ts";
import { quotaRoutes } from "./routes/quotas.ts";
import { resizeRoutes } from "./routes/resize.ts";
import { templateRoutes } from "./routes/templates.ts";
import { upgradeRoute } from "./routes/upgrade.ts";

const mostBodyBytes = 1024 * 1024;

const resourceRoutes = [
  ...templateRoutes,
  ...clusterRoutes,
  ...resizeRoutes,
  upgradeRoute,
  ...nodeGroupRoutes,
  ...certificateRoutes,
  credentialRoute,
  ...quotaRoutes,
];

const withoutTrailingSlashes = (path: string): string => path.replace(/\/+$/, "");
const originOf = ({ request }: Exchange): string => `https://${request.headers.host}`;

async function jsonBodyOf({ body }: Exchange): Promise<unknown> {
  const bytes = await body.bytes(mostBodyBytes + 1);
  if (bytes.length > mostBodyBytes) throw new HttpError(413, "The body is larger than 1 MiB.");
  try {
    return bytes.length > 0 ? JSON.parse(decodeUtf8(bytes, "the body")) : undefined;
  } catch {
    throw invalid("The body is not JSON in UTF-8.");
  }
}

function decodeSegments(segments: readonly string[]): string[] {
  try {
    return segments.map(decodeURIComponent);
  } catch {
    throw invalid("The path is not validly encoded.");
  }
}

function toRoute({ method, path, access, since = microversions.oldest, handle }: MagnumRoute): Route<MagnumCaller> {
  return {
    method,
    path,
    access,
    async handle(exchange, caller) {
      const { controller, request } = exchange;
      const segments = decodeSegments(exchange.segments);
      const version = requireMicroversion(request);
      if (version < since) throw new HttpError(406, `This needs microversion 1.${since}.`);
      const call = {
        controller,
        caller,
        version,
        origin: originOf(exchange),
        path: withoutTrailingSlashes(pathOf(request)),
        query: queryOf(request),
        body: await jsonBodyOf(exchange),
      };
      sendReply(exchange, await handle(call, ...segments));
    },
  };
}

function describeVersion(exchange: Exchange): object {
  return {
    id: "v1",
    status: "CURRENT",
    min_version: `1.${microversions.oldest}`,
    max_version: `1.${microversions.newest}`,
    links: [{ href: `${originOf(exchange)}/v1/`, rel: "self" }],
  };
}

/** Clients read these before they log in, to choose a microversion. */
const discoveryRoutes: readonly Route[] = [
  {
    method: "GET",
    path: "/",
    access: anyone,
    async handle(exchange) {
      const versions = [describeVersion(exchange)];
      const body = { name: "OpenStack Magnum API", description: "Served by Keelson.", versions };
      sendReply(exchange, { status: 200, body });
    },
  },
  {
    method: "GET",
    path: "/v1",
    access: anyone,
    handle: async (exchange) => sendReply(exchange, { status: 200, body: describeVersion(exchange) }),
  },
];

/** A resource's path with another method is told apart from a path that is unknown. */
async function refuseUnserved({ request }: Exchange): Promise<never> {
  const path = withoutTrailingSlashes(pathOf(request));
  const segments = resourceRoutes.map((route) => matchPath(route.path, path)).find(Boolean);
  // A path that cannot be decoded is refused for that, whatever the method.
  decodeSegments(segments ?? []);
  throw new HttpError(segments ? 405 : 404, `Keelson does not serve ${request.method} ${path}.`);
}

export const magnumApi: Api = {
  owns: (url) => /^\/(v1([/?]|$)|$)/.test(url),
  normalize: (path) => withoutTrailingSlashes(path) || "/",
  check: requireMicroversion,
  // Keystone's tokens are no login to the controller. Each route's access takes them before it tries these.
  logins: [nameAndPassword, tokenHeader],
  routes: [...discoveryRoutes, ...resourceRoutes.map(toRoute)],
  fallback: { access: readers, handle: refuseUnserved },
  fail: sendFailure,
};
