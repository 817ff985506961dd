/** The routes by which the dashboard and the command log in through the identity provider. Anyone may begin. */
import * as z from "zod";
import { describeError, type ErrorCode, KeelsonError, messageOf } from "../../basics/errors.ts";
import { callbackPath, commandRedirect, signInTime } from "../../oidc/settings.ts";
import { toFailure } from "../../rpc/envelope.ts";
import { anyone } from "../http/access.ts";
import { sourceOf } from "../http/logins.ts";
import { type Api, type Exchange, queryOf, type Route } from "../http/route.ts";
import { cookieIn, cookieName, frontPage, headers, redirect, sendText, sessionCookie } from "./dashboard-responses.ts";

const statuses: Partial<Record<ErrorCode, number>> = {
  invalid: 400,
  unauthorized: 401,
  "not-found": 404,
  refused: 409,
};
const statusOf = (error: unknown): number => (error instanceof KeelsonError && statuses[error.code]) || 502;

const attemptCookieName = ({ daemon }: Exchange): string => `${cookieName(daemon)}-sso`;

/** It ties the provider's answer to the browser that asked. It is `Lax`, since that answer comes from another site. */
function attemptCookie(exchange: Exchange, attempt: string, lifetime: number): string {
  return `${attemptCookieName(exchange)}=${attempt}; Path=/; Secure; HttpOnly; SameSite=Lax; Max-Age=${lifetime / 1000}`;
}

/** The browser must come back to the host that has its cookie. The provider sends it only to one that is registered. */
async function leaveForProvider(exchange: Exchange): Promise<void> {
  const origin = `https://${exchange.request.headers.host}`;
  if (!URL.canParse(origin)) throw new KeelsonError("invalid", "the request names no valid host");
  const { url, attempt } = await exchange.controller.sso.begin("dashboard", new URL(callbackPath, origin).href);
  redirect(exchange, url, [attemptCookie(exchange, attempt, signInTime)]);
}

async function returnFromProvider(exchange: Exchange): Promise<void> {
  const { controller, daemon, request } = exchange;
  const attempt = cookieIn(request, attemptCookieName(exchange)) ?? "";
  const query = queryOf(request).toString();
  const { token, lifetime } = await controller.sso.finish("dashboard", attempt, query, sourceOf(exchange));
  redirect(exchange, frontPage, [sessionCookie(daemon, token, lifetime), attemptCookie(exchange, "", 0)]);
}

function page(path: string, handle: (exchange: Exchange) => Promise<void>): Route {
  const explain = (exchange: Exchange, error: unknown): void =>
    sendText(exchange, statusOf(error), `You are not signed in: ${describeError(error)}`);
  return {
    method: "GET",
    path,
    access: anyone,
    handle: (exchange) => handle(exchange).catch((error: unknown) => explain(exchange, error)),
  };
}

export const dashboardSsoRoutes: readonly Route[] = [
  page("/dashboard/sso", leaveForProvider),
  page(callbackPath, returnFromProvider),
];

const answerSchema = z.object({ attempt: z.string(), query: z.string() });
const longestAnswer = 16_384;

async function answerIn({ body }: Exchange): Promise<z.output<typeof answerSchema>> {
  try {
    return answerSchema.parse(JSON.parse((await body.bytes(longestAnswer)).toString()));
  } catch {
    throw new KeelsonError("invalid", "the body must be JSON of up to 16 KiB, with `attempt` and `query`");
  }
}

function sendJson({ response }: Exchange, status: number, body: unknown): void {
  response.writeHead(status, { ...headers, "content-type": "application/json" }).end(JSON.stringify(body));
}

function json(method: Route["method"], path: string, answer: (exchange: Exchange) => Promise<object>): Route {
  return { method, path, access: anyone, handle: async (exchange) => sendJson(exchange, 200, await answer(exchange)) };
}

export const ssoApi: Api = {
  owns: (url) => /^\/sso([/?]|$)/.test(url),
  logins: [],
  routes: [
    json("GET", "/sso", async ({ controller: { sso } }) => {
      await sso.ready;
      return { enabled: sso.settings !== undefined };
    }),
    json("GET", "/sso/login", ({ controller }) => controller.sso.begin("command", commandRedirect)),
    json("PUT", "/sso/login", async (exchange) => {
      const { attempt, query } = await answerIn(exchange);
      return exchange.controller.sso.finish("command", attempt, query, sourceOf(exchange));
    }),
  ],
  fallback: { access: anyone, handle: () => Promise.reject(new KeelsonError("not-found", "no such route")) },
  fail(exchange, error) {
    const failure = error instanceof KeelsonError ? error : new KeelsonError("failed", messageOf(error));
    sendJson(exchange, statusOf(failure), toFailure(failure));
  },
};
